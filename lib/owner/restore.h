/* Filling a new region with keys that keep their versions, generations and times.
 *
 * The region is not published yet, so no reader sees the counters go back and forth.
 */
#pragma once

#include "owner/store.h"

/* The item's key and type are valid, and its value has the type's size. `time_ns` is bus time. */
int sb_store_restore_key(struct sb_store *store, const struct snapbus_item *item, int64_t time_ns);

/* Sets the bus's counters, after the last key. */
void sb_store_restore_end(struct sb_store *store, uint64_t generation, uint64_t retired_version);

/* Both steps for all the keys of another store, with their histories. */
int sb_store_copy(struct sb_store *store, const struct sb_store *from);
