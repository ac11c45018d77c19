/* A producer's commits and claims across the daemon's restarts, crashes and restores. */
#include <fcntl.h>

#include "support/suite.h"

SUITE(restart);

static pid_t start_daemon(void)
{
    return DAEMON("--state", scratch_file("state"), "--save-interval", "forever");
}

static pid_t crash_and_restore(pid_t daemon)
{
    crash(daemon);
    OK(snapbus_remove(NULL));
    return start_daemon();
}

static uint64_t version_of(const char *key)
{
    struct snapbus_info info = {0};
    read_seed(open_key(READER(), key), &info);
    return info.version;
}

Test(restart, after_a_crash_queued_frames_and_their_closed_slots_are_sent_again)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT(.ring_size = 4096);
    snapbus_slot *closed = DECLARE(writer, "closed", NULL);
    OK(stage_payload(closed, 16, 1));
    put(writer, "k", 1);
    suspend(daemon);
    OK(stage_payload(closed, 16, 2));
    OK(snapbus_commit(writer));
    release(closed);
    OK(stage(writer, "takes its number", 16, 3));
    OK(snapbus_commit(writer));
    crash(daemon);

    DAEMON();
    OK(stage(writer, "large", 100000, 4));
    put(writer, "k", 2);
    snapbus_reader *reader = READER();
    EQ(get(reader, "closed"), 2);
    EQ(get(reader, "takes its number"), 3);
    EQ(get(reader, "large"), 4);
    EQ(status_of(reader).generation, 4);
}

Test(restart, a_producer_that_closes_hands_its_queue_to_the_successor)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    suspend(daemon);
    OK(stage(writer, "k", 16, 1));
    OK(snapbus_commit(writer));
    crash(daemon);
    DAEMON();
    release(writer);
    snapbus_reader *reader = READER();
    AWAIT(get(reader, "k") == 1);
}

Test(restart, a_flush_says_once_that_unsaved_commits_are_gone)
{
    pid_t daemon = start_daemon();
    snapbus_writer *saved = CONNECT();
    snapbus_writer *unsaved = CONNECT();
    put(saved, "saved", 1);
    put(unsaved, "k", 1);
    OK(snapbus_flush(unsaved, SNAPBUS_DURABLE, NULL));
    put(unsaved, "k", 2);
    put(unsaved, "k", 3);
    stop_daemon(crash_and_restore(daemon));
    OK(snapbus_remove(NULL));
    start_daemon();

    uint64_t lost;
    FAILS(snapbus_flush(unsaved, 0, &lost), ECONNRESET, "bus was lost");
    EQ(lost, 2);
    OK(snapbus_flush(unsaved, SNAPBUS_DURABLE, NULL));
    OK(snapbus_flush(saved, SNAPBUS_DURABLE, NULL));
}

Test(restart, a_flush_says_that_a_bus_without_a_state_file_was_lost)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    put(writer, "k", 1);
    crash(daemon);
    OK(snapbus_remove(NULL));
    DAEMON();
    uint64_t lost;
    FAILS(snapbus_flush(writer, 0, &lost), ECONNRESET, "bus was lost");
    EQ(lost, 1);
}

Test(restart, no_version_comes_twice_after_a_crash_or_from_a_backup)
{
    pid_t daemon = start_daemon();
    put(CONNECT(), "k", 1);
    stop_daemon(daemon);
    OK(link(scratch_file("state"), scratch_file("backup")));
    uint64_t versions[6];
    for (size_t i = 0; i < SB_COUNT(versions); i++) {
        OK(snapbus_remove(NULL));
        if (i >= 3) {
            OK(unlink(scratch_file("state")));
            OK(link(scratch_file("backup"), scratch_file("state")));
        }
        daemon = start_daemon();
        snapbus_writer *writer = CONNECT();
        put(writer, "k", 10 + i);
        versions[i] = version_of("k");
        for (size_t before = 0; before < i; before++) {
            OK(snapbus_expect(writer, "k", versions[before]));
            FAILS(snapbus_commit(writer), ECANCELED, "has version");
        }
        if (i < 2)
            crash(daemon);
        else
            stop_daemon(daemon);
    }
    EQ(versions[0], 2);
    CHECK(versions[2] < UINT64_C(1) << 40);
}

Test(restart, a_quiet_holder_keeps_its_claim_and_loses_it_when_it_closes)
{
    pid_t daemon = start_daemon();
    snapbus_writer *leader = CONNECT();
    OK(CLAIM(leader, "q/*", 0));
    for (int way = 0; way < 3; way++) {
        if (way == 0)
            crash(daemon);
        else
            stop_daemon(daemon);
        if (way == 2)
            OK(snapbus_remove(NULL));
        daemon = start_daemon();
        FAILS(CLAIM(CONNECT(), "q/x", 0), EBUSY, "q/*");
    }
    snapbus_writer *standby = CONNECT();
    release(leader);
    OK(CLAIM(standby, "q/*", 0));
}

static void claim_and_stop(void)
{
    OK(CLAIM(CONNECT(), "q/*", 0));
    raise(SIGSTOP);
}

Test(restart, a_dead_holders_claim_is_free_at_once_whatever_else_locks_the_directory)
{
    int directory = OK(open(scratch_file(""), O_RDONLY | O_CLOEXEC));
    OK(fcntl(directory, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}));
    pid_t daemon = DAEMON("--spin", "forever");
    for (int i = 0; i < 40; i++) {
        pid_t leader = start(claim_and_stop);
        OK(waitpid(leader, NULL, WUNTRACED));
        if (i % 2) {
            stop_daemon(daemon);
            daemon = DAEMON("--spin", "forever");
        }
        snapbus_writer *standby = CONNECT();
        crash(leader);
        OK(CLAIM(standby, "q/*", 0));
        release(standby);
    }
    close(directory);
}

