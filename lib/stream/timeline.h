/* A recording's clock, and the dates that go with it.
 *
 * The clock starts at the date of the recording's start, and runs steadily. So paces and ages hold
 * whatever happens to the wall clock. Each time that was set is a step. All zero has no steps.
 */
#pragma once

#include "codec/frame.h"

struct sb_timeline {
    struct sb_buffer steps; /* struct sb_step, the oldest first */
    int64_t shift_ns;       /* of the last step */
};

/* A step that it has already changes nothing. */
int sb_timeline_add(struct sb_timeline *timeline, struct sb_step step);

/* The date of a time, as the wall clock was after the last step. 0 stays 0. */
static inline int64_t sb_timeline_date(const struct sb_timeline *timeline, int64_t time_ns)
{
    return sb_time_convert(time_ns, timeline->shift_ns);
}

/* From a time to its date, as the wall clock was then. */
int64_t sb_timeline_shift_at(const struct sb_timeline *timeline, int64_t time_ns);

/* The first time from `start_ns` on at which the wall clock showed a date, or passed over it.
 * If it never did, that is a time before the start. */
int64_t sb_timeline_find(const struct sb_timeline *timeline, int64_t start_ns, int64_t date_ns);
void sb_timeline_deinit(struct sb_timeline *timeline);
