/* Feeds: where they start, what they give, and what they say of a loss. */
#include <poll.h>
#include <sys/syscall.h>

#include "feed/feed.h"
#include "reader/reader.h"
#include "support/events.h"
#include "support/suite.h"
#include "support/trace.h"
#include "writer/writer.h"

SUITE(feed);

enum { SMALL_LOG = 4096, LARGE = 2000 };

static void put_sized(snapbus_writer *writer, const char *key, size_t size, uint64_t seed)
{
    OK(stage(writer, key, size, seed));
    OK(snapbus_commit(writer));
}

/* Overwrites all of a small log with the commits of a key that no feed has. */
static void lap(snapbus_writer *writer)
{
    for (uint64_t i = 0; i < 100; i++)
        put(writer, "other", i);
}

Test(feed, a_feed_gives_the_state_and_then_every_commit_of_its_keys)
{
    snapbus_writer *writer = OWN();
    put(writer, "k/a", 1);
    put(writer, "k/a", 2);
    snapbus_feed *feed = FEED(READER(), "k/*");
    for (uint64_t seed = 3; seed < 9; seed++)
        put(writer, "k/a", seed);
    put(writer, "other", 1);
    OK(snapbus_delete(writer, "k/a"));
    OK(stage(writer, "other", 8, 2));
    put(writer, "k/b", 9);
    OK(stage_payload(DECLARE(writer, "k/b", "u64"), 8, 10));
    OK(snapbus_commit(writer));
    TEXT_EQ(drain(feed),
            "state k/a=2 | k/a=3 | k/a=4 | k/a=5 | k/a=6 | k/a=7 | k/a=8 | -k/a k/b=9 | k/b:=10 |");
    TEXT_EQ(drain(feed), "");
}

Test(feed, an_event_has_the_values_facts_and_the_keys_options)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    snapbus_key *key = open_key(reader, "k");
    for (int64_t max_age_ns = PATIENCE_NS; max_age_ns > 0; max_age_ns -= PATIENCE_NS - 1) {
        snapbus_slot *slot = DECLARE(writer, "k", "u64", .depth = 8, .max_age_ns = max_age_ns);
        for (uint64_t value = 0; value < 2; value++) {
            const struct snapbus_event *event;
            struct snapbus_info info;
            OK(snapbus_publish(slot, &value, sizeof value));
            OK(snapbus_read(key, &(uint64_t){0}, sizeof value, &info));
            EQ(snapbus_feed_next(feed, &event, 0), 1);
            CHECK(memcmp(&event->info, &info, sizeof info) == 0);
            EQ(event->info.flags, max_age_ns == 1 ? SNAPBUS_STALE : 0);
            TEXT_EQ(event->type, "u64");
            EQ(event->options->depth, 8);
            EQ(event->options->max_age_ns, max_age_ns);
            EQ(event->bus_id, status_of(reader).bus_id);
            EQ(event->generation, info.generation);
            EQ(event->time_ns, info.time_ns);
        }
    }
}

Test(feed, a_feed_starts_from_now_after_a_generation_or_from_the_oldest_commit)
{
    snapbus_writer *writer = OWN();
    put(writer, "a", 1);
    put(writer, "a", 2);
    erase(writer, "a");
    put(writer, "b", 3);
    release(writer);
    snapbus_reader *reader = READER();
    snapbus_feed *now = FEED(reader, "*", .from = SNAPBUS_FROM_NOW);
    TEXT_EQ(drain(FEED(reader, "*", .from = SNAPBUS_FROM_OLDEST)), "a=1 | a=2 | -a | b=3 |");
    TEXT_EQ(drain(FEED(reader, "a", .from = SNAPBUS_FROM_GENERATION, .generation = 1)),
            "a=2 | -a |");
    TEXT_EQ(drain(FEED(reader, "*", .from = SNAPBUS_FROM_GENERATION, .generation = 4)), "");
    put(OWN(), "b", 4);
    TEXT_EQ(drain(now), "b=4 |");
}

