/* Making room on a bus that is short of it: slots shrink, and blocks move together. */
#pragma once

#include "owner/store.h"

/* Allocates a block. To do so it can move any key that is neither staged nor `growing`. */
int sb_store_allocate(struct sb_store *store, uint64_t size, const struct sb_key_state *growing,
                      uint64_t *offset);

/* Moves a key that readers see to a block of this shape, or fails as the heap does. Its values must
 * fit. */
int sb_store_reshape(struct sb_store *store, struct sb_key_state *state,
                     const struct sb_shape *shape);
