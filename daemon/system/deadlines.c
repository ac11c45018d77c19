#include "system/deadlines.h"

int deadlines_add(struct deadlines *deadlines, struct deadline deadline)
{
    size_t place = SB_LENGTH(struct deadline, &deadlines->heap);
    if (!sb_buffer_extend(&deadlines->heap, sizeof deadline))
        return -ENOMEM;
    struct deadline *heap = SB_ARRAY(struct deadline, &deadlines->heap);
    while (place && heap[(place - 1) / 2].due_ns > deadline.due_ns) {
        heap[place] = heap[(place - 1) / 2];
        place = (place - 1) / 2;
    }
    heap[place] = deadline;
    return 0;
}

struct deadline deadlines_take(struct deadlines *deadlines)
{
    struct deadline *heap = SB_ARRAY(struct deadline, &deadlines->heap);
    deadlines->heap.size -= sizeof *heap;
    size_t count = SB_LENGTH(struct deadline, &deadlines->heap);
    struct deadline earliest = heap[0];
    struct deadline last = heap[count];
    size_t place = 0;
    for (size_t child = 1; child < count; child = 2 * place + 1) {
        if (child + 1 < count && heap[child + 1].due_ns < heap[child].due_ns)
            child++;
        if (heap[child].due_ns >= last.due_ns)
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = last;
    return earliest;
}