Test(feed, a_position_that_the_log_has_lost_gives_a_gap_and_a_whole_state)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    snapbus_reader *reader = READER();
    put(writer, "k", 1);
    lap(writer);
    TEXT_EQ(drain(FEED(reader, "k", .from = SNAPBUS_FROM_GENERATION, .generation = 1)),
            "gap(2-101) state k=1 |");
    TEXT_EQ(drain(FEED(reader, "k", .from = SNAPBUS_FROM_GENERATION, .generation = 999)),
            "gap(0-101) state k=1 |");
    TEXT_EQ(
        drain(FEED(reader, "k", .from = SNAPBUS_FROM_GENERATION, .bus_id = 7, .generation = 100)),
        "gap(0-101) state k=1 |");
}

Test(feed, a_lap_gives_a_gap_and_then_only_what_differs)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    put(writer, "k/same", 1);
    put(writer, "k/gone", 1);
    put(writer, "k/new", 1);
    snapbus_feed *feed = FEED(READER(), "k/*", .from = SNAPBUS_FROM_NOW);
    erase(writer, "k/gone");
    OK(stage_payload(DECLARE(writer, "k/new", "u64"), 8, 2));
    lap(writer);
    TEXT_EQ(drain(feed), "gap(4-104) -k/gone k/new:=2 |");
    put(writer, "k/same", 2);
    TEXT_EQ(drain(feed), "k/same=2 |");
}

Test(feed, a_lapped_feed_does_not_take_a_zero_in_a_value_for_the_logs_end)
{
    static const char zeros[SB_LOGGED_SIZE];
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    snapbus_slot *slot = DECLARE(writer, "other", "bytes");
    put(writer, "k", 1);
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    put(writer, "k", 2);
    while (sb_log_generation_at(&feed->reader->region, feed->place.position))
        OK(snapbus_publish(slot, zeros, sizeof zeros));
    CHECK(strstr(drain(feed), "k=2 |"));
}

/* The writer overtakes a feed that has loaded the first word of commit 3, and spoils another. */
static void check_overtaken(size_t offset, bool is_frame)
{
    snapbus_writer *writer = OWN();
    put(writer, "k", 1);
    put(writer, "other", 1);
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    TEXT_EQ(drain(feed), "");
    if (is_frame)
        OK(stage(writer, "other", 8, 2));
    put(writer, "k", 2);
    put(writer, "other", 3);
    struct sb_region *region = &writer->store.region;
    region->header->log_floor = feed->place.position + SB_LINE;
    *(uint8_t *)sb_log_at(region, feed->place.position + offset) ^= 1;
    TEXT_EQ(drain(feed), "gap(3-4) k=2 |");
}

Test(feed, a_put_that_is_overwritten_while_it_is_copied_becomes_a_gap)
{
    check_overtaken(SB_ONE_PUT_HEADS, false);
}

Test(feed, a_frame_that_is_overwritten_while_it_is_copied_becomes_a_gap)
{
    check_overtaken(SB_ONE_PUT_HEADS, true);
}

Test(feed, a_put_that_is_overwritten_with_another_keys_number_becomes_a_gap)
{
    check_overtaken(sizeof(struct sb_commit_head) + 1, false);
}

Test(feed, a_feed_that_keeps_up_never_takes_an_earlier_lap_for_a_commit)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    snapbus_slot *slot = DECLARE(writer, "k", "bytes");
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    for (uint64_t seed = 1; seed < 200; seed++) {
        char value[64];
        payload_fill(value, sizeof value, seed);
        if (seed % 3)
            OK(snapbus_publish(slot, value, sizeof value));
        else
            put(writer, "k", seed);
        TEXT_EQ(drain(feed), text("k=%" PRIu64 " |", seed));
    }
}

