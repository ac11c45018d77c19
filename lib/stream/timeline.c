#include "stream/timeline.h"

int sb_timeline_add(struct sb_timeline *timeline, struct sb_step step)
{
    size_t count = SB_LENGTH(struct sb_step, &timeline->steps);
    if (count && step.at_ns <= SB_ARRAY(struct sb_step, &timeline->steps)[count - 1].at_ns)
        return 0;
    timeline->shift_ns = step.shift_ns;
    return sb_buffer_append(&timeline->steps, &step, sizeof step);
}

int64_t sb_timeline_shift_at(const struct sb_timeline *timeline, int64_t time_ns)
{
    const struct sb_step *steps = SB_ARRAY(struct sb_step, &timeline->steps);
    size_t count = SB_LENGTH(struct sb_step, &timeline->steps);
    while (count && steps[count - 1].at_ns > time_ns)
        count--;
    return count ? steps[count - 1].shift_ns : 0;
}

int64_t sb_timeline_find(const struct sb_timeline *timeline, int64_t start_ns, int64_t date_ns)
{
    const struct sb_step *steps = SB_ARRAY(struct sb_step, &timeline->steps);
    size_t count = SB_LENGTH(struct sb_step, &timeline->steps);
    struct sb_step span = {start_ns, 0};
    int64_t passed_at_ns = 0;
    for (size_t i = 0; i <= count; span = steps[i++]) {
        int64_t end_ns = i < count ? steps[i].at_ns : INT64_MAX;
        int64_t time_ns = sb_time_subtract(date_ns, span.shift_ns);
        if (time_ns >= span.at_ns && time_ns < end_ns)
            return time_ns;
        if (i == count)
            break;
        bool is_passed = time_ns >= end_ns && sb_time_subtract(date_ns, steps[i].shift_ns) < end_ns;
        if (is_passed && !passed_at_ns)
            passed_at_ns = end_ns;
    }
    return passed_at_ns ? passed_at_ns : sb_time_subtract(start_ns, 1);
}

void sb_timeline_deinit(struct sb_timeline *timeline)
{
    sb_buffer_free(&timeline->steps);
    timeline->shift_ns = 0;
}
