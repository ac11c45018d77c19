/* Producers and daemons that run for long stay the same size, and can always meet again. */
#include "support/suite.h"
#include "writer/writer.h"

SUITE(churn);

static void put_and_delete(snapbus_writer *writer, uint64_t from, uint64_t count)
{
    for (uint64_t i = from; i < from + count; i++) {
        const char *key = text("order/%" PRIu64, i);
        snapbus_slot *slot =
            DECLARE(writer, key, "u64", .ttl_ns = SNAPBUS_TTL_MAX_NS - (int64_t)i * SB_SECOND);
        OK(snapbus_publish(slot, &i, sizeof i));
        OK(snapbus_delete(writer, key));
        OK(snapbus_commit(writer));
        release(slot);
    }
    OK(snapbus_flush(writer, 0, NULL));
}

Test(churn, a_deleted_key_with_a_time_to_live_leaves_nothing_in_the_daemon)
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("the sanitizer keeps freed memory");
#endif
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    put_and_delete(writer, 0, 20000);
    int64_t before = process_figure(daemon, "RssAnon:");
    put_and_delete(writer, 20000, 100000);
    CHECK(process_figure(daemon, "RssAnon:") - before < 512);
}

Test(churn, a_producer_whose_declarations_outgrow_the_bus_can_return)
{
    enum { KEYS = 12000 };
    pid_t daemon = DAEMON("--size", "256K", "--max-slots", "16");
    snapbus_writer *writer = CONNECT();
    static snapbus_slot *slots[KEYS];
    for (int i = 0; i < KEYS; i++)
        OK(snapbus_declare(writer, text("%0250d", i), "u64", NULL, &slots[i]));
    for (uint64_t pending = 0; pending < 2; pending++) {
        OK(snapbus_publish(slots[0], &pending, sizeof pending));
        OK(snapbus_flush(writer, 0, NULL));
        suspend(daemon);
        if (pending)
            OK(snapbus_publish(slots[1], &pending, sizeof pending));
        crash(daemon);
        daemon = DAEMON();
    }
    OK(snapbus_flush(writer, 0, NULL));
    EQ(status_of(READER()).slots, 2);
    for (int i = 0; i < KEYS; i++)
        snapbus_slot_close(slots[i]);
}

static int count_rings(pid_t process)
{
    FILE *maps = fopen(text("/proc/%d/maps", process), "re");
    CHECK(maps);
    int count = 0;
    for (char line[1024]; fgets(line, sizeof line, maps);)
        count += strstr(line, "snapbus ring") != NULL;
    fclose(maps);
    return count;
}

Test(churn, the_daemon_unmaps_the_rings_of_producers_that_go_together)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writers[8];
    for (size_t i = 0; i < SB_COUNT(writers); i++)
        writers[i] = CONNECT();
    EQ(count_rings(daemon), SB_COUNT(writers));
    suspend(daemon);
    for (size_t i = 0; i < SB_COUNT(writers); i++)
        release(writers[i]);
    OK(kill(daemon, SIGCONT));
    AWAIT(!count_rings(daemon));
}

static size_t bytes_held(const snapbus_writer *writer)
{
    const struct sb_producer *producer = writer->producer;
    return producer->frame.capacity + producer->session.channel.large.capacity;
}

Test(churn, a_large_frame_does_not_pin_its_memory)
{
    DAEMON();
    snapbus_writer *writer = CONNECT();
    OK(stage(writer, "huge", 20 << 20, 1));
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, 0, NULL));
    CHECK(bytes_held(writer) < 2 << 20);

    OK(stage(writer, "large", 4 << 20, 1));
    OK(snapbus_commit(writer));
    for (uint64_t seed = 0; seed < 1100; seed++)
        put(writer, "small", seed);
    CHECK(bytes_held(writer) < 2 << 20);
}
