/* Time. The region holds "bus time": CLOCK_BOOTTIME as it reads outside any time namespace. So ages
 * go on while the machine is suspended.
 *
 * The API's times are on the caller's CLOCK_MONOTONIC, which stands still meanwhile. So after a
 * suspend, a value from before it is given an earlier time than it had, and has its true age. */
#pragma once

#include <time.h>

#include "base/base.h"

#define SB_MICROSECOND INT64_C(1000)
#define SB_MILLISECOND INT64_C(1000000)
#define SB_SECOND INT64_C(1000000000)

/* The longest that a change can go unnoticed when a wake is lost. */
#define SB_TICK_NS (100 * SB_MILLISECOND)

static inline int64_t sb_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SB_SECOND + now.tv_nsec;
}

static inline int64_t sb_now_ns(void)
{
    return sb_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec sb_timespec(int64_t ns)
{
    return (struct timespec){(time_t)(ns / SB_SECOND), (long)(ns % SB_SECOND)};
}

/* A negative timeout never ends. */
static inline int64_t sb_deadline_ns(int64_t now_ns, int64_t timeout_ns)
{
    return timeout_ns < 0 || timeout_ns > INT64_MAX - now_ns ? INT64_MAX : now_ns + timeout_ns;
}

/* Sums that wrap, for times that come from a file or a region and so can be anything. */
static inline int64_t sb_time_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t sb_time_subtract(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

/* Moves a time to another clock. 0 stands for no time on every clock. */
static inline int64_t sb_time_convert(int64_t time_ns, int64_t offset_ns)
{
    if (time_ns)
        return sb_time_add(time_ns, offset_ns);
    return 0;
}

/* SNAPBUS_STALE or 0. */
static inline uint32_t sb_staleness(int64_t time_ns, int64_t max_age_ns, int64_t now_ns)
{
    bool stale = time_ns && max_age_ns > 0 && sb_time_subtract(now_ns, time_ns) > max_age_ns;
    return stale ? SNAPBUS_STALE : 0;
}

/* Leaves an empty string if the kernel has no such file. */
void sb_read_kernel_file(const char *path, char *text, size_t size);

/* What this process's time namespace adds to the two clocks. */
struct sb_time_namespace {
    int64_t monotonic_ns;
    int64_t boot_ns;
};

struct sb_time_namespace sb_time_namespace(void);

static inline int64_t sb_bus_time_ns(struct sb_time_namespace space)
{
    return sb_clock_ns(CLOCK_BOOTTIME) - space.boot_ns;
}

/* These two measure how far one clock is ahead of another. They return `known_ns` unless that is
 * off by over a millisecond, so that one commit has the same time again and again. */

/* CLOCK_REALTIME minus `clock`. */
int64_t sb_wall_offset_on_ns(clockid_t clock, int64_t known_ns);

/* For how long the machine has been suspended since its boot. */
int64_t sb_suspended_ns(struct sb_time_namespace space, int64_t known_ns);

static inline int64_t sb_wall_offset_ns(int64_t known_ns)
{
    return sb_wall_offset_on_ns(CLOCK_MONOTONIC, known_ns);
}

/* The writer's clock. clock_gettime() costs as much as the rest of a commit, so where the kernel
 * itself keeps time by the TSC, commits in quick succession extrapolate from its last reading. */
struct sb_commit_clock {
    uint64_t anchor_ticks;
    uint64_t window_ticks; /* how far to extrapolate; 0 for not at all */
    uint64_t scale;        /* nanoseconds a tick, times 2^32 */
    int64_t anchor_ns;
    int64_t last_ns;
    struct sb_time_namespace space;
    int64_t suspended_ns;
    int64_t checked_ns;  /* the bus time at which that was last measured */
    sb_atomic64 *shared; /* NULL, or where readers find `suspended_ns` */
    bool use_ticks;
};

void sb_commit_clock_init(struct sb_commit_clock *clock);

/* For the clock of a bus's writer. No time that it gives is ahead of what `shared` accounts for. */
void sb_commit_clock_share(struct sb_commit_clock *clock, sb_atomic64 *shared);

/* Measures the time of the suspends, and keeps another's figure for it if that is right. */
void sb_commit_clock_agree(struct sb_commit_clock *clock, int64_t suspended_ns);

int64_t sb_commit_clock_anchor(struct sb_commit_clock *clock);

static inline uint64_t sb_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Bus time, never below the last result. */
SB_INLINE int64_t sb_commit_clock_now(struct sb_commit_clock *clock)
{
    uint64_t ticks = sb_ticks() - clock->anchor_ticks;
    int64_t now = SB_LIKELY(ticks < clock->window_ticks)
                      ? clock->anchor_ns + (int64_t)((ticks * clock->scale) >> 32)
                      : sb_commit_clock_anchor(clock);
    clock->last_ns = SB_MAX(now, clock->last_ns);
    return clock->last_ns;
}

/* This process's CLOCK_MONOTONIC minus bus time, at the last reading. */
static inline int64_t sb_commit_clock_offset_ns(const struct sb_commit_clock *clock)
{
    return clock->space.monotonic_ns - clock->suspended_ns;
}

/* The bus time of a time on this process's clock. It is never 0, which would mean no time. */
static inline int64_t sb_commit_clock_convert(const struct sb_commit_clock *clock, int64_t time_ns)
{
    int64_t bus_time_ns = sb_time_subtract(time_ns, sb_commit_clock_offset_ns(clock));
    return bus_time_ns ? bus_time_ns : -1;
}
