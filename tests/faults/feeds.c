/* Feeds whose writer changes, whose bus goes or whose log is damaged at the worst moment. */
#include "reader/reader.h"
#include "support/events.h"
#include "support/suite.h"
#include "support/trace.h"
#include "writer/daemon.h"

SUITE(feed_faults);

enum { SMALL_LOG = 4096 };

static bool expects_puts;

static void arm_and_drain(void)
{
    snapbus_feed *feed = FEED(READER(), "k", SNAPBUS_POLLABLE, SNAPBUS_FROM_NOW);
    const struct snapbus_event *event;
    TEXT_EQ(drain(feed), "");
    trace_begin();
    EQ(snapbus_feed_next(feed, &event, 0), 0);
    trace_end();
    TEXT_EQ(drain(feed), expects_puts ? "k=1 | k=2 | k=3 |" : "");
}

Test(feed_faults, a_feed_does_not_trust_the_bell_of_a_writer_that_ended_while_it_armed)
{
    snapbus_writer *writer = OWN();
    uint64_t first_call = trace_finish(trace_start(arm_and_drain)).first_at;
    expects_puts = true;
    pid_t child = trace_start(arm_and_drain);
    while (trace_address(child) != first_call)
        CHECK(trace_step(child));
    release(writer);
    writer = OWN();
    while (trace_step(child))
        continue;
    for (uint64_t seed = 1; seed <= 3; seed++)
        put(writer, "k", seed);
    trace_finish(child);
}

Test(feed_faults, a_feed_that_is_stuck_on_a_removed_bus_passes_over_no_commit)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    snapbus_feed *feed = FEED(READER(), "k", SNAPBUS_POLLABLE, SNAPBUS_FROM_NOW);
    for (int i = 0; i < 100; i++)
        OK(stage(writer, text("other/%d", i), 8, 1));
    OK(snapbus_commit(writer));
    for (uint64_t seed = 1; seed <= 3; seed++)
        put(writer, "k", seed);
    sb_region_mark_removed(sb_writer_region(writer));
    TEXT_EQ(drain(feed), "");
    TEXT_EQ(drain(feed), "");
}

Test(feed_faults, a_feed_that_is_behind_notices_an_interrupt_and_a_new_writer)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    const struct snapbus_event *event;
    put(writer, "k", 1);
    snapbus_feed_interrupt(feed);
    FAILS(snapbus_feed_next(feed, &event, 0), EINTR, "interrupted");
    release(writer);
    writer = OWN();
    put(writer, "k", 2);
    EQ(snapbus_feed_next(feed, &event, 0), 1);
    AWAIT(status_of(reader).watches == 1);
}

static void check_damage(off_t (*offset_of)(const struct sb_header *), uint64_t word)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    for (uint64_t seed = 0; seed < 200; seed++)
        put(writer, "k", seed);
    release(writer);
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    poke(bus_file(""), offset_of(reader->region.header), &word, sizeof word);
    const struct snapbus_event *event;
    FAILS(snapbus_feed_next(feed, &event, 0), EBADMSG, "its log is impossible");
}

static off_t offset_of_floor(const struct sb_header *header)
{
    return (const char *)&header->log_floor - (const char *)header;
}

/* Each of these commits takes two lines. */
static off_t offset_of_end(const struct sb_header *header)
{
    return (off_t)(SB_HEADER_SIZE + (header->log_newest + 2 * SB_LINE) % SMALL_LOG);
}

Test(feed_faults, a_floor_above_the_logs_end_is_an_error)
{
    check_damage(offset_of_floor, UINT64_C(1) << 40);
}

Test(feed_faults, a_log_without_an_end_is_an_error)
{
    check_damage(offset_of_end, 1);
}

Test(feed_faults, a_feed_from_now_takes_no_old_commit_of_a_bus_that_its_reader_has_yet_to_find)
{
    snapbus_reader *following = READER(SNAPBUS_LAZY | SNAPBUS_FOLLOW);
    snapbus_reader *staying = READER(SNAPBUS_LAZY);
    snapbus_writer *writer = OWN();
    put(writer, "k", 1);
    FAILS(snapbus_feed_open(staying, NULL, 0, NULL, &(snapbus_feed *){NULL}), ESTALE,
          "reopen the reader");
    snapbus_feed *feed = FEED(following, "k", .from = SNAPBUS_FROM_NOW);
    put(writer, "k", 2);
    TEXT_EQ(drain(feed), "k=2 |");
}

Test(feed_faults, the_position_of_a_feed_on_quiet_keys_outlasts_a_lap)
{
    snapbus_writer *writer = OWN(.log_size = SMALL_LOG);
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "k");
    uint64_t bus_id;
    uint64_t generation;
    FAILS(snapbus_feed_position(feed, &bus_id, &generation), EAGAIN, "end of a commit");
    for (uint64_t seed = 0; seed < 100; seed++)
        put(writer, "other", seed);
    TEXT_EQ(drain(feed), "state |");
    OK(snapbus_feed_position(feed, &bus_id, &generation));
    put(writer, "k", 1);
    TEXT_EQ(drain(FEED(reader, "k", 0, SNAPBUS_FROM_GENERATION, 0, bus_id, generation)), "k=1 |");
}

/* A handle keeps the version of the key that it has published last. */
Test(feed_faults, a_publish_follows_whatever_else_has_changed_its_key)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    snapbus_key *key = open_key(reader, "k");
    snapbus_slot *slot = DECLARE(writer, "k", "bytes");
    snapbus_slot *other = DECLARE(writer, "k", "bytes");
    uint64_t version = 0;
    for (int change = 0; change < 6; change++) {
        char value[64];
        if (change == 1)
            OK(snapbus_publish(other, "", 0));
        if (change == 2)
            put(writer, "k", 1);
        if (change == 3)
            erase(writer, "k");
        if (change == 4)
            DECLARE(writer, "k", "bytes", .depth = 16);
        if (change == 5)
            release(other);
        version += change == 1 || change == 2;
        const struct snapbus_event *event;
        while (OK(snapbus_feed_next(feed, &event, 0)))
            continue;
        for (int i = 0; i < 2; i++) {
            struct snapbus_info info;
            payload_fill(value, sizeof value, ++version);
            OK(snapbus_publish(slot, value, sizeof value));
            EQ(read_seed(key, &info), version);
            EQ(info.version, version);
            EQ(snapbus_feed_next(feed, &event, 0), 1);
            EQ(event->info.version, version);
        }
    }
}
