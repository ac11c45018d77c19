/* Bringing a whole snapshot to one generation. */
#pragma once

#include "reader/snapshot.h"

/* On success that generation is `at`. */
int sb_snapshot_catch_up(snapbus_snapshot *snapshot);