/* What a writer leaves that dies right after the commit point of one small put. */
static void put_only_in_the_log(struct sb_store *store, const char *key, uint64_t seed)
{
    char value[64];
    struct sb_key_state *state = sb_store_find(store, sb_pattern_of_key(key, strlen(key)));
    struct sb_change_head head = {sb_store_entry(store, state) << 8 | SB_CHANGE_HAS_VALUE,
                                  sizeof value, state->version + 1, sb_store_now(store)};
    payload_fill(value, sizeof value, seed);
    CHECK(sb_log_takes_put(&store->log, sizeof value));
    sb_log_put(&store->log, &store->region,
               (struct sb_commit_head){store->generation + 1, .time_ns = head.time_ns}, head,
               value);
}

Test(feed, a_successor_shows_every_reader_the_put_that_only_a_feed_was_given)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    put(writer, "k", 1);
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    put_only_in_the_log(&writer->store, "k", 2);
    release(writer);
    TEXT_EQ(drain(feed), "k=2 |");
    EQ(get(reader, "k"), 1);
    writer = OWN();
    EQ(get(reader, "k"), 2);
    put(writer, "k", 3);
    TEXT_EQ(drain(feed), "k=3 |");
}

Test(feed, a_connected_feed_reports_a_lap_only_if_one_of_its_own_keys_came_and_went)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    lap(writer);
    erase(writer, "other");
    TEXT_EQ(drain(feed), "");
    put(writer, "k", 1);
    erase(writer, "k");
    lap(writer);
    TEXT_EQ(drain(feed), "gap(102-203) |");
}

Test(feed, a_feed_without_a_connection_reports_a_lap_only_if_any_key_came_and_went)
{
    release(OWN(.log_size = SMALL_LOG));
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    for (int deletes = 0; deletes < 2; deletes++) {
        snapbus_writer *writer = OWN();
        put(writer, text("new%d", deletes), 1);
        lap(writer);
        erase(writer, deletes ? "new1" : "none");
        release(writer);
        TEXT_EQ(drain(feed), deletes ? "gap(102-203) |" : "");
    }
}

/* It has written half of its log, and so waits for no feed to connect. */
static snapbus_writer *own_for_long(void)
{
    enum { LOG = 256 << 10 };
    snapbus_writer *writer = OWN(.log_size = LOG);
    for (uint64_t i = 0; i < LOG / 2 / SB_LINE; i++)
        put_sized(writer, "other", 8, i);
    return writer;
}

Test(feed, large_values_are_in_the_log_while_a_feed_is_connected)
{
    snapbus_writer *writer = own_for_long();
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    for (uint64_t seed = 1; seed <= 6; seed++)
        put_sized(writer, "k", LARGE, seed);
    erase(writer, "k");
    TEXT_EQ(drain(feed), "k=1 | k=2 | k=3 | k=4 | k=5 | k=6 | -k |");
}

Test(feed, a_large_value_that_its_history_has_lost_is_named_and_costs_no_other_change)
{
    snapbus_writer *writer = own_for_long();
    for (uint64_t seed = 1; seed <= 5; seed++) {
        put_sized(writer, "large", LARGE, seed);
        if (seed == 1)
            put(writer, "little", 1);
    }
    TEXT_EQ(drain(FEED(READER(), "l*", .from = SNAPBUS_FROM_OLDEST)),
            "gap(large@1) | little=1 | large=2 | large=3 | large=4 | large=5 |");
}

static void put_beyond_depth(snapbus_writer *writer)
{
    for (uint64_t seed = 1; seed <= 6; seed++)
        put_sized(writer, "k", LARGE, seed);
}

Test(feed, large_values_wait_for_a_feed_that_has_yet_to_find_the_next_writer)
{
    snapbus_writer *writer = own_for_long();
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    release(writer);
    put_beyond_depth(OWN());
    TEXT_EQ(drain(feed), "k=1 | k=2 | k=3 | k=4 | k=5 | k=6 |");
}

Test(feed, a_new_writer_leaves_out_the_large_values_of_other_keys_first)
{
    snapbus_writer *writer = OWN(.log_size = 256 << 10);
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    for (uint64_t seed = 1; seed <= 6; seed++) {
        for (int i = 0; i < 40; i++)
            OK(stage(writer, text("other/%d", i), LARGE, seed));
        put_sized(writer, "k", LARGE, seed);
    }
    TEXT_EQ(drain(feed), "k=1 | k=2 | k=3 | k=4 | k=5 | k=6 |");
}

