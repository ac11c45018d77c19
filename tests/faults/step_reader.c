/* A reader, paused at each instruction in turn while the writer does its worst. */
#include <poll.h>

#include "support/events.h"
#include "support/suite.h"
#include "support/trace.h"

SUITE(step_reader);

enum { SHORT = 32, LARGE = 600 };

static size_t usual = 88;
static bool is_unchanged; /* since the child last read it, when the traced part starts */
static snapbus_writer *writer;
static snapbus_reader *reader;
static uint64_t next_seed = 1;

/* Seeds of "a" and "b" are equal within a frame, and odd. Those of other keys are even. */
static void put_pair(size_t size)
{
    next_seed += 2;
    OK(stage(writer, "a", size, next_seed));
    OK(stage(writer, "b", size, next_seed));
    OK(snapbus_commit(writer));
}

static void lap(void)
{
    for (int i = 0; i < 4; i++)
        put_pair(usual);
}

/* The new keys get the old ones' entries and space. Their values spell the old cells' stamps. */
static void delete_and_reuse(void)
{
    uint64_t stamp = status_of(reader).generation << 1;
    erase(writer, "*");
    snapbus_slot *slot = DECLARE(writer, "c", "u64[56]", .depth = 2);
    uint64_t words[56];
    for (size_t i = 0; i < SB_COUNT(words); i++)
        words[i] = stamp;
    OK(snapbus_publish(slot, words, sizeof words));
    OK(snapbus_publish(slot, words, sizeof words));
    release(slot);
    put_pair(usual);
}

static void grow(void)
{
    put_pair(LARGE);
    put(writer, "c", 2);
}

static void sweep(void (*body)(void), void (*disturb)(void))
{
    int steps = 0;
    for (bool more = true; more; steps++) {
        erase(writer, "*");
        put_pair(usual);
        put_pair(usual);
        pid_t child = trace_start(body);
        if (!is_unchanged)
            put_pair(usual);
        for (int i = 0; more && i < steps; i++)
            more = trace_step(child);
        disturb();
        trace_finish(child);
    }
    CHECK(steps > 30);
}

static void sweep_all(void (*body)(void))
{
    writer = OWN(.size = 1 << 20, .max_slots = 8);
    reader = READER();
    sweep(body, lap);
    sweep(body, delete_and_reuse);
    sweep(body, grow);
}

static enum { READ, READ_SHORT, READ_NEWER, READ_VERSION, READ_AT, READ_NEXT, BORROW } way;

/* Returns 0 for a value. */
static int read_that_way(snapbus_key *key, uint64_t version, char *value, struct snapbus_info *info)
{
    if (way == READ || way == READ_SHORT)
        return snapbus_read(key, value, way == READ ? LARGE : SHORT, info);
    if (way == READ_NEWER)
        return snapbus_read_newer(key, version, value, LARGE, info) - 1;
    if (way == READ_VERSION)
        return snapbus_read_version(key, version, value, LARGE, info);
    if (way == READ_AT)
        return snapbus_read_at(key, INT64_MAX, value, LARGE, info);
    if (way == READ_NEXT)
        return snapbus_read_next(key, &(struct snapbus_cursor){version}, value, LARGE, info) - 1;
    const void *borrowed;
    EQ(snapbus_borrow(key, version, &borrowed, info), 1);
    memcpy(value, borrowed, info->size);
    return snapbus_borrow_check(key);
}

static void read_once(void)
{
    snapbus_key *key = open_key(reader, "a");
    struct snapbus_info old;
    struct snapbus_info info;
    uint64_t old_seed = read_seed(key, &old);
    char value[LARGE];
    trace_begin();
    int r = read_that_way(key, old.version, value, &info);
    trace_end();
    if ((way == READ_VERSION && r == -ENODATA) || (way == BORROW && r == -EAGAIN) ||
        (way == READ_SHORT && r == -EMSGSIZE && info.size == LARGE))
        return;
    OK(r);
    uint64_t seed = payload_check(value, info.size);
    EQ(seed - old_seed, 2 * (info.version - old.version));
    if (!is_unchanged)
        EQ(seed > old_seed, way != READ_VERSION);
}

Test(step_reader, a_read_by_time_finds_a_value_if_overtaken_at_any_step)
{
    way = READ_AT;
    sweep_all(read_once);
}

Test(step_reader, a_read_by_cursor_is_whole_if_overtaken_at_any_step)
{
    way = READ_NEXT;
    sweep_all(read_once);
}

Test(step_reader, a_read_is_whole_if_overtaken_at_any_step)
{
    way = READ;
    sweep_all(read_once);
}

