/* Bringing a snapshot's copy of some entries to a generation. */
#pragma once

#include "reader/snapshot.h"

/* Visits each entry that the present round has not visited yet. One whose version the writer has
 * overwritten goes on the dirty list, and makes the round incomplete. */
int sb_visit(snapbus_snapshot *snapshot, const uint32_t *entries, size_t count,
             uint64_t generation);

/* Puts an entry on the dirty list, or raises its heat if it is there. */
int sb_mark_dirty(snapbus_snapshot *snapshot, uint32_t entry);
