/* Giving a key the block that a handle wants: creating, retyping and growing it. */
#pragma once

#include "owner/store.h"

/* The block has this shape. A value that was staged is lost. */
int sb_store_bind(struct sb_store *store, struct sb_pattern key, const struct sb_shape *shape,
                  struct sb_key_state **state);

/* The same for a put of `size` bytes, which must follow. */
int sb_store_bind_for_put(struct sb_store *store, struct sb_pattern key,
                          const struct sb_shape *shape, uint32_t size, struct sb_key_state **state);

/* After that call, gives a key that readers see a block without its history. */
int sb_store_start_again(struct sb_store *store, struct sb_key_state *state);

/* Gives back the space that such calls took for a key, in a frame that is not committed. */
void sb_store_undo_growth(struct sb_store *store, struct sb_key_state *state);

/* Finds or stores a type, and holds it as `types.held` for the block that is allocated next.
 * `state` is that of the block's key, or NULL. */
int sb_store_hold_type(struct sb_store *store, const struct sb_key_state *state, const char *text);