Test(feed, large_values_wait_for_a_feed_that_has_yet_to_find_its_bus)
{
    snapbus_feed *feed = FEED(READER(SNAPBUS_LAZY | SNAPBUS_FOLLOW), "k");
    DAEMON();
    put_beyond_depth(CONNECT());
    const char *words = "";
    AWAIT(*(words = drain(feed)));
    TEXT_EQ(words, "state | k=1 | k=2 | k=3 | k=4 | k=5 | k=6 |");
}

static void put_many(snapbus_writer *writer, uint64_t seed)
{
    for (int i = 0; i < 100; i++)
        OK(stage(writer, text("k/%d", i), 64, seed));
    OK(snapbus_commit(writer));
}

Test(feed, a_commit_that_is_larger_than_the_log_comes_whole_while_the_keys_still_have_it)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    snapbus_feed *feed = FEED(READER(), "k/7", .from = SNAPBUS_FROM_NOW);
    put_many(writer, 1);
    put_many(writer, 2);
    put(writer, "k/7", 3);
    TEXT_EQ(drain(feed), "k/7=1 | k/7=2 | k/7=3 |");
    for (uint64_t seed = 4; seed <= 8; seed++)
        put_many(writer, seed);
    TEXT_EQ(drain(feed), "gap(4-8) k/7=8 |");
    erase(writer, "*");
    TEXT_EQ(drain(feed), "-k/7 |");
}

Test(feed, a_feed_that_waits_for_its_bus_gets_all_of_it_and_a_gap_for_the_next_bus)
{
    snapbus_feed *feed = FEED(READER(SNAPBUS_LAZY | SNAPBUS_FOLLOW), "k");
    TEXT_EQ(drain(feed), "");
    const char *expected[] = {"state | k=1 | k=2 |", "gap(0-0) state | k=1 | k=2 |"};
    for (size_t i = 0; i < SB_COUNT(expected); i++) {
        snapbus_writer *writer = OWN();
        put(writer, "k", 1);
        put(writer, "k", 2);
        const char *words = "";
        AWAIT(*(words = drain(feed)));
        TEXT_EQ(words, expected[i]);
        release(writer);
        OK(snapbus_remove(NULL));
    }
}

Test(feed, the_log_goes_on_through_a_restart_and_a_resize_that_renumbers_keys)
{
    pid_t daemon = DAEMON("--config", configure(""));
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "*", .from = SNAPBUS_FROM_NOW);
    uint64_t first_id = status_of(reader).bus_id;
    put(writer, "a", 1);
    put(writer, "b", 2);
    put(writer, "c", 3);
    TEXT_EQ(drain(feed), "a=1 | b=2 | c=3 |");
    crash(daemon);
    daemon = DAEMON("--config", scratch_file("conf"));
    erase(writer, "a");
    put(writer, "c", 4);
    resize_bus(daemon, "max-slots = 2\nlog-size = 8K\n");
    put(writer, "c", 5);
    OK(snapbus_reader_reopen(reader));
    EQ(status_of(reader).log_size, 8192);
    TEXT_EQ(drain(feed), "-a | c=4 | c=5 |");
    TEXT_EQ(drain(FEED(reader, "*", .from = SNAPBUS_FROM_GENERATION, .bus_id = first_id)),
            "a=1 | b=2 | c=3 | -a | c=4 | c=5 |");
}

Test(feed, a_feed_gives_all_of_a_bus_before_it_tells_of_the_next)
{
    snapbus_writer *writer = OWN();
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    put(writer, "k", 1);
    release(writer);
    OK(snapbus_remove(NULL));
    OWN();
    const struct snapbus_event *event;
    EQ(snapbus_feed_next(feed, &event, PATIENCE_NS), 1);
    FAILS(snapbus_feed_next(feed, &event, PATIENCE_NS), ESTALE, "reopen the reader");
}

