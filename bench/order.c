#include "order.h"

enum { LEAST_LENGTH = 1 << 16, VISITS = 4 };

const struct order *random_order(uint64_t keys)
{
    uint64_t length = LEAST_LENGTH;
    while (length < VISITS * keys)
        length *= 2;
    struct order *order = page_aligned(sizeof *order + length * sizeof *order->keys);
    order->mask = length - 1;
    uint64_t random = 1;
    for (uint64_t i = 0; i < length; i++)
        order->keys[i] = random_below(&random, keys);
    return order;
}

snapbus_slot **slots_in_order(const struct order *order, snapbus_slot *const *slots)
{
    snapbus_slot **ordered = page_aligned((order->mask + 1) * sizeof(snapbus_slot *));
    for (uint64_t i = 0; i <= order->mask; i++)
        ordered[i] = slots[order->keys[i]];
    return ordered;
}
