/* A block before an entry leads to it: its shape, and how it is filled. */
#pragma once

#include "codec/type.h"
#include "region/directory.h"

/* What a block has, or what a handle wants of its key. For a handle, zero means what the key has,
 * or else the default. */
struct sb_shape {
    const char *type;
    uint32_t fixed_size; /* 0 if the type varies in size */
    uint32_t capacity;
    uint32_t depth;
    uint32_t declared; /* the capacity below which the slot never shrinks */
    int64_t max_age_ns;
    int64_t ttl_ns;
    bool is_ephemeral;
    bool keeps_type; /* for a handle: it does not give the key this type in place of another */
};

/* Its type points into the region, and holds until the next search for room. */
struct sb_shape sb_block_shape(const struct sb_region *region, struct sb_block *block);

/* The size of a block for this key. */
uint64_t sb_shape_size(const struct sb_shape *shape, struct sb_pattern key);

/* Makes a block without values. `type` is a reference, for which the block counts as a user. */
void sb_block_init(struct sb_block *block, struct sb_pattern key, const struct sb_shape *shape,
                   uint32_t type);

/* The committed versions of a key. */
struct sb_history {
    struct sb_cells cells;
    uint64_t first;
    uint64_t newest;
};

static inline struct sb_history sb_block_history(struct sb_block *block, uint64_t newest)
{
    return (struct sb_history){sb_block_cells(block), sb_atomic_load(&block->first, relaxed),
                               newest};
}

void sb_block_copy_history(struct sb_block *to, struct sb_history from);
