/* What reads and commits do not do: system calls and allocations, counted. */
#include "support/suite.h"
#include "support/trace.h"

SUITE(cost);

static char value[100000];

static void read_every_way(void)
{
    snapbus_reader *reader = READER();
    snapbus_key *key = open_key(reader, "k");
    snapbus_key *absent = open_key(reader, "absent");
    struct snapbus_info info;
    const void *borrowed;
    uint64_t before = allocations;
    trace_begin();
    for (int i = 0; i < 50; i++) {
        struct snapbus_reading readings[] = {{key, value, sizeof value}, {absent}};
        EQ(snapbus_read_many(readings, 2, NULL), 2);
        EQ(snapbus_read_many(readings, 2, NULL), 0);
        EQ(snapbus_read(key, value, sizeof value, &info), 0);
        EQ(info.size, sizeof value);
        EQ(snapbus_read_newer(key, 1, value, sizeof value, &info), 1);
        EQ(snapbus_read_newer(key, 2, value, sizeof value, &info), 0);
        EQ(snapbus_read_version(key, 1, value, sizeof value, &info), 0);
        EQ(snapbus_read_version(key, 3, value, sizeof value, &info), -ENODATA);
        EQ(snapbus_read_at(key, INT64_MAX, value, sizeof value, &info), 0);
        EQ(snapbus_read_next(key, &(struct snapbus_cursor){0}, value, sizeof value, &info), 1);
        EQ(snapbus_borrow(key, 0, &borrowed, &info), 1);
        EQ(snapbus_borrow_check(key), 0);

        EQ(snapbus_read(absent, value, sizeof value, &info), -ENOENT);
        EQ(snapbus_read_newer(absent, 0, value, sizeof value, &info), 0);
        EQ(snapbus_read_version(absent, 1, value, sizeof value, &info), -ENOENT);
        EQ(snapbus_read_at(absent, INT64_MAX, value, sizeof value, &info), -ENOENT);
        EQ(snapbus_borrow(absent, 0, &borrowed, &info), 0);
        EQ(snapbus_borrow_check(absent), -EAGAIN);
    }
    trace_end();
    CHECK(before);
    EQ(allocations, before);
}

Test(cost, a_read_makes_no_system_call_and_no_allocation_even_after_growth)
{
    snapbus_writer *writer = OWN();
    put(writer, "k", 1);
    pid_t child = trace_start(read_every_way);
    OK(stage(writer, "k", sizeof value, 2));
    OK(snapbus_commit(writer));
    EQ(trace_finish(child).count, 0);
}

static const char *watched;

static void commit_often(void)
{
    snapbus_writer *writer = OWN();
    snapbus_slot *small = DECLARE(writer, "small", "u64");
    snapbus_slot *large = DECLARE(writer, "large", "bytes", .capacity = sizeof value);
    snapbus_reader *reader = READER();
    WATCH(reader, "small");
    WATCH(reader, watched, .flags = SNAPBUS_POLLABLE);
    uint64_t before = allocations;
    trace_begin();
    for (size_t i = 0; i < 1000; i++) {
        OK(snapbus_publish(small, value, 8));
        OK(snapbus_stage(small, value, 8));
        OK(snapbus_stage(large, value, i * 100));
        OK(snapbus_commit(writer));
    }
    trace_end();
    EQ(allocations, before);
}

Test(cost, a_commit_makes_one_system_call_for_each_arming_and_no_other)
{
    watched = "elsewhere";
    EQ(trace_finish(trace_start(commit_often)).count, 0);
    watched = "large";
    EQ(trace_finish(trace_start(commit_often)).count, 1);
}

static void produce_often(void)
{
    snapbus_writer *writer = CONNECT();
    snapbus_slot *slot = DECLARE(writer, "k", "u64");
    OK(snapbus_publish(slot, value, 8));
    OK(snapbus_flush(writer, 0, NULL));
    trace_begin();
    for (int i = 0; i < 10000; i++)
        OK(snapbus_publish(slot, value, 8));
    trace_end();
    OK(snapbus_flush(writer, 0, NULL));
}

Test(cost, a_producer_makes_no_system_call_while_the_daemon_is_awake)
{
    DAEMON("--spin", "forever");
    EQ(trace_finish(trace_start(produce_often)).count, 0);
    EQ(status_of(READER()).generation, 10001);
}
