/* When the daemon pauses for a stream. */
#include "producers/batching.h"
#include "support/suite.h"

enum { FRAME_BYTES = 96 };

/* Returns how many of `count` equal rounds were followed by a pause. */
static int count_pauses(struct batching *batching, int count, uint64_t producers, uint64_t frames)
{
    struct round round = {.bytes = producers * frames * FRAME_BYTES, .most_frames = frames};
    int pauses = 0;
    for (int i = 0; i < count; i++)
        pauses += batching_pause_ns(batching, &round) > 0;
    return pauses;
}

Test(batching, a_stream_gets_a_pause_after_every_round_until_it_ends)
{
    struct batching batching = {0};
    EQ(count_pauses(&batching, 4, 1, 1), 1);
    EQ(count_pauses(&batching, 100, 1, 20), 100);
    EQ(count_pauses(&batching, 1, 1, 0), 0);
    EQ(count_pauses(&batching, 3, 1, 1), 0);
}

Test(batching, only_a_short_pause_that_gathers_a_stream_leads_to_long_ones)
{
    struct batching batching = {0};
    struct round burst = {.bytes = UINT64_C(20) * FRAME_BYTES, .most_frames = 20};
    EQ(count_pauses(&batching, 3, 1, 20), 0);
    EQ(batching_pause_ns(&batching, &burst), SB_MICROSECOND);
    EQ(batching_pause_ns(&batching, &burst), 4 * SB_MICROSECOND);
}

Test(batching, a_daemon_that_is_behind_never_pauses)
{
    struct batching batching = {0};
    EQ(count_pauses(&batching, 4, 1, 1), 1);
    EQ(count_pauses(&batching, 100, 1, 170), 0);
}

Test(batching, commits_with_gaps_between_them_get_no_pause)
{
    struct batching batching = {0};
    for (int i = 0; i < 100; i++) {
        EQ(count_pauses(&batching, 3, 1, 1), 0);
        EQ(count_pauses(&batching, 1, 1, 0), 0);
    }
}

Test(batching, producers_that_wait_for_each_commit_are_no_stream)
{
    struct batching batching = {0};
    EQ(count_pauses(&batching, 100, 16, 1), 25);
}
