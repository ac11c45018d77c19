#include "base/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WINDOW_TICKS = 1 << 22, /* one or two milliseconds */
    UNDISTURBED_TICKS = 1000,
};

void sb_read_kernel_file(const char *path, char *text, size_t size)
{
    int fd = sb_open(path, O_RDONLY, 0);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[SB_MAX(length, 0)] = '\0';
    sb_close(&fd);
}

static int64_t offset_named(const char *text, const char *name)
{
    char *field = strstr(text, name);
    if (!field)
        return 0;
    int64_t seconds = strtoll(field + strlen(name), &field, 10);
    return seconds * SB_SECOND + strtoll(field, NULL, 10);
}

struct sb_time_namespace sb_time_namespace(void)
{
    char text[128];
    sb_read_kernel_file("/proc/self/timens_offsets", text, sizeof text);
    return (struct sb_time_namespace){offset_named(text, "monotonic"),
                                      offset_named(text, "boottime")};
}

/* One reading of `ahead` between two of `behind` bounds the difference, and most often confirms
 * `known_ns`. Otherwise the closest of a few gives the new figure. */
static int64_t measure_offset(clockid_t ahead, clockid_t behind, int64_t known_ns)
{
    int64_t offset = 0;
    int64_t error = INT64_MAX;
    for (int i = 0; i < 4; i++) {
        int64_t before = sb_clock_ns(behind);
        int64_t reading = sb_clock_ns(ahead);
        int64_t after = sb_clock_ns(behind);
        if (known_ns >= reading - after - SB_MILLISECOND &&
            known_ns <= reading - before + SB_MILLISECOND)
            return known_ns;
        if (after - before < error) {
            error = after - before;
            offset = reading - before - error / 2;
        }
    }
    return offset;
}

int64_t sb_wall_offset_on_ns(clockid_t clock, int64_t known_ns)
{
    return measure_offset(CLOCK_REALTIME, clock, known_ns);
}

int64_t sb_suspended_ns(struct sb_time_namespace space, int64_t known_ns)
{
    int64_t shift_ns = space.boot_ns - space.monotonic_ns;
    return measure_offset(CLOCK_BOOTTIME, CLOCK_MONOTONIC, sb_time_add(known_ns, shift_ns)) -
           shift_ns;
}

void sb_commit_clock_agree(struct sb_commit_clock *clock, int64_t suspended_ns)
{
    clock->suspended_ns = sb_suspended_ns(clock->space, suspended_ns);
    /* Relaxed: the commit that has a later time orders it. */
    if (clock->shared && clock->suspended_ns != suspended_ns)
        sb_atomic_store(clock->shared, (uint64_t)clock->suspended_ns, relaxed);
}

void sb_commit_clock_share(struct sb_commit_clock *clock, sb_atomic64 *shared)
{
    clock->shared = shared;
    sb_commit_clock_agree(clock, (int64_t)sb_atomic_load(shared, relaxed));
}

/* No suspend is shorter than a millisecond, so it takes one more reading only that often. */
static void check_for_suspend(struct sb_commit_clock *clock, int64_t now_ns)
{
    if (now_ns - clock->checked_ns < SB_MILLISECOND)
        return;
    clock->checked_ns = now_ns;
    if (now_ns + sb_commit_clock_offset_ns(clock) - sb_now_ns() > SB_MILLISECOND)
        sb_commit_clock_agree(clock, clock->suspended_ns);
}

void sb_commit_clock_init(struct sb_commit_clock *clock)
{
    char source[32];
    sb_read_kernel_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                        sizeof source);
    *clock = (struct sb_commit_clock){
        .space = sb_time_namespace(),
        .use_ticks = sb_ticks() && strcmp(source, "tsc\n") == 0,
    };
    sb_commit_clock_agree(clock, 0);
}

int64_t sb_commit_clock_anchor(struct sb_commit_clock *clock)
{
    uint64_t before = sb_ticks();
    int64_t now = sb_bus_time_ns(clock->space);
    uint64_t after = sb_ticks();
    int64_t suspended_ns = clock->suspended_ns;
    check_for_suspend(clock, now);
    if (clock->suspended_ns != suspended_ns) {
        clock->anchor_ticks = 0;
        clock->window_ticks = 0;
    }
    uint64_t ticks = after - clock->anchor_ticks;
    if (!clock->use_ticks || after - before > UNDISTURBED_TICKS || ticks < WINDOW_TICKS)
        return now;

    /* The rate comes from the span just ended, so it follows the kernel's adjustments. */
    uint64_t span_ns = (uint64_t)(now - clock->anchor_ns);
    bool calibrated = clock->anchor_ticks && span_ns < (uint64_t)SB_SECOND;
    clock->scale = calibrated ? (span_ns << 32) / ticks : 0;
    clock->window_ticks = calibrated ? WINDOW_TICKS : 0;
    clock->anchor_ticks = after;
    clock->anchor_ns = now;
    return now;
}
