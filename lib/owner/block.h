/* A block before an entry leads to it: its shape, and how it is filled. */
#pragma once

#include "codec/type.h"
#include "region/directory.h"
#include "region/notes.h"

/* What a block has, or what a handle wants of its key. For a handle, zero means what the key has,
 * or else the default. */
struct sb_shape {
    const char *type;
    uint32_t fixed_size; /* 0 if the type varies in size */
    uint32_t capacity;
    uint32_t depth;
    int64_t max_age_ns;
    struct sb_notes notes;
    bool keeps_type; /* for a handle: it does not give the key this type in place of another */
};

/* Its type points into the block. */
struct sb_shape sb_block_shape(struct sb_block *block);

/* The size of a block for this key. */
uint64_t sb_shape_size(const struct sb_shape *shape, struct sb_pattern key);

/* Makes a block without values. */
void sb_block_init(struct sb_block *block, struct sb_pattern key, const struct sb_shape *shape);

/* `head` is the newest committed version. */
void sb_block_copy_history(struct sb_block *to, struct sb_block *from, uint64_t head);
