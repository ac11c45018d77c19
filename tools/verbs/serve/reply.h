/* What the page is sent: JSON, and beside it the bytes of arrays and samples. */
#pragma once

#include "support/text.h"

struct reply {
    struct text json;
    struct text bytes;
};

/* Pads the bytes to a multiple of 8, and returns their size. */
static inline size_t reply_align(struct reply *reply)
{
    text_flush(&reply->bytes);
    size_t padding = -reply->bytes.size % 8;
    fwrite(&(uint64_t){0}, 1, padding, reply->bytes.out);
    return reply->bytes.size + padding;
}

/* The page counts in microseconds since 1970, which a double holds exactly. */
static inline int64_t wall_us(int64_t time_ns, int64_t wall_offset_ns)
{
    return time_ns ? (time_ns + wall_offset_ns) / 1000 : 0;
}
