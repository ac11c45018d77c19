/* A value's age counts from its producer's commit. */
#include "support/suite.h"

SUITE(ages);

#define HOUR (3600 * SB_SECOND)

static int64_t time_of(const char *key)
{
    struct snapbus_info info = {0};
    read_seed(open_key(READER(), key), &info);
    return info.time_ns;
}

Test(ages, a_wait_in_the_ring_and_a_crash_make_no_value_younger)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_slot *slot = DECLARE(writer, "k", NULL);
    for (int i = 0; i < 3; i++) {
        suspend(daemon);
        int64_t before_ns = sb_now_ns();
        OK(stage_payload(slot, 16, 1));
        OK(snapbus_commit(writer));
        int64_t after_ns = sb_now_ns();
        usleep(5000);
        if (i == 2) {
            crash(daemon);
            daemon = DAEMON();
        }
        OK(kill(daemon, SIGCONT));
        OK(snapbus_flush(writer, 0, NULL));
        CHECK(time_of("k") > before_ns - SB_MILLISECOND);
        CHECK(time_of("k") < after_ns + SB_MILLISECOND);
    }
}

Test(ages, the_times_of_a_key_do_not_fall_when_producers_overtake_each_other)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writers[] = {CONNECT(), CONNECT()};
    snapbus_slot *slots[] = {DECLARE(writers[0], "k", NULL, .depth = 64),
                             DECLARE(writers[1], "k", NULL)};
    suspend(daemon);
    for (uint64_t i = 0; i < 20; i++) {
        OK(stage_payload(slots[i % 2], 16, i));
        OK(snapbus_commit(writers[i % 2]));
    }
    stop_daemon(daemon);
    snapbus_key *key = open_key(READER(), "k");
    struct snapbus_cursor cursor = {0};
    struct snapbus_info info;
    for (int64_t last_ns = 0; OK(snapbus_read_next(key, &cursor, (char[16]){0}, 16, &info));
         last_ns = info.time_ns)
        CHECK(info.time_ns >= last_ns);
    EQ(cursor.version, 20);
}

static void check_putting_back(snapbus_writer *writer, const char *type, size_t size,
                               int64_t time_ns)
{
    snapbus_slot *slot = DECLARE(writer, "old", type);
    for (int commits = 0; commits < 2; commits++) {
        OK(snapbus_delete(writer, "old"));
        OK(snapbus_set_time(writer, time_ns));
        OK(stage_payload(slot, 16, 3));
        OK(stage_payload(slot, size, 4));
        if (commits)
            OK(snapbus_commit(writer));
        snapbus_abort(writer);
        OK(snapbus_flush(writer, 0, NULL));
        EQ(time_of("old") == time_ns, commits);
    }
    struct snapbus_info info;
    EQ(read_seed(open_key(READER(), "old"), &info), 4);
    EQ(info.first_version, info.version);
}

static void check_given_times(snapbus_writer *writer)
{
    int64_t past_ns = sb_now_ns() - 1000 * SB_SECOND;
    OK(stage(writer, "now", 16, 1));
    OK(snapbus_set_time(writer, past_ns));
    OK(stage(writer, "old", 16, 1));
    OK(snapbus_set_time(writer, INT64_MAX));
    put(writer, "future", 1);
    EQ(time_of("old"), past_ns);
    CHECK(time_of("now") > past_ns + 999 * SB_SECOND);
    CHECK(time_of("future") < sb_now_ns() + SB_MILLISECOND);

    OK(snapbus_set_time(writer, past_ns - 1));
    OK(stage(writer, "old", 16, 2));
    put(writer, "other", 1);
    EQ(time_of("old"), past_ns);
    check_putting_back(writer, NULL, 1000, past_ns - 5);
    check_putting_back(writer, "bytes", 4000, past_ns - 9);
    put(writer, "next frame", 1);
    CHECK(time_of("next frame") >= time_of("now"));
}

Test(ages, an_owner_commits_with_given_times)
{
    check_given_times(OWN());
}

Test(ages, a_producer_commits_with_given_times)
{
    DAEMON();
    check_given_times(CONNECT());
}

static const char *wall_seconds;
static const char *boot_id;

static void change_the_clocks(void)
{
    mock("MOCK_WALL_SECONDS", wall_seconds);
    if (!boot_id)
        return;
    poke(scratch_file("boot"), 0, boot_id, strlen(boot_id));
    mock("MOCK_BOOT_ID", scratch_file("boot"));
}

/* Saves a value that is 10 hours old, of at most 100, and restores it. */
static struct snapbus_info restore_with(const char *seconds, const char *boot)
{
    pid_t daemon = DAEMON("--state", scratch_file("state"));
    snapbus_writer *writer = CONNECT();
    OK(snapbus_set_time(writer, sb_now_ns() - 10 * HOUR));
    OK(stage_payload(DECLARE(writer, "k", NULL, .max_age_ns = 100 * HOUR), 16, 1));
    OK(snapbus_commit(writer));
    stop_daemon(daemon);
    OK(snapbus_remove(NULL));
    wall_seconds = seconds;
    boot_id = boot;
    before_daemon = change_the_clocks;
    DAEMON("--state", scratch_file("state"));
    struct snapbus_info info;
    read_seed(open_key(READER(), "k"), &info);
    return info;
}

Test(ages, within_one_boot_a_restore_ignores_the_wall_clock)
{
    struct snapbus_info info = restore_with("-86400", NULL);
    EQ((sb_now_ns() - info.time_ns + HOUR / 2) / HOUR, 10);
    EQ(info.flags, 0);
}

Test(ages, after_a_reboot_the_time_without_power_counts)
{
    struct snapbus_info info = restore_with("360000000", "another");
    EQ((sb_now_ns() - info.time_ns + HOUR / 2) / HOUR, 100010);
}

Test(ages, after_a_reboot_with_the_wall_clock_behind_values_are_stale)
{
    EQ(restore_with("-86400", "another").flags, SNAPBUS_STALE);
}
