/* A random order of keys. It is worked out before the fork, and all subjects follow the same. */
#pragma once

#include "bench.h"

struct order {
    uint64_t mask; /* the length less 1: the order repeats after its length */
    uint32_t keys[];
};

const struct order *random_order(uint64_t keys);

/* Lays out the slots as the order names them, so that finding the next handle misses no cache. */
snapbus_slot **slots_in_order(const struct order *order, snapbus_slot *const *slots);

static inline uint32_t key_at(const struct order *order, uint64_t position)
{
    return order->keys[position & order->mask];
}
