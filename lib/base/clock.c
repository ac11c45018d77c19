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

int64_t sb_namespace_offset_ns(void)
{
    char text[128];
    sb_read_kernel_file("/proc/self/timens_offsets", text, sizeof text);
    char *field = strstr(text, "monotonic");
    if (!field)
        return 0;
    int64_t seconds = strtoll(field + strlen("monotonic"), &field, 10);
    return seconds * SB_SECOND + strtoll(field, NULL, 10);
}

int64_t sb_wall_offset_ns(int64_t known_ns)
{
    int64_t offset = 0;
    int64_t error = INT64_MAX;
    for (int i = 0; i < 3; i++) {
        int64_t before = sb_now_ns();
        int64_t wall = sb_clock_ns(CLOCK_REALTIME);
        int64_t span = sb_now_ns() - before;
        if (span < error) {
            error = span;
            offset = wall - before - span / 2;
        }
    }
    bool stepped = known_ns < offset - SB_MILLISECOND || known_ns > offset + SB_MILLISECOND;
    return stepped ? offset : known_ns;
}

void sb_commit_clock_init(struct sb_commit_clock *clock)
{
    char source[32];
    sb_read_kernel_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                        sizeof source);
    *clock = (struct sb_commit_clock){
        .namespace_offset_ns = sb_namespace_offset_ns(),
        .use_ticks = sb_ticks() && strcmp(source, "tsc\n") == 0,
    };
}

int64_t sb_commit_clock_anchor(struct sb_commit_clock *clock)
{
    uint64_t before = sb_ticks();
    int64_t now = sb_now_ns() - clock->namespace_offset_ns;
    uint64_t after = sb_ticks();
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
