/* The changes of one commit, gathered as the items of a frame. What a feed or a file gives holds
 * only until the next, and so is copied. All zero is empty. */
#pragma once

#include "base/buffer.h"

struct commit {
    struct sb_buffer items;
    struct sb_buffer copies; /* the keys, types and values of the first `copied` items */
    struct sb_buffer places; /* where each of those is in `copies` */
    size_t copied;
};

static inline size_t commit_count(const struct commit *commit)
{
    return SB_LENGTH(struct snapbus_item, &commit->items);
}

/* Without `is_last`, what the item points to is copied. */
void commit_add(struct commit *commit, const struct snapbus_item *item, bool is_last);

/* The items, once all are added. */
struct snapbus_item *commit_items(struct commit *commit);
void commit_clear(struct commit *commit);
void commit_deinit(struct commit *commit);
