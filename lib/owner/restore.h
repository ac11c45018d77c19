/* Filling a new region with keys that keep their versions, generations and times.
 *
 * The region is not published yet, so no reader sees the counters go back and forth.
 */
#pragma once

#include "owner/store.h"

/* The item's key and type are valid, and its value has the type's size. `time_ns` is bus time. */
int sb_store_restore_key(struct sb_store *store, const struct snapbus_item *item, int64_t time_ns);

/* Sets the bus's counters, after the last key. The log is then empty. */
void sb_store_restore_end(struct sb_store *store, uint64_t generation, uint64_t retired_version);

/* A key of a region in an earlier format, with its history. */
struct sb_old_key {
    struct sb_pattern key;
    struct sb_shape shape;
    struct sb_history history;
    uint64_t since; /* the generation with which it appeared or took its type */
};

/* Gives the key an entry that is not in use. Such a store is good only for more keys and for
 * sb_store_restore_end(): the next writer of the region works out the rest. */
int sb_store_adopt_key(struct sb_store *store, uint32_t entry, const struct sb_old_key *old);