/* A short value that the key has read before takes a path of its own. */
Test(step_reader, a_read_of_a_short_value_is_whole_if_overtaken_at_any_step)
{
    way = READ_SHORT;
    usual = SHORT;
    sweep_all(read_once);
    is_unchanged = true;
    sweep(read_once, lap);
    sweep(read_once, delete_and_reuse);
    sweep(read_once, grow);
    erase(writer, "*");
    put_pair(SHORT);
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "a");
    OK(snapbus_snapshot_refresh(snapshot));
    EQ(snapbus_snapshot_item(snapshot, 0)->capacity, SHORT);
}

Test(step_reader, a_read_of_a_newer_value_is_whole_if_overtaken_at_any_step)
{
    way = READ_NEWER;
    sweep_all(read_once);
}

static void poll_for_a_value(void)
{
    snapbus_key *key = open_key(reader, "a");
    struct snapbus_info old;
    read_seed(key, &old);
    char value[LARGE] = {0};
    trace_begin();
    int r = snapbus_read_newer(key, old.version, value, sizeof value, NULL);
    trace_end();
    if (r != -EAGAIN && OK(r) == 0)
        CHECK(memcmp(value, (char[LARGE]){0}, sizeof value) == 0);
}

static void delete_all(void)
{
    erase(writer, "*");
}

Test(step_reader, a_poll_that_finds_nothing_leaves_the_buffer_alone_if_the_key_goes_at_any_step)
{
    writer = OWN(.size = 1 << 20, .max_slots = 8);
    reader = READER();
    sweep(poll_for_a_value, delete_all);
}

Test(step_reader, a_read_from_the_history_is_whole_if_overtaken_at_any_step)
{
    way = READ_VERSION;
    sweep_all(read_once);
}

Test(step_reader, a_borrow_is_whole_or_fails_its_check_if_overtaken_at_any_step)
{
    way = BORROW;
    sweep_all(read_once);
}

static void refresh_once(void)
{
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "a*", "b");
    OK(snapbus_snapshot_refresh(snapshot));
    trace_begin();
    OK(snapbus_snapshot_refresh(snapshot));
    trace_end();
    const struct snapbus_item *a = snapbus_snapshot_find(snapshot, "a");
    const struct snapbus_item *b = snapbus_snapshot_find(snapshot, "b");
    CHECK(a);
    CHECK(b);
    CHECK(payload_seed(a->value) > next_seed);
    CHECK(payload_seed(a->value) % 2);
    EQ(payload_check(a->value, a->info.size), payload_check(b->value, b->info.size));
}

Test(step_reader, a_snapshot_is_of_one_generation_if_overtaken_at_any_step)
{
    sweep_all(refresh_once);
}

static void read_pair_once(void)
{
    char a[LARGE];
    char b[LARGE];
    struct snapbus_reading readings[] = {{open_key(reader, "a"), a, LARGE},
                                         {open_key(reader, "b"), b, LARGE}};
    EQ(snapbus_read_many(readings, 2, NULL), 2);
    uint64_t generation;
    trace_begin();
    EQ(snapbus_read_many(readings, 2, &generation), 2);
    trace_end();
    CHECK(payload_seed(a) > next_seed);
    CHECK(payload_seed(a) % 2);
    EQ(payload_check(a, readings[0].info.size), payload_check(b, readings[1].info.size));
    CHECK(readings[0].info.generation <= generation);
}

Test(step_reader, a_read_of_many_keys_is_of_one_generation_if_overtaken_at_any_step)
{
    sweep_all(read_pair_once);
}

static void lap_the_log(void)
{
    for (int i = 0; i < 40; i++)
        put_pair(usual);
}

Test(step_reader, a_snapshot_takes_no_value_from_a_log_that_laps_it_at_any_step)
{
    writer = OWN(.size = 1 << 20, .max_slots = 8, .log_size = 4 << 10);
    reader = READER();
    sweep(refresh_once, lap_the_log);
}

static void lap_by_single_puts(void)
{
    for (int i = 0; i < 80; i++)
        put(writer, "c", 2);
}

/* Whatever the feed has given at the end of a commit is a pair of one frame. */
static void follow_once(void)
{
    snapbus_feed *feed = FEED(reader, "*");
    uint64_t seeds[2] = {0};
    uint64_t generation = 0;
    const struct snapbus_event *event;
    drain(feed);
    trace_begin();
    int r = snapbus_feed_next(feed, &event, 0);
    trace_end();
    for (; OK(r) || OK(r = snapbus_feed_next(feed, &event, 0)); r = 0) {
        bool is_pair = event->key && event->key[0] != 'c';
        if (is_pair)
            seeds[event->key[0] - 'a'] =
                event->value ? payload_check(event->value, event->info.size) : 0;
        if (!(event->flags & SNAPBUS_ENDS_COMMIT))
            continue;
        EQ(seeds[0], seeds[1]);
        CHECK(event->generation > generation);
        generation = event->generation;
    }
    EQ(generation, status_of(reader).generation);
    EQ(seeds[0], get(reader, "a"));
}

