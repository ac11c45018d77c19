/* Ephemeral keys and leases, beside saves and restarts. */
#include "stream/contents.h"
#include "support/suite.h"

SUITE(ephemeral);

static uint32_t claim_flags_of(snapbus_snapshot *snapshot, const char *key)
{
    OK(snapbus_snapshot_refresh(snapshot));
    return snapbus_snapshot_find(snapshot, key)->claim_flags;
}

Test(ephemeral, a_snapshot_shows_which_keys_go_with_their_claim)
{
    pid_t daemon = DAEMON("--config", configure(""));
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER(SNAPBUS_FOLLOW);
    put(writer, "feed/old", 1);
    put(writer, "kept", 1);
    OK(CLAIM(writer, "feed/*", SNAPBUS_EPHEMERAL));
    put(writer, "feed/new", 1);
    resize_bus(daemon, "size = 8M\n");
    crash(daemon);
    DAEMON();
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    EQ(claim_flags_of(snapshot, "feed/old"), SNAPBUS_EPHEMERAL);
    EQ(claim_flags_of(snapshot, "feed/new"), SNAPBUS_EPHEMERAL);
    EQ(claim_flags_of(snapshot, "kept"), 0);
    OK(CLAIM(writer, "feed/*", 0));
    EQ(claim_flags_of(SNAPSHOT(reader, "*"), "feed/old"), 0);
}

static void check_state_file(void)
{
    struct sb_contents contents;
    OK(sb_contents_read(&contents, scratch_file("state")));
    const struct sb_kept *kept = sb_keys_find(&contents.keys, "feed/a");
    if (kept)
        EQ(kept->item.claim_flags, SNAPBUS_EPHEMERAL);
    sb_contents_deinit(&contents);
}

static void come_and_go(void)
{
    snapbus_writer *writer = CONNECT();
    for (;;) {
        OK(snapbus_claim(writer, "feed/*", SNAPBUS_EPHEMERAL));
        put(writer, "feed/a", 1);
        OK(snapbus_release(writer, "feed/*"));
        OK(snapbus_commit(writer));
    }
}

Test(ephemeral, no_save_has_such_a_key_without_its_claim)
{
    DAEMON("--state", scratch_file("state"));
    snapbus_writer *writer = CONNECT();
    pid_t holder = start(come_and_go);
    for (uint64_t seed = 0; seed < 150; seed++) {
        put(writer, "other", seed);
        OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
        check_state_file();
    }
    crash(holder);
}

static void hold(void)
{
    snapbus_writer *writer = CONNECT();
    OK(snapbus_claim(writer, "feed/*", SNAPBUS_EPHEMERAL));
    put(writer, "feed/a", 1);
    pause();
}

static void stand_by(void)
{
    OK(CLAIM(CONNECT(), "feed/*", SNAPBUS_WAIT));
}

static int64_t count_sleeps(pid_t process)
{
    return process_figure(process, "voluntary_ctxt_switches:");
}

Test(ephemeral, a_holder_that_is_away_costs_no_wakes_and_its_keys_go_when_it_ends)
{
    pid_t daemon = DAEMON();
    snapbus_reader *reader = READER();
    pid_t holder = start(hold);
    AWAIT(get(reader, "feed/a") == 1);
    crash(daemon);
    daemon = DAEMON();
    pid_t standby = start(stand_by);
    AWAIT(status_of(reader).producers == 1);
    int64_t before = count_sleeps(daemon);
    int64_t start_ns = sb_now_ns();
    usleep(800000);
    int64_t ticks = (sb_now_ns() - start_ns) / SB_TICK_NS;
    CHECK(count_sleeps(daemon) - before < 12 + ticks);
    crash(holder);
    join(standby);
    EQ(get(reader, "feed/a"), ABSENT);
}

static void free_the_disk_later(void)
{
    usleep(600000);
    stall_disk(false);
}

Test(ephemeral, a_lease_does_not_lapse_while_its_holder_waits_for_the_disk)
{
    before_daemon = mock_a_slow_disk;
    DAEMON("--state", scratch_file("state"));
    snapbus_writer *writer = CONNECT();
    stall_disk(true);
    pid_t helper = start(free_the_disk_later);
    OK(CLAIM(writer, "feed/*", SNAPBUS_EPHEMERAL, 250 * SB_MILLISECOND));
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    put(writer, "feed/a", 1);
    join(helper);
}
