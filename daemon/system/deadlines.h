/* Things that are due at a time, the earliest first: a binary heap. All zero is empty.
 *
 * Nothing is taken out early or moved. Its user checks whether a deadline still holds when it
 * comes.
 */
#pragma once

#include "base/buffer.h"

struct deadline {
    int64_t due_ns;
    uint64_t id;
};

struct deadlines {
    struct sb_buffer heap;
};

int deadlines_add(struct deadlines *deadlines, struct deadline deadline);

/* Takes the earliest. After it, one can be added without a failure. */
struct deadline deadlines_take(struct deadlines *deadlines);

/* INT64_MAX if there is none. */
static inline int64_t deadlines_next_ns(const struct deadlines *deadlines)
{
    return deadlines->heap.size ? SB_ARRAY(struct deadline, &deadlines->heap)->due_ns : INT64_MAX;
}
