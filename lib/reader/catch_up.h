/* Bringing a whole snapshot to one generation. */
#pragma once

#include "reader/snapshot.h"

/* On success that generation is `at`. */
int sb_snapshot_catch_up(snapbus_snapshot *snapshot);

/* The same for a new snapshot and the generation of a place, in one round. -EAGAIN: the writer has
 * overwritten a part of that state. */
int sb_snapshot_try_at(snapbus_snapshot *snapshot, struct sb_log_place place);

/* For a caller who knows that no key of the snapshot has changed up to this place. */
void sb_snapshot_skip_to(snapbus_snapshot *snapshot, struct sb_log_place place);

/* After a round that has lost nothing: the changes that it has read ahead are left to the log. */
void sb_snapshot_forget_dirty(snapbus_snapshot *snapshot);
