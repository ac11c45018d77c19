#include <unistd.h>

#include "support/follower.h"
#include "support/terminal.h"
#include "values/listing.h"
#include "verbs/verbs.h"

static void print_change(const struct snapbus_item *item, uint64_t generation)
{
    char note[64];
    int size = snprintf(note, sizeof note, "v%" PRIu64, item->info.version);
    if (item->skipped)
        snprintf(note + size, sizeof note - (size_t)size, " (%" PRIu64 " skipped)", item->skipped);
    terminal_colour(DIM);
    int taken = printf("%" PRIu64 "  ", generation);
    terminal_colour(PLAIN);
    taken += print_cut(stdout, escaped(item->key), INT32_MAX);
    if (item->info.flags & SNAPBUS_DELETED) {
        puts("  deleted");
        return;
    }
    terminal_colour(DIM);
    taken += printf("  %s%s  ", note, item->info.flags & SNAPBUS_STALE ? " stale" : "");
    terminal_colour(PLAIN);
    print_brief(item, false, value_width(taken));
    putchar('\n');
}

static void print_changes(const struct view *view, size_t count, bool json)
{
    struct listing listing = {.wall_offset_ns = sb_wall_offset_ns(view->status.wall_offset_ns)};
    uint64_t generation = snapbus_snapshot_generation(view->snapshot);
    for (size_t i = 0; i < count; i++)
        listing_add(&listing, snapbus_snapshot_change(view->snapshot, i));
    listing_sort(&listing);
    if (json)
        print_frame(stdout, &listing, generation);
    for (size_t i = 0; !json && i < count; i++)
        print_change(listing_item(&listing, i), generation);
    listing_deinit(&listing);
}

static int run(const struct command *command)
{
    struct follower follower;
    uint64_t left = flag_count(command, "count", UINT64_MAX);
    int64_t deadline_ns = sb_deadline_ns(sb_now_ns(), flag_duration(command, "timeout", -1));
    int64_t interval_ns = flag_duration(command, "interval", 0);
    uint32_t flags = flag_text(command, "stale") ? SNAPBUS_NOTICE_STALE : 0;
    int r = follower_open(&follower, command, 0, SB_MAX(interval_ns, 0), SNAPBUS_POLLABLE | flags);
    follower.output = STDOUT_FILENO;
    while (r >= 0 && left && fflush(stdout) == 0 && !ferror(stdout)) {
        r = follower_pull(&follower, deadline_ns);
        if (r > 0) {
            print_changes(&follower.view, (size_t)r, flag_text(command, "json"));
            left--;
        }
    }
    int cause = errno;
    follower_close(&follower);
    errno = cause;
    return r == -EINTR ? DONE : SB_MIN(r, 0);
}

const struct verb watch_verb = {
    .name = "watch",
    .operands = "[PATTERN...]",
    .summary = "Print the present state, and then each change",
    .details =
        "It waits for a bus that is not there yet, and follows one across restarts. When keys\n"
        "change faster than it prints, it skips versions and says how many.",
    .examples = "  snapbus watch 'robot/*' --interval 100ms\n"
                "  snapbus watch job/result --json --count 1 --timeout 30",
    .most = ANY_NUMBER,
    .run = run,
    .flags = {{"json", NULL, "a frame of JSON for each pull"},
              {"count", "N", "end after this many frames"},
              {"timeout", "SECONDS", "end after this long in all, with exit status 4"},
              {"interval", "TIME", "pull at most once in this time"},
              {"stale", NULL, "also print a key when it turns stale"},
              {"passive", NULL, "do not count as a viewer, for whom producers would do work"}},
};
