#include "verbs/replay/pace.h"

#include <math.h>
#include <signal.h>

#include "cli/log.h"
#include "support/stop.h"
#include "verbs/replay/keyboard.h"

/* A suspension is measured to within this. */
#define LOOK_NS (20 * SB_MILLISECOND)

static atomic_bool was_continued;

static void on_continue(int number)
{
    (void)number;
    was_continued = true;
}

void pace_init(struct pace *pace, double speed)
{
    *pace = (struct pace){speed};
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = on_continue, .sa_flags = SA_RESTART},
              NULL);
    if (keyboard_begin())
        sb_log("Space pauses and goes on, and s plays one commit");
}

void pace_deinit(void)
{
    keyboard_end();
}

int64_t pace_scale(const struct pace *pace, int64_t span_ns)
{
    if (pace->speed == 0 || pace->speed == 1 || span_ns <= 0)
        return span_ns;
    return (int64_t)fmin(fmax((double)span_ns / pace->speed, 1), 0x1p61);
}

/* The clock is read before the flag, so that a suspension between the two is not missed. */
static int64_t read_clock(struct pace *pace)
{
    int64_t now_ns = sb_now_ns();
    bool was_suspended = was_continued && atomic_exchange(&was_continued, false);
    if (was_suspended) {
        keyboard_resume();
        now_ns = sb_now_ns();
    }
    if (was_suspended || pace->is_paused)
        pace->start_ns += now_ns - pace->awake_at_ns;
    pace->awake_at_ns = now_ns;
    return now_ns;
}

int64_t pace_wait(struct pace *pace, int64_t recorded_ns)
{
    int64_t now_ns = read_clock(pace);
    if (!pace->has_begun) {
        pace->has_begun = true;
        pace->start_ns = now_ns;
        pace->first_ns = recorded_ns;
    }
    int64_t since_ns = sb_time_subtract(recorded_ns, pace->first_ns);
    int64_t offset_ns =
        pace->speed == 0 ? 0 : SB_MIN(pace_scale(pace, SB_MAX(since_ns, 0)), INT64_MAX / 2);
    while (!stop_requested()) {
        int64_t due_ns = pace->is_paused ? INT64_MAX : pace->start_ns + offset_ns;
        if (now_ns >= due_ns && now_ns < pace->look_at_ns)
            break;
        pace->look_at_ns = now_ns + LOOK_NS;
        int key = keyboard_wait(SB_MIN(due_ns, pace->look_at_ns));
        now_ns = read_clock(pace);
        if (key != ' ' && key != 's')
            continue;
        pace->is_paused = key == 's' || !pace->is_paused;
        if (key == 's') {
            sb_log("playing the commit at %.6f s", (double)since_ns / SB_SECOND);
            pace->start_ns = now_ns - offset_ns;
            break;
        }
        sb_log("%s", pace->is_paused ? "paused" : "going on");
    }
    return now_ns;
}
