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
    poke(scratch_file("state"), 8, "\4", 1);
    DAEMON_FAILS("has format 4, and this snapbus reads format 3", "--state", scratch_file("state"));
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

Test(state, a_durable_flush_says_that_there_is_no_state_file)
{
    DAEMON();
    FAILS(snapbus_flush(CONNECT(), SNAPBUS_DURABLE, NULL), ENOTSUP, "--state");
}

Test(state, a_durable_flush_works_across_a_restart)
{
    pid_t daemon = DAEMON("--state", scratch_file("state"));
    snapbus_writer *writer = CONNECT();
    put(writer, "k", 1);
    stop_daemon(daemon);
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    DAEMON("--state", scratch_file("state"));
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
}

static int end_the_stall_late(void *looks)
{
    if (++*(int *)looks == 15)
        OK(unlink(scratch_file("stall")));
    return 0;
}

/* A wait looks at its interruption once a tick, so 15 of those outlast the timeout. */
Test(state, a_slow_save_is_no_timeout)
{
    before_daemon = mock_a_slow_disk;
    start_daemon();
    int looks = 0;
    snapbus_writer *writer =
        CONNECT(.timeout_ns = SB_SECOND, .interrupted = end_the_stall_late, .context = &looks);
    put(writer, "k", 1);
    poke(scratch_file("stall"), 0, "", 0);
    looks = 0;
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    CHECK(looks >= 15);
    EQ(status_of(READER()).saved_generation, 1);
}

static void fill(const char *state_file, const char *key, uint64_t commits)
{
    pid_t daemon = state_file ? DAEMON("--state", scratch_file(state_file)) : DAEMON();
    snapbus_writer *writer = CONNECT();
    for (uint64_t i = 1; i <= commits; i++)
        put(writer, key, i);
    release(writer);
    stop_daemon(daemon);
}

Test(state, only_a_file_that_the_bus_descends_from_is_replaced)
{
    fill("state", "precious", 5);
    OK(snapbus_remove(NULL));
    fill("other", "scratch", 1);
    fill(NULL, "scratch", 10);
    fill("state", "scratch", 0);
    OK(access(scratch_file("state.old"), F_OK));

    /* A bus that is restored from an early copy does not descend from the later file. */
    OK(snapbus_remove(NULL));
    fill("other", "scratch", 20);
    fill("state", "scratch", 0);
    OK(access(scratch_file("state.old2"), F_OK));

    fill(NULL, "scratch", 1);
    fill("other", "scratch", 0);
    CHECK(access(scratch_file("other.old"), F_OK) < 0);
    OK(snapbus_remove(NULL));
    DAEMON("--state", scratch_file("state.old"));
    EQ(get(READER(), "precious"), 5);
}

static void start_on_a_mounted_file(void)
{
    fill("outside", "k", 1);
    OK(snapbus_remove(NULL));
    poke(scratch_file("state"), 0, "", 0);
    OK(enter_namespaces(CLONE_NEWNS));
    OK(mount(scratch_file("outside"), scratch_file("state"), NULL, MS_BIND, NULL));
    DAEMON_FAILS("mount its directory instead", "--state", scratch_file("state"));
}

Test(state, a_file_that_cannot_be_replaced_is_refused_at_the_start)
{
    need_namespaces(CLONE_NEWNS);
    join(start(start_on_a_mounted_file));
}
