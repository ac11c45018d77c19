#include "verbs/bridge/window.h"

#include "base/clock.h"

enum { BYTES_LEAST = 16 << 10, BYTES_NARROW = 256 << 10, BYTES_MOST = 4 << 20 };

/* How much later than on an empty link an answer may come. A new frame waits rather than queue
 * behind others, since it would be old when it arrived. The parts of one frame can queue. */
#define FRAMES_DELAY_NS (2 * SB_MILLISECOND)
#define BYTES_DELAY_NS (50 * SB_MILLISECOND)

void window_init(struct window *window)
{
    *window = (struct window){BYTES_LEAST, 1, INT64_MAX};
}

void window_note_answer(struct window *window, int64_t round_trip_ns, size_t bytes,
                        size_t in_flight)
{
    /* An answer with nothing on its way shows the link as it is now, which may be slower. */
    if (!in_flight || round_trip_ns < window->least_round_trip_ns)
        window->least_round_trip_ns = round_trip_ns;
    if (!bytes)
        return;
    int64_t least_ns = window->least_round_trip_ns;
    int64_t delay_ns = round_trip_ns - least_ns;
    /* On a wide link, encoding takes as long as sending, and the two should overlap. */
    int64_t frames_delay_ns = window_is_narrow(window) ? FRAMES_DELAY_NS : 10 * FRAMES_DELAY_NS;
    if (delay_ns > frames_delay_ns + least_ns / 4)
        window->frames = SB_MAX(window->frames / 2, 1U);
    else if (window->frames < WINDOW_FRAMES_MOST)
        window->frames++;

    int64_t allowed_ns = BYTES_DELAY_NS + least_ns / 2;
    if (delay_ns < allowed_ns && 2 * in_flight >= window->bytes)
        window->bytes = SB_MIN(window->bytes + bytes, (size_t)BYTES_MOST);
    else if (delay_ns > 2 * allowed_ns)
        window->bytes -= SB_MIN(bytes / 2, window->bytes - BYTES_LEAST);
}

size_t window_chunk(const struct window *window)
{
    return SB_MIN(window->bytes / 4, (size_t)BYTES_NARROW);
}

bool window_is_narrow(const struct window *window)
{
    return window->bytes < BYTES_NARROW;
}
