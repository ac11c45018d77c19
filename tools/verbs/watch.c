#include <unistd.h>

#include "support/buses.h"
#include "support/stop.h"
#include "support/terminal.h"
#include "values/listing.h"
#include "verbs/verbs.h"

/* The watch of one bus. */
struct watcher {
    const struct named_bus *bus;
    snapbus_snapshot *snapshot;
    snapbus_watch *watch;
    bool is_whole;    /* the snapshot shows a state of the bus */
    bool is_outrun;   /* the last refresh gave up */
    uint64_t reached; /* the generation of the last one that did not */
};

struct watch {
    struct buses buses;
    struct watcher watchers[BUSES_MAX];
    uint64_t frames_left;
    bool is_json;
};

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

static void print_changes(const struct watcher *watcher, size_t count, bool is_json)
{
    struct listing listing = {.wall_offset_ns =
                                  sb_wall_offset_ns(watcher->bus->status.wall_offset_ns)};
    struct sb_buffer copies = {0};
    uint64_t generation = snapbus_snapshot_generation(watcher->snapshot);
    for (size_t i = 0; i < count; i++) {
        const struct snapbus_item *item = snapbus_snapshot_change(watcher->snapshot, i);
        listing_add(&listing, bus_item(watcher->bus, item, &copies));
    }
    listing_sort(&listing);
    if (is_json)
        print_frame(stdout, &listing, generation);
    for (size_t i = 0; !is_json && i < count; i++)
        print_change(listing_item(&listing, i), generation);
    listing_deinit(&listing);
    bus_items_forget(&copies);
}

/* Returns the number of changes, which is 0 while there is no bus or it is behind. */
static int refresh(struct watcher *watcher)
{
    int r = snapbus_snapshot_refresh(watcher->snapshot);
    if (r >= 0)
        watcher->reached = snapbus_snapshot_bus_generation(watcher->snapshot);
    else if (r != -EAGAIN)
        watcher->reached = 0;
    if (r == -EAGAIN && !watcher->is_outrun)
        sb_log("falling behind, since %s", snapbus_error());
    if (r >= 0 && watcher->is_outrun)
        sb_log("caught up, at generation %" PRIu64, watcher->reached);
    watcher->is_outrun = r == -EAGAIN;
    watcher->is_whole = r >= 0;
    return r == -ENOENT || r == -EAGAIN ? 0 : r;
}

/* Prints what has changed. Returns 0 if the watch is armed, and 1 if it must look again first. */
static int look(struct watch *watch, struct watcher *watcher, bool is_last)
{
    int event = snapbus_watch_wait(watcher->watch, 0);
    if (event < 0)
        return event;
    int changes = event || is_last || !watcher->is_whole ? refresh(watcher) : 0;
    if (changes < 0)
        return changes;
    if (changes) {
        print_changes(watcher, (size_t)changes, watch->is_json);
        watch->frames_left--;
    }
    return event || watcher->is_outrun;
}

static int check_not_outrun(struct watch *watch)
{
    for (size_t i = 0; i < watch->buses.count; i++) {
        const struct watcher *watcher = &watch->watchers[i];
        if (!watcher->is_outrun)
            continue;
        buses_look(&watch->buses);
        uint64_t present = watcher->bus->status.generation;
        return sb_fail(EAGAIN,
                       "the last %" PRIu64 " commits were missed, because the writer outran every "
                       "copy: give the hottest keys a greater depth",
                       present - SB_MIN(watcher->reached, present));
    }
    return 0;
}

static void sleep_on_watches(const struct watch *watch, int64_t deadline_ns)
{
    struct pollfd fds[BUSES_MAX + 1];
    size_t count = watch->buses.count;
    for (size_t i = 0; i < count; i++)
        fds[i] = (struct pollfd){snapbus_watch_fd(watch->watchers[i].watch), POLLIN, 0};
    fds[count] = (struct pollfd){STDOUT_FILENO, 0, 0};
    if (poll_until(fds, count + 1, deadline_ns) && fds[count].revents)
        stop_request();
}

/* After a signal it still prints what was committed before the signal. */
static int follow(struct watch *watch, int64_t deadline_ns)
{
    for (;;) {
        bool is_last = stop_requested();
        bool may_sleep = true;
        for (size_t i = 0; i < watch->buses.count && watch->frames_left; i++) {
            int r = look(watch, &watch->watchers[i], is_last);
            if (r < 0)
                return r;
            may_sleep &= r == 0;
        }
        if (fflush(stdout) != 0 || ferror(stdout) || !watch->frames_left)
            return 0;
        if (is_last || sb_now_ns() >= deadline_ns) {
            int r = check_not_outrun(watch);
            return r < 0 || is_last ? r : sb_fail_constant(ETIME, "timed out");
        }
        if (may_sleep && !stop_requested())
            sleep_on_watches(watch, deadline_ns);
    }
}

static int open_watcher(struct watcher *watcher, const struct named_bus *bus)
{
    const struct command *command = &bus->command;
    uint32_t flags = flag_text(command, "stale") ? SNAPBUS_NOTICE_STALE : 0;
    struct snapbus_snapshot_options copying = {sizeof copying, flags};
    struct snapbus_watch_options options = {sizeof options, SNAPBUS_POLLABLE | flags};
    options.interval_ns = SB_MAX(flag_duration(command, "interval", 0), 0);
    if (flag_text(command, "passive"))
        options.flags |= SNAPBUS_PASSIVE;
    watcher->bus = bus;
    int r = snapbus_snapshot_open(bus->reader, command->operands, command->count, &copying,
                                  &watcher->snapshot);
    if (r < 0)
        return r;
    return snapbus_watch_open(bus->reader, command->operands, command->count, &options,
                              &watcher->watch);
}

static int run(const struct command *command)
{
    static struct watch watch;
    watch.frames_left = flag_count(command, "count", UINT64_MAX);
    watch.is_json = flag_text(command, "json");
    int64_t deadline_ns = sb_deadline_ns(sb_now_ns(), flag_duration(command, "timeout", -1));
    buses_init(&watch.buses, command, 0);
    stop_on_signals();
    int r = buses_open(&watch.buses, true);
    for (size_t i = 0; r == 0 && i < watch.buses.count; i++)
        r = open_watcher(&watch.watchers[i], &watch.buses.all[i]);
    if (r == 0)
        r = follow(&watch, deadline_ns);
    int cause = errno;
    for (size_t i = 0; i < watch.buses.count; i++) {
        snapbus_watch_close(watch.watchers[i].watch);
        snapbus_snapshot_close(watch.watchers[i].snapshot);
    }
    buses_deinit(&watch.buses);
    errno = cause;
    return r;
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
    .takes_many_buses = true,
    .run = run,
    .flags = {{"json", NULL, "a frame of JSON for each pull"},
              {"count", "N", "end after this many frames"},
              {"timeout", "SECONDS", "end after this long in all, with exit status 4"},
              {"interval", "TIME", "pull at most once in this time"},
              {"stale", NULL, "also print a key when it turns stale"},
              {"passive", NULL, "do not count as a viewer, for whom producers would do work"}},
};