Test(feed, a_restore_takes_nothing_back_in_silence)
{
    const char *state = strdupa(scratch_file("state"));
    pid_t daemon = DAEMON("--state", state, "--save-interval", "forever");
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    put(writer, "k", 1);
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    snapbus_feed *level = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    put(writer, "k", 2);
    snapbus_feed *ahead = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    crash(daemon);
    OK(snapbus_remove(NULL));
    DAEMON("--state", state);
    put(CONNECT(), "k", 3);
    OK(snapbus_reader_reopen(reader));
    TEXT_EQ(drain(level), "gap(0-2) state k=3 |");
    TEXT_EQ(drain(ahead), "gap(0-2) state k=3 |");
}

Test(feed, a_feed_goes_on_through_a_restore_after_a_clean_stop)
{
    const char *state = strdupa(scratch_file("state"));
    pid_t daemon = DAEMON("--state", state);
    snapbus_reader *reader = READER();
    put(CONNECT(), "k", 1);
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    stop_daemon(daemon);
    OK(snapbus_remove(NULL));
    DAEMON("--state", state);
    put(CONNECT(), "k", 2);
    OK(snapbus_reader_reopen(reader));
    TEXT_EQ(drain(feed), "k=2 |");
}

Test(feed, an_expiry_is_a_deletion)
{
    DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    OK(stage_payload(DECLARE(writer, "k", NULL, .ttl_ns = 1), 8, 1));
    OK(snapbus_commit(writer));
    const struct snapbus_event *event;
    EQ(snapbus_feed_next(feed, &event, PATIENCE_NS), 1);
    EQ(event->options->ttl_ns, 1);
    EQ(snapbus_feed_next(feed, &event, PATIENCE_NS), 1);
    EQ(event->kind, SNAPBUS_EVENT_DELETE);
}

static void sleep_for_one_put(void)
{
    const struct snapbus_event *event;
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_GENERATION);
    EQ(snapbus_feed_next(feed, &event, PATIENCE_NS), 1);
    TEXT_EQ(event->key, "k");
}

Test(feed, a_feed_that_sleeps_is_a_viewer_and_is_woken)
{
    DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    pid_t child = start(sleep_for_one_put);
    AWAIT(present_call(child) == SYS_futex && status_of(reader).watches == 1);
    EQ(snapbus_watched_key(writer, "k"), 1);
    put(writer, "k", 1);
    join(child);
    FEED(reader, "passive", SNAPBUS_PASSIVE);
    EQ(snapbus_watched_key(writer, "passive"), 0);
}

Test(feed, a_pollable_feed_turns_readable_and_passes_over_the_commits_that_it_slept_through)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "k", SNAPBUS_POLLABLE, SNAPBUS_FROM_NOW);
    TEXT_EQ(drain(feed), "");
    lap(writer);
    EQ(status_of(reader).wakes, 0);
    put(writer, "k", 1);
    EQ(status_of(reader).wakes, 1);
    EQ(poll(&(struct pollfd){snapbus_feed_fd(feed), POLLIN, 0}, 1, 0), 1);
    TEXT_EQ(drain(feed), "k=1 |");
}

Test(feed, a_wait_ends_at_its_timeout_or_an_interrupt)
{
    OWN();
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    const struct snapbus_event *event;
    EQ(snapbus_feed_next(feed, &event, SB_MILLISECOND), 0);
    CHECK(!event);
    snapbus_feed_interrupt(feed);
    FAILS(snapbus_feed_next(feed, &event, SNAPBUS_FOREVER), EINTR, "interrupted");
}

