/* Bringing a whole snapshot to one generation. */
#pragma once

#include "reader/snapshot.h"

/* On success that generation is `at`. */
int sb_snapshot_catch_up(snapbus_snapshot *snapshot);

/* For a caller who knows that no key of the snapshot has changed up to this generation. */
void sb_snapshot_skip_to(snapbus_snapshot *snapshot, uint64_t generation);
