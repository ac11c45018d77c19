/* Giving writers their numbers, in the region's table: see region/writers.h.
 *
 * Writers of one user and name share a number. When the table is full, a sweep through all the
 * cells and the log finds the places that nothing refers to any more.
 */
#pragma once

#include "region/writers.h"

struct sb_writers {
    uint32_t holds[SB_WRITERS]; /* by place: the writers that may still commit under that number */
    bool is_spare[SB_WRITERS];  /* by the last sweep, and not held since */
    uint32_t last;              /* the place that was found last */
    int64_t sweep_at_ns;        /* there is no sweep before it */
};

struct sb_store;

/* Returns the number, which stands for this writer until it is released and its versions are gone.
 * If the table has no place for the name, the number stands for the user alone; and if it has none
 * for the user either, the number is 0. */
uint32_t sb_store_hold_writer(struct sb_store *store, const struct snapbus_identity *identity);
void sb_store_release_writer(struct sb_store *store, uint32_t number);
