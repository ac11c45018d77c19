/* The daemon's state file. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "support/ledger.h"
#include "support/suite.h"

SUITE(state);

static pid_t start_daemon(void)
{
    return DAEMON("--state", scratch_file("state"));
}

Test(state, a_restart_restores_types_versions_and_ages)
{
    pid_t daemon = start_daemon();
    snapbus_writer *writer = CONNECT();
    snapbus_slot *slot = DECLARE(writer, "k", "u8[64]", .depth = 8, .max_age_ns = SB_SECOND);
    for (uint64_t i = 0; i < 9; i++) {
        put(writer, "gone", i);
        OK(stage_payload(slot, 64, i));
    }
    erase(writer, "gone");
    struct snapbus_info before;
    read_seed(open_key(READER(), "k"), &before);
    stop_daemon(daemon);
    OK(snapbus_remove(NULL));

    start_daemon();
    snapbus_reader *reader = READER();
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    EQ(snapbus_snapshot_refresh(snapshot), 1);
    const struct snapbus_item *item = snapbus_snapshot_find(snapshot, "k");
    TEXT_EQ(item->type, "u8[64]");
    EQ(item->depth, 8);
    EQ(item->max_age_ns, SB_SECOND);
    EQ(payload_check(item->value, 64), 8);
    EQ(item->info.version, before.version);
    EQ(item->info.generation, before.generation);
    CHECK(llabs(item->info.time_ns - before.time_ns) < 10 * SB_MILLISECOND);
    put(writer, "gone", 1);
    read_seed(open_key(reader, "gone"), &before);
    EQ(before.version, 10);
}

Test(state, a_region_that_is_still_there_outranks_the_file)
{
    pid_t daemon = start_daemon();
    snapbus_writer *writer = CONNECT();
    put(writer, "k", 1);
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    put(writer, "k", 2);
    crash(daemon);
    start_daemon();
    EQ(get(READER(), "k"), 2);
}

static _Atomic uint64_t *synced;

static void produce_and_sync(void)
{
    static struct ledger ledger;
    snapbus_writer *writer = CONNECT(.timeout_ns = SNAPBUS_FOREVER);
    int r = ledger_init(&ledger, writer, "l/", 200, LEDGER_CHURN);
    for (uint64_t mark = *synced + 1; r == 0; mark++) {
        OK(stage(writer, "mark", 8, mark));
        for (int i = 0; r == 0 && i < 20; i++)
            r = ledger_step(&ledger);
        if (r == 0)
            r = snapbus_flush(writer, SNAPBUS_DURABLE, NULL);
        if (r == 0)
            *synced = mark;
    }
    pause();
}

Test(state, a_kill_during_saves_restores_one_generation_no_older_than_the_last_sync)
{
    static struct audit audit;
    uint64_t random = 4;
    synced = shared_memory(sizeof *synced);
    for (int round = 0; round < 60; round++) {
        pid_t daemon = DAEMON("--state", scratch_file("state"), "--save-interval", "1ms");
        snapbus_reader *reader = READER();
        audit = (struct audit){SNAPSHOT(reader, "l/*")};
        if (round) {
            CHECK(audit_step(&audit) > 100);
            CHECK(get(reader, "mark") - *synced <= 1);
        }
        release(reader);
        uint64_t before = *synced;
        pid_t producer = start(produce_and_sync);
        AWAIT(*synced > before);
        usleep(random_below(&random, 10000));
        crash(daemon);
        crash(producer);
        OK(snapbus_remove(NULL));
    }
}

Test(state, a_damaged_file_is_refused_by_name_and_left_as_it_is)
{
    pid_t daemon = start_daemon();
    put(CONNECT(), "k", 1);
    stop_daemon(daemon);
    struct stat before;
    struct stat after;
    poke(scratch_file("state"), 70, "?", 1);
    OK(stat(scratch_file("state"), &before));
    for (int with_region = 1; with_region >= 0; with_region--) {
        DAEMON_FAILS(scratch_file("state is damaged"), "--state", scratch_file("state"));
        snapbus_remove(NULL);
    }
    OK(stat(scratch_file("state"), &after));
    EQ(after.st_ino, before.st_ino);
    EQ(after.st_mtim.tv_nsec, before.st_mtim.tv_nsec);
    OK(truncate(scratch_file("state"), 40));
    DAEMON_FAILS("cut short", "--state", scratch_file("state"));
    poke(scratch_file("state"), 8, "\2", 1);
    DAEMON_FAILS("has format 2, and this snapbus reads format 1", "--state", scratch_file("state"));
}

static void save_to_a_full_disk(void)
{
    OK(mkdir(scratch_file("disk"), 0700));
    mount_tmpfs(scratch_file("disk"), "size=64k");
    pid_t daemon = DAEMON("--state", scratch_file("disk/state"));
    snapbus_writer *writer = CONNECT();
    put(writer, "k", 1);
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    OK(stage(writer, "large", 100000, 1));
    put(writer, "k", 2);
    FAILS(snapbus_flush(writer, SNAPBUS_DURABLE, NULL), ENOSPC, "No space");
    struct snapbus_status status = status_of(READER());
    EQ(status.save_error, ENOSPC);
    EQ(status.saved_generation, 1);
    crash(daemon);
    OK(snapbus_remove(NULL));
    DAEMON("--state", scratch_file("disk/state"));
    EQ(get(READER(), "k"), 1);
    stop_daemons();
}

Test(state, a_full_disk_keeps_the_previous_file_and_shows_in_the_status)
{
    need_namespaces(CLONE_NEWNS);
    join(start(save_to_a_full_disk));
}

Test(state, without_a_file_a_sync_says_so)
{
    DAEMON();
    FAILS(snapbus_flush(CONNECT(), SNAPBUS_DURABLE, NULL), ENOTSUP, "--state");
}

Test(state, a_durable_flush_works_again_after_a_restart)
{
    pid_t daemon = DAEMON("--state", scratch_file("state"));
    snapbus_writer *writer = CONNECT();
    put(writer, "k", 1);
    stop_daemon(daemon);
    DAEMON("--state", scratch_file("state"));
    FAILS(snapbus_flush(writer, SNAPBUS_DURABLE, NULL), ECONNRESET, "ended");
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
}
