/* How much may be on its way to an importer. Both limits grow while answers come as soon as they do
 * on an empty link, and shrink when they come late. So the link stays full, and its queue short. */
#pragma once

#include "base/base.h"

#define WINDOW_FRAMES_MOST 64

struct window {
    size_t bytes;
    size_t frames;
    int64_t least_round_trip_ns;
};

void window_init(struct window *window);

/* `bytes` is what the answer acknowledges, of the `in_flight` that were on their way. */
void window_note_answer(struct window *window, int64_t round_trip_ns, size_t bytes,
                        size_t in_flight);

/* The size of a message's part of the stream. */
size_t window_chunk(const struct window *window);

/* Whether the link may be slower than compression. */
bool window_is_narrow(const struct window *window);