Test(step_reader, a_feed_gives_whole_commits_and_reaches_the_end_if_lapped_at_any_step)
{
    writer = OWN(.size = 1 << 20, .max_slots = 8, .log_size = 4 << 10);
    reader = READER();
    sweep(follow_once, lap_the_log);
    sweep(follow_once, delete_and_reuse);
}

static void follow_one_put(void)
{
    snapbus_feed *feed = FEED(reader, "a", .from = SNAPBUS_FROM_GENERATION,
                              .generation = status_of(reader).generation - 1);
    const struct snapbus_event *event;
    trace_begin();
    int r = snapbus_feed_next(feed, &event, 0);
    trace_end();
    EQ(r, 1);
    if (event->kind == SNAPBUS_EVENT_GAP)
        EQ(snapbus_feed_next(feed, &event, 0), 1);
    EQ(payload_check(event->value, event->info.size), next_seed);
    EQ(event->info.version, next_seed);
}

/* A commit of one small put takes a path of its own. */
Test(step_reader, a_feed_gives_one_put_whole_if_lapped_at_any_step)
{
    writer = OWN(.size = 1 << 20, .max_slots = 8, .log_size = 4 << 10);
    reader = READER();
    put(writer, "a", next_seed);
    int steps = 0;
    for (bool more = true; more; steps++) {
        put(writer, "a", ++next_seed);
        pid_t child = trace_start(follow_one_put);
        for (int i = 0; more && i < steps; i++)
            more = trace_step(child);
        lap_by_single_puts();
        trace_finish(child);
    }
    CHECK(steps > 30);
}

static void sleep_once(void)
{
    snapbus_watch *watch = WATCH(reader, "*");
    trace_begin();
    int events = snapbus_watch_wait(watch, way == READ ? PATIENCE_NS : 10 * SB_MILLISECOND);
    trace_end();
    EQ(events, way == READ ? SNAPBUS_KEYS_CHANGED : 0);
}

/* A lost wake shows as a sleep that ends by its timeout, the tick. */
Test(step_reader, a_commit_at_any_step_of_falling_asleep_wakes_the_watch)
{
    writer = OWN();
    reader = READER();
    way = BORROW;
    struct calls quiet = trace_finish(trace_start(sleep_once));
    CHECK(quiet.timeouts);
    way = READ;
    int steps = 0;
    for (bool more = true; more; steps++) {
        pid_t child = trace_start(sleep_once);
        for (int i = 0; more && i < steps; i++)
            more = trace_step(child) && quiet.first_at - trace_address(child) > 4;
        put_pair(usual);
        EQ(trace_finish(child).timeouts, 0);
    }
    CHECK(steps > 30);
}

static void poll_feed_once(void)
{
    snapbus_feed *feed = FEED(reader, "*", .flags = SNAPBUS_POLLABLE, .from = SNAPBUS_FROM_NOW);
    const struct snapbus_event *event;
    trace_begin();
    int r = OK(snapbus_feed_next(feed, &event, 0));
    trace_end();
    CHECK(r || poll(&(struct pollfd){snapbus_feed_fd(feed), POLLIN, 0}, 1, 0) == 1);
}

static void poll_once(void)
{
    snapbus_watch *watch = WATCH(reader, "*", .flags = SNAPBUS_POLLABLE);
    trace_begin();
    int events = OK(snapbus_watch_wait(watch, 0));
    trace_end();
    CHECK(events || poll(&(struct pollfd){snapbus_watch_fd(watch), POLLIN, 0}, 1, 0) == 1);
}

static void sweep_arming(void (*body)(void))
{
    writer = OWN();
    reader = READER();
    int steps = 0;
    for (bool more = true; more; steps++) {
        pid_t child = trace_start(body);
        for (int i = 0; more && i < steps; i++)
            more = trace_step(child);
        put_pair(usual);
        trace_finish(child);
    }
    CHECK(steps > 30);
}

Test(step_reader, a_commit_at_any_step_of_arming_makes_the_descriptor_readable)
{
    sweep_arming(poll_once);
}

Test(step_reader, a_commit_at_any_step_of_arming_a_feed_makes_its_descriptor_readable)
{
    sweep_arming(poll_feed_once);
}
