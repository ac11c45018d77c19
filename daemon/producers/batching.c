#include "producers/batching.h"

#define TRIAL_PAUSE_NS SB_MICROSECOND
#define STREAM_PAUSE_NS (4 * SB_MICROSECOND)

enum { STREAK = 4, SMALL_BYTES = 8 << 10, STREAM_FRAMES = 10 };

int64_t batching_pause_ns(struct batching *batching, const struct round *round)
{
    if (batching->has_paused)
        batching->has_stream = round->most_frames >= STREAM_FRAMES;

    bool is_small = round->bytes && round->bytes < SMALL_BYTES;
    batching->streak = is_small ? batching->streak + 1 : 0;
    batching->has_paused = batching->has_stream ? is_small : batching->streak == STREAK;
    if (!batching->has_paused)
        return 0;
    batching->streak = 0;
    return batching->has_stream ? STREAM_PAUSE_NS : TRIAL_PAUSE_NS;
}
