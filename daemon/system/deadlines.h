/* Things that are due at a time, the earliest first: a binary heap. All zero is empty.
 *
 * Each thing has a `place` of its own, which the heap keeps up to date and knows it by. That is 0
 * while the thing has no deadline. So a thing has at most one, and can take it away when it goes.
 */
#pragma once

#include "base/buffer.h"

struct deadline {
    int64_t due_ns;
    uint32_t *place;
};

struct deadlines {
    struct sb_buffer heap;
};

/* Makes the thing due at that time, unless it is due earlier already. */
int deadlines_add(struct deadlines *deadlines, struct deadline deadline);
void deadlines_remove(struct deadlines *deadlines, uint32_t *place);

/* Takes the earliest. After it, one can be added without a failure. */
struct deadline deadlines_take(struct deadlines *deadlines);

/* INT64_MAX if there is none. */
static inline int64_t deadlines_next_ns(const struct deadlines *deadlines)
{
    return deadlines->heap.size ? SB_ARRAY(struct deadline, &deadlines->heap)->due_ns : INT64_MAX;
}