Test(restart, a_take_over_is_never_reversed)
{
    pid_t daemon = start_daemon();
    snapbus_writer *old = CONNECT();
    OK(CLAIM(old, "arm/*", 0));
    OK(snapbus_flush(old, SNAPBUS_DURABLE, NULL));
    stop_daemon(daemon);
    daemon = start_daemon();
    snapbus_writer *successor = CONNECT();
    OK(CLAIM(successor, "arm/*", SNAPBUS_TAKE_OVER));

    /* The file still names the old holder, but the later grant wins. */
    daemon = crash_and_restore(daemon);
    put(successor, "arm/target", 2);
    release(successor);
    crash(daemon);
    start_daemon();
    OK(stage(old, "arm/target", 16, 666));
    FAILS(snapbus_commit(old), EKEYREVOKED, "taken over");
}

Test(restart, a_timeout_within_a_large_frame_keeps_the_claim)
{
    pid_t daemon = DAEMON();
    snapbus_writer *other = CONNECT();
    snapbus_writer *holder = CONNECT(.timeout_ns = SB_SECOND, .ring_size = 4096);
    OK(CLAIM(holder, "cam/*", 0));
    suspend(daemon);
    OK(stage(holder, "cam/image", 100000, 1));
    FAILS(snapbus_commit(holder), ETIMEDOUT, "no progress");
    OK(kill(daemon, SIGCONT));
    snapbus_reader *reader = READER();
    AWAIT(status_of(reader).producers == 1);
    FAILS(CLAIM(other, "cam/*", 0), EBUSY, "cam/*");
    put(holder, "cam/count", 1);
    EQ(status_of(reader).generation, 1);
}

Test(restart, a_stop_drains_every_ring_while_the_claims_stand)
{
    pid_t daemon = DAEMON();
    snapbus_writer *intruder = CONNECT(.ring_size = 4 << 20);
    snapbus_writer *holder = CONNECT();
    OK(CLAIM(holder, "mine", 0));
    suspend(daemon);
    /* So much that the daemon sees the signal first. */
    snapbus_slot *slot = DECLARE(intruder, "filler", NULL);
    for (uint64_t i = 0; i < 30000; i++) {
        OK(stage_payload(slot, 64, i));
        OK(snapbus_commit(intruder));
    }
    OK(stage(intruder, "mine", 16, 1));
    OK(snapbus_commit(intruder));
    stop_daemon(daemon);
    uint64_t lost;
    FAILS(snapbus_flush(intruder, 0, &lost), EPERM, "claimed");
    EQ(lost, 1);
    EQ(status_of(READER()).generation, 30000);
}

static _Atomic uint64_t *accepted;

static void fill_the_ring_and_end(void)
{
    snapbus_writer *writer = CONNECT(.ring_size = 4096, .timeout_ns = PATIENCE_NS);
    snapbus_slot *slot = DECLARE(writer, "k", NULL);
    raise(SIGSTOP);
    for (uint64_t i = 1; i <= 2; i++) {
        OK(stage_payload(slot, 3000, i));
        OK(snapbus_commit(writer));
        *accepted = i;
    }
}

/* The producer ends without a flush or a close, so its commit alone must have seen to it. */
Test(restart, a_commit_is_not_lost_when_the_ring_is_closed_under_it)
{
    accepted = shared_memory(sizeof *accepted);
    pid_t daemon = DAEMON();
    pid_t producer = start(fill_the_ring_and_end);
    OK(waitpid(producer, NULL, WUNTRACED));
    suspend(daemon);
    int64_t sleeps = process_figure(producer, "voluntary_ctxt_switches:");
    OK(kill(producer, SIGCONT));
    AWAIT(*accepted == 1 && process_figure(producer, "voluntary_ctxt_switches:") > sleeps + 1);
    suspend(producer);
    stop_daemon(daemon);
    DAEMON();
    OK(kill(producer, SIGCONT));
    join(producer);
    snapbus_reader *reader = READER();
    AWAIT(get(reader, "k") == 2);
}

Test(restart, a_fenced_producer_renews_no_claim_on_a_new_bus)
{
    pid_t daemon = DAEMON();
    snapbus_writer *old = CONNECT();
    snapbus_slot *slot = DECLARE(old, "k", NULL);
    OK(CLAIM(old, "k", 0));
    snapbus_writer *successor = CONNECT();
    OK(CLAIM(successor, "k", SNAPBUS_TAKE_OVER));
    release(successor);
    crash(daemon);
    OK(snapbus_remove(NULL));
    DAEMON();
    EQ(snapbus_watched(slot), 0);
    FAILS(snapbus_flush(old, 0, NULL), EKEYREVOKED, "taken over");
    OK(CLAIM(CONNECT(), "k", 0));
}

Test(restart, a_durable_flush_does_not_vouch_for_a_grant_that_was_not_saved)
{
    pid_t daemon = start_daemon();
    snapbus_writer *writer = CONNECT(.flags = SNAPBUS_NONBLOCK);
    put(writer, "k", 1);
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    OK(CLAIM(writer, "k", 0));
    crash(daemon);
    FAILS(snapbus_flush(writer, SNAPBUS_DURABLE, NULL), EAGAIN, "no daemon");
    daemon = start_daemon();
    OK(snapbus_flush(writer, 0, NULL));
    put(writer, "k", 2);
    stop_daemon(daemon);
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
}