static void follow_in_the_steady_state(void)
{
    snapbus_writer *writer = OWN();
    snapbus_slot *slots[] = {DECLARE(writer, "k/small", "bytes"),
                             DECLARE(writer, "k/large", "bytes")};
    snapbus_feed *feed = FEED(READER(), "k/*");
    for (int round = 0; round < 3; round++) {
        uint64_t before = allocations;
        if (round == 2)
            trace_begin();
        OK(stage_payload(slots[0], 64, 1));
        OK(snapbus_commit(writer));
        OK(stage_payload(slots[0], 64, 2));
        OK(stage_payload(slots[1], 1 << 20, 3));
        OK(snapbus_commit(writer));
        CHECK(strstr(drain(feed), "k/small=1 | k/small=2 k/large=3 |"));
        CHECK(round < 2 || allocations == before);
    }
    trace_end();
}

Test(feed, a_feed_makes_no_system_call_and_no_allocation_in_the_steady_state)
{
    EQ(trace_finish(trace_start(follow_in_the_steady_state)).count, 0);
}

Test(feed, bad_options_of_a_feed_or_a_log_are_refused_by_name)
{
    snapbus_writer *writer;
    snapbus_feed *feed;
    FAILS(snapbus_writer_open(NULL, OPTIONS(writer, .log_size = 100), &writer), EINVAL,
          "4 KiB to 1 GiB");
    release(OWN(.log_size = 5000));
    FAILS(snapbus_writer_open(NULL, OPTIONS(writer, .log_size = 1 << 20), &writer), EEXIST,
          "a log of 8192 bytes");
    snapbus_reader *reader = READER();
    FAILS(snapbus_feed_open(reader, NULL, 0, OPTIONS(feed, .from = 9), &feed), EINVAL,
          "cannot start");
    FAILS(snapbus_feed_open(reader, NULL, 0, OPTIONS(feed, .generation = 1), &feed), EINVAL,
          "SNAPBUS_FROM_GENERATION");
}

Test(feed, a_damaged_log_is_an_error_for_a_feed_until_a_writer_starts_it_again)
{
    snapbus_writer *writer = OWN();
    put(writer, "k", 1);
    release(writer);
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    poke(bus_file(""), SB_HEADER_SIZE, &(uint64_t){77}, 8);
    const struct snapbus_event *event;
    FAILS(snapbus_feed_next(feed, &event, 0), EBADMSG, "its log is impossible");
    writer = OWN();
    TEXT_EQ(drain(feed), "");
    put(writer, "k", 2);
    TEXT_EQ(drain(feed), "k=2 |");
}

Test(feed, a_log_whose_floor_is_above_its_newest_commit_is_an_error_for_a_feed)
{
    snapbus_writer *writer = OWN();
    put(writer, "k", 1);
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    writer->store.region.header->log_floor = UINT64_C(1) << 40;
    const struct snapbus_event *event;
    FAILS(snapbus_feed_next(feed, &event, 0), EBADMSG, "its log is impossible");
}

Test(feed, a_log_without_an_end_is_an_error_for_a_feed)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    lap(writer);
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    *sb_log_word(&writer->store.region, writer->store.log.end) = 1;
    const struct snapbus_event *event;
    FAILS(snapbus_feed_next(feed, &event, 0), EBADMSG, "its log is impossible");
}

Test(feed, a_damaged_key_behind_a_marker_that_only_feeds_see_is_an_error)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    snapbus_feed *feed = FEED(READER(), "k/7", .from = SNAPBUS_FROM_NOW);
    put_many(writer, 1);
    struct sb_key_state *state = sb_store_find(&writer->store, sb_pattern_of_key("k/7", 3));
    writer->store.region.header->generation = 0;
    sb_cell_of(&state->cells, state->version)->stamp = 0;
    const struct snapbus_event *event;
    FAILS(snapbus_feed_next(feed, &event, 0), EBADMSG, "damaged");
}

/* sb_log_present() gives an old position to a reader that is held up between its two loads. */
Test(feed, a_lap_after_a_start_from_an_old_position_is_a_gap_and_no_damage)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    lap(writer);
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    feed->place.position = 0;
    TEXT_EQ(drain(feed), "");
    put(writer, "k", 1);
    lap(writer);
    TEXT_EQ(drain(feed), "gap(101-201) k=1 |");
}
