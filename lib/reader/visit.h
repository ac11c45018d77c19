/* Bringing a snapshot's copy of some entries to a generation. */
#pragma once

#include "reader/snapshot.h"

/* Visits each entry that the present round has not visited yet. One whose version the writer has
 * overwritten goes on the dirty list, and makes the round incomplete. */
int sb_visit(snapbus_snapshot *snapshot, const uint32_t *entries, size_t count,
             uint64_t generation);

/* Puts an entry on the dirty list, or raises its heat if it is there. */
int sb_mark_dirty(snapbus_snapshot *snapshot, uint32_t entry);

/* Copies the puts whose values the log has, and whose entries still hold the same members. The
 * changes are from a walk that began at `start`. Leaves those that need a visit at the front, and
 * returns their count. */
size_t sb_take_from_log(snapbus_snapshot *snapshot, uint64_t start,
                        struct sb_logged_change *changes, size_t count);
