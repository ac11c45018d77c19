#include "system/deadlines.h"

/* Places count from 1, so the children of p are 2p and 2p + 1. */
static struct deadline *at(const struct deadlines *deadlines, size_t place)
{
    return &SB_ARRAY(struct deadline, &deadlines->heap)[place - 1];
}

static size_t count_of(const struct deadlines *deadlines)
{
    return SB_LENGTH(struct deadline, &deadlines->heap);
}

static void set(struct deadlines *deadlines, size_t place, struct deadline deadline)
{
    *at(deadlines, place) = deadline;
    *deadline.place = (uint32_t)place;
}

/* Puts a deadline where it belongs, starting from a place that is free. */
static void settle(struct deadlines *deadlines, size_t place, struct deadline deadline)
{
    for (; place > 1 && at(deadlines, place / 2)->due_ns > deadline.due_ns; place /= 2)
        set(deadlines, place, *at(deadlines, place / 2));
    size_t count = count_of(deadlines);
    for (size_t child = 2 * place; child <= count; child = 2 * place) {
        if (child < count && at(deadlines, child + 1)->due_ns < at(deadlines, child)->due_ns)
            child++;
        if (at(deadlines, child)->due_ns >= deadline.due_ns)
            break;
        set(deadlines, place, *at(deadlines, child));
        place = child;
    }
    set(deadlines, place, deadline);
}

int deadlines_add(struct deadlines *deadlines, struct deadline deadline)
{
    uint32_t place = *deadline.place;
    if (place && at(deadlines, place)->due_ns <= deadline.due_ns)
        return 0;
    if (!place && !sb_buffer_extend(&deadlines->heap, sizeof deadline))
        return -ENOMEM;
    settle(deadlines, place ? place : count_of(deadlines), deadline);
    return 0;
}

void deadlines_remove(struct deadlines *deadlines, uint32_t *place)
{
    if (!*place)
        return;
    struct deadline last = *at(deadlines, count_of(deadlines));
    deadlines->heap.size -= sizeof last;
    if (last.place != place)
        settle(deadlines, *place, last);
    *place = 0;
}

struct deadline deadlines_take(struct deadlines *deadlines)
{
    struct deadline earliest = *at(deadlines, 1);
    deadlines_remove(deadlines, earliest.place);
    return earliest;
}
