/* Values that check themselves, and seeded random numbers. */
#pragma once

#include "support/check.h"

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t x = *state += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    return (uint32_t)((random_next(state) >> 32) * limit >> 32);
}

/* The seed, and then bytes that follow from it and from the size, which is 8 or more. */
static inline void payload_fill(void *value, size_t size, uint64_t seed)
{
    uint64_t state = seed ^ size;
    uint64_t word = random_next(&state);
    size_t at = 8;
    memcpy(value, &seed, sizeof seed);
    for (; at + 8 <= size; at += 8, word += state)
        memcpy((char *)value + at, &word, 8);
    memset((char *)value + at, (int)(word & 0xff), size - at);
}

static inline uint64_t payload_seed(const void *value)
{
    uint64_t seed;
    memcpy(&seed, value, sizeof seed);
    return seed;
}

/* Fails if the value is torn. Gives its seed. */
static inline uint64_t payload_check(const void *value, size_t size)
{
    CHECK(size >= 8);
    uint64_t state = payload_seed(value) ^ size;
    uint64_t word = random_next(&state);
    bool whole = true;
    size_t at = 8;
    for (; at + 8 <= size; at += 8, word += state)
        whole &= memcmp((const char *)value + at, &word, 8) == 0;
    for (; at < size; at++)
        whole &= ((const uint8_t *)value)[at] == (word & 0xff);
    CHECK(whole);
    return payload_seed(value);
}
