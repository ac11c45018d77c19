/* Producers of snapbusd: rings, claims and compare-and-set. */
#include <sys/syscall.h>

#include "support/ledger.h"
#include "support/suite.h"

SUITE(daemon);

Test(daemon, values_outlive_their_producer_and_the_daemon)
{
    snapbus_writer *writer;
    FAILS(snapbus_writer_connect(NULL, NULL, &writer), ENOENT, "no bus");
    pid_t daemon = DAEMON();
    FAILS(snapbus_writer_open(NULL, NULL, &writer), EBUSY, text("pid %d", daemon));
    writer = CONNECT();
    suspend(daemon);
    OK(stage(writer, "k", 64, 5));
    OK(snapbus_commit(writer));
    release(writer);
    stop_daemon(daemon);
    snapbus_reader *reader = READER();
    EQ(get(reader, "k"), 5);
    EQ(status_of(reader).flags, SNAPBUS_DAEMON);
    FAILS(snapbus_writer_connect(NULL, NULL, &writer), ENOTCONN, "no daemon");
}

static void increment(void)
{
    snapbus_writer *writer = CONNECT();
    snapbus_key *key = open_key(READER(), "counter");
    for (int done = 0; done < 1000;) {
        struct snapbus_info info = {0};
        uint64_t count = read_seed(key, &info);
        OK(snapbus_expect(writer, "counter", info.version));
        OK(stage(writer, "counter", 16, count == ABSENT ? 1 : count + 1));
        int r = snapbus_commit(writer);
        done += r != -ECANCELED && OK(r) == 0;
    }
}

Test(daemon, eight_producers_lose_no_compare_and_set_increment)
{
    pid_t producers[8];
    DAEMON();
    for (size_t i = 0; i < SB_COUNT(producers); i++)
        producers[i] = start(increment);
    for (size_t i = 0; i < SB_COUNT(producers); i++)
        join(producers[i]);
    EQ(get(READER(), "counter"), 8000);
}

Test(daemon, one_wrong_expectation_cancels_the_whole_frame)
{
    DAEMON();
    snapbus_writer *writer = CONNECT();
    put(writer, "a", 1);
    for (uint64_t version = 1; version != UINT64_MAX; version--) {
        OK(stage(writer, "a", 8, 2));
        OK(snapbus_expect(writer, "a", 1));
        OK(snapbus_expect(writer, "b", version));
        EQ(snapbus_commit(writer), version ? -ECANCELED : 0);
        EQ(get(READER(), "a"), version ? 1 : 2);
    }
}

Test(daemon, a_full_ring_pushes_back_and_drops_nothing)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writers[] = {CONNECT(.flags = SNAPBUS_NONBLOCK, .ring_size = 4096),
                                 CONNECT(.timeout_ns = SB_SECOND, .ring_size = 4096)};
    uint64_t sent = 0;
    suspend(daemon);
    for (int i = 0; i < 2; i++) {
        snapbus_slot *slot = DECLARE(writers[i], "k", "u64");
        int r;
        while ((r = snapbus_publish(slot, &sent, sizeof sent)) == 0)
            sent++;
        FAILS(r, i ? ETIMEDOUT : EAGAIN, i ? "no progress" : "full");
    }
    OK(kill(daemon, SIGCONT));
    OK(snapbus_flush(writers[0], 0, NULL));
    OK(snapbus_flush(writers[1], 0, NULL));
    CHECK(sent > 100);
    EQ(status_of(READER()).generation, sent);
}

Test(daemon, a_frame_can_be_far_larger_than_the_ring)
{
    DAEMON();
    snapbus_writer *writer = CONNECT(.ring_size = 4096);
    OK(stage(writer, "a", (8 << 20) + 3, 1));
    put(writer, "b", 2);
    snapbus_reader *reader = READER();
    EQ(get(reader, "a"), 1);
    EQ(get(reader, "b"), 2);
    EQ(status_of(reader).generation, 1);
}

Test(daemon, a_refusal_is_sticky_and_counts_what_was_lost)
{
    pid_t daemon = DAEMON("--size", "1M");
    snapbus_writer *writer = CONNECT();
    uint64_t lost;
    suspend(daemon);
    for (int i = 0; i < 4; i++) {
        OK(stage(writer, text("k%d", i), i == 1 ? 500000 : 8, 1));
        OK(snapbus_commit(writer));
    }
    OK(kill(daemon, SIGCONT));
    FAILS(snapbus_flush(writer, 0, &lost), ENOSPC, "no room for 'k1'");
    EQ(lost, 3);
    put(writer, "k3", 2);
    snapbus_reader *reader = READER();
    EQ(get(reader, "k0"), 1);
    EQ(get(reader, "k2"), ABSENT);
    EQ(get(reader, "k3"), 2);
    EQ(status_of(reader).refused_frames, 1);
    EQ(status_of(reader).lost_frames, 1);
    EQ(status_of(reader).dropped_frames, 2);
}

static void flood(void)
{
    static struct ledger ledger;
    OK(ledger_init(&ledger, CONNECT(), text("%d/", getpid()), 10, 0));
    for (;;)
        OK(ledger_step(&ledger));
}

Test(daemon, a_flood_starves_no_other_producer)
{
    DAEMON();
    pid_t floods[] = {start(flood), start(flood)};
    snapbus_reader *reader = READER();
    snapbus_writer *writer = CONNECT();
    AWAIT(status_of(reader).slots == 82);
    for (uint64_t i = 0; i < 100; i++)
        put(writer, "k", i);
    EQ(get(reader, "k"), 99);
    crash(floods[0]);
    crash(floods[1]);
}

Test(daemon, a_claim_keeps_others_out_until_its_producer_closes)
{
    DAEMON();
    snapbus_writer *first = CONNECT();
    snapbus_writer *other = CONNECT();
    put(other, "job/x", 1);
    OK(snapbus_claim(first, "job/*", 0));
    OK(snapbus_commit(first));
    OK(snapbus_claim(other, "j*", 0));
    FAILS(snapbus_commit(other), EBUSY, "job/*");
    OK(snapbus_delete(other, "*"));
    OK(snapbus_commit(other));
    FAILS(snapbus_flush(other, 0, NULL), EPERM, "job/*");
    put(other, "jobs", 1);
    release(first);
    snapbus_reader *reader = READER();
    AWAIT(status_of(reader).producers == 1);
    put(other, "job/x", 2);
}

static void take_over(void)
{
    snapbus_writer *writer = CONNECT();
    raise(SIGSTOP);
    OK(snapbus_claim(writer, "job/*", SNAPBUS_TAKE_OVER));
    OK(snapbus_delete(writer, "job/*"));
    put(writer, "job/state", 0);
}

Test(daemon, a_successor_fences_even_the_frames_that_are_queued)
{
    pid_t daemon = DAEMON();
    snapbus_reader *reader = READER();
    snapbus_writer *old = CONNECT(.ring_size = 64 << 20);
    OK(snapbus_claim(old, "job/*", 0));
    put(old, "job/leftover", 1);
    pid_t successor = start(take_over);
    OK(waitpid(successor, NULL, WUNTRACED));
    suspend(daemon);
    snapbus_slot *slot = DECLARE(old, "job/state", NULL);
    for (uint64_t i = 1; i <= 500000; i++) {
        OK(stage_payload(slot, 64, i));
        OK(snapbus_commit(old));
    }
    int64_t sleeps = process_figure(successor, "voluntary_ctxt_switches:");
    OK(kill(successor, SIGCONT));
    AWAIT(process_figure(successor, "voluntary_ctxt_switches:") > sleeps + 1);
    OK(kill(daemon, SIGCONT));
    join(successor);

    uint64_t lost;
    FAILS(snapbus_flush(old, 0, &lost), EKEYREVOKED, "taken over");
    CHECK(lost > 400000);
    EQ(status_of(reader).dropped_frames, lost);
    EQ(get(reader, "job/state"), 0);
    EQ(get(reader, "job/leftover"), ABSENT);
    FAILS(snapbus_publish(slot, "", 0), EKEYREVOKED, "taken over");
}

Test(daemon, a_producer_reconnects_with_its_slots_and_claims)
{
    snapbus_writer *writer = CONNECT(.flags = SNAPBUS_LAZY | SNAPBUS_NONBLOCK);
    snapbus_slot *slot = DECLARE(writer, "job/n", "u64[2]");
    pid_t daemon = DAEMON();
    OK(snapbus_claim(writer, "job/*", 0));
    OK(snapbus_commit(writer));
    suspend(daemon);
    OK(stage_payload(slot, 16, 1));
    OK(snapbus_commit(writer));
    crash(daemon);
    uint64_t lost;
    FAILS(snapbus_flush(writer, 0, &lost), EAGAIN, "no daemon");
    EQ(lost, 1);

    DAEMON();
    OK(stage_payload(slot, 16, 2));
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, 0, NULL));
    EQ(get(READER(), "job/n"), 2);
    EQ(status_of(READER()).generation, 2);
    snapbus_writer *other = CONNECT();
    OK(snapbus_claim(other, "job/n", 0));
    FAILS(snapbus_commit(other), EBUSY, "job/*");
}

Test(daemon, removed_files_are_published_again)
{
    DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "k");
    put(writer, "k", 3);
    for (const char **suffix = (const char *[]){"", ".sock", ".lock", NULL}; *suffix; suffix++)
        OK(unlink(bus_file(*suffix)));
    AWAIT(snapbus_watch_wait(watch, SB_SECOND) == -ESTALE);
    OK(snapbus_reader_reopen(reader));
    EQ(get(reader, "k"), 3);
    AWAIT(daemon_has_logged("publishing it again"));
    put(writer, "k", 4);
    EQ(get(reader, "k"), 4);
}

Test(daemon, quotas_refuse_by_name_and_free_up)
{
    DAEMON("--max-clients", "8", "--max-clients-per-user", "2");
    snapbus_writer *first = CONNECT();
    snapbus_writer *third;
    CONNECT();
    FAILS(snapbus_writer_connect(NULL, NULL, &third), EDQUOT, "2 clients for uid");
    release(first);
    AWAIT(snapbus_writer_connect(NULL, NULL, &third) == 0);
    snapbus_writer_close(third);
}

Test(daemon, a_refused_frame_keeps_no_slots_and_reshapes_no_key)
{
    DAEMON("--max-slots", "8");
    snapbus_writer *writer = CONNECT();
    snapbus_key *kept = open_key(READER(), "kept");
    for (uint64_t i = 1; i <= 4; i++)
        put(writer, "kept", i);
    for (int i = 0; i < 9; i++)
        OK(stage_payload(DECLARE(writer, text("k%d", i), NULL), 16, 1));
    OK(snapbus_commit(writer));
    FAILS(snapbus_flush(writer, 0, NULL), ENOSPC, "8 slots");
    put(CONNECT(), "other", 1);

    OK(snapbus_expect(writer, "kept", 99));
    OK(stage_payload(DECLARE(writer, "kept", NULL, .depth = 2), 16, 5));
    FAILS(snapbus_commit(writer), ECANCELED, "99");
    OK(snapbus_read_version(kept, 1, (char[256]){0}, 256, NULL));
}

Test(daemon, slots_that_come_and_go_without_a_commit_cost_nothing)
{
    DAEMON("--size", "1M");
    snapbus_writer *writer = CONNECT();
    snapbus_slot *steady = DECLARE(writer, "steady", NULL);
    OK(snapbus_claim(writer, "steady", 0));
    OK(snapbus_commit(writer));
    for (int i = 0; i < 400000; i++) {
        snapbus_slot *slot;
        OK(snapbus_declare(writer, "passing", "u8", NULL, &slot));
        snapbus_slot_close(slot);
    }
    OK(stage_payload(steady, 16, 7));
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, 0, NULL));
    EQ(get(READER(), "steady"), 7);
}

static int count_and_interrupt(void *calls)
{
    return ++*(int *)calls;
}

Test(daemon, each_wait_for_the_daemon_can_be_interrupted)
{
    int calls = 0;
    struct snapbus_connect_options options = {sizeof options, .timeout_ns = SNAPBUS_FOREVER,
                                              .ring_size = 4096, .context = &calls};
    pid_t daemon = DAEMON();
    snapbus_writer *patient = connect_producer(&options);
    options.interrupted = count_and_interrupt;
    snapbus_writer *writer;
    AWAIT(snapbus_writer_connect(NULL, &options, &writer) == 0);
    suspend(daemon);
    calls = 0;

    snapbus_writer *late;
    FAILS(snapbus_writer_connect(NULL, &options, &late), EINTR, "interrupted");
    OK(stage(writer, "k", 3000, 1));
    OK(snapbus_commit(writer));
    uint64_t lost;
    FAILS(snapbus_flush(writer, 0, &lost), EINTR, "interrupted");
    EQ(lost, 1);
    OK(stage(writer, "k", 3000, 2));
    FAILS(snapbus_commit(writer), EINTR, "interrupted");
    EQ(calls, 3);

    OK(kill(daemon, SIGCONT));
    put(patient, "other", 1);
    stop_daemon(daemon);
    OK(stage(writer, "k", 8, 3));
    FAILS(snapbus_commit(writer), EINTR, "interrupted");
    snapbus_writer_close(writer);
    EQ(get(READER(), "k"), 1);
}

Test(daemon, a_producer_can_refuse_to_reconnect)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT(.flags = SNAPBUS_NO_RECONNECT);
    snapbus_slot *slot = DECLARE(writer, "k", NULL);
    stop_daemon(daemon);
    DAEMON();
    EQ(snapbus_watched(slot), 0);
    FAILS(snapbus_publish(slot, "", 0), ENOTCONN, "has ended");
}

Test(daemon, a_finish_reports_the_commits_that_were_refused)
{
    DAEMON();
    snapbus_writer *holder = CONNECT();
    OK(snapbus_claim(holder, "k", 0));
    OK(snapbus_commit(holder));
    snapbus_writer *writer;
    OK(snapbus_writer_connect(NULL, NULL, &writer));
    OK(snapbus_delete(writer, "k"));
    OK(snapbus_commit(writer));
    uint64_t lost;
    FAILS(snapbus_writer_finish(writer, 0, &lost), EPERM, "claimed by another producer");
    EQ(lost, 1);
}

Test(daemon, refused_commits_that_no_flush_has_reported_are_logged)
{
    pid_t daemon = DAEMON();
    snapbus_writer *holder = CONNECT();
    OK(snapbus_claim(holder, "k", 0));
    OK(snapbus_commit(holder));
    snapbus_writer *writer = CONNECT();
    suspend(daemon);
    for (int i = 0; i < 3; i++) {
        OK(stage(writer, "k", 8, 1));
        OK(snapbus_commit(writer));
    }
    OK(kill(daemon, SIGCONT));
    release(writer);
    AWAIT(daemon_has_logged("lost commits (3): 'k' is claimed"));
}

Test(daemon, commits_of_a_lost_bus_that_no_flush_has_reported_are_logged)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    put(writer, "k", 1);
    crash(daemon);
    OK(snapbus_remove(NULL));
    DAEMON();
    release(writer);
    AWAIT(daemon_has_logged("lost commits (up to 1) with an earlier daemon"));
}

Test(daemon, a_refusal_before_a_restart_is_logged_only_when_its_producer_closes)
{
    pid_t daemon = DAEMON();
    snapbus_writer *holder = CONNECT();
    OK(snapbus_claim(holder, "k", 0));
    OK(snapbus_commit(holder));
    snapbus_writer *writer = CONNECT();
    OK(stage(writer, "k", 8, 1));
    OK(snapbus_commit(writer));
    stop_daemon(daemon);
    CHECK(!daemon_has_logged("lost commits"));
    DAEMON();
    release(writer);
    AWAIT(daemon_has_logged("lost commits (up to 1)"));
}

static void commit_and_close(void)
{
    snapbus_writer *writer = CONNECT();
    OK(raise(SIGSTOP));
    OK(stage(writer, "k", 8, 1));
    OK(snapbus_commit(writer));
    OK(raise(SIGSTOP));
    release(writer);
}

Test(daemon, a_close_waits_for_the_next_daemon_and_hands_it_the_queued_commits)
{
    pid_t daemon = DAEMON();
    snapbus_reader *reader = READER();
    pid_t child = start(commit_and_close);
    EQ(waitpid(child, NULL, WUNTRACED), child);
    suspend(daemon);
    OK(kill(child, SIGCONT));
    EQ(waitpid(child, NULL, WUNTRACED), child);
    crash(daemon);
    OK(kill(child, SIGCONT));
    AWAIT(present_call(child) == SYS_clock_nanosleep);
    DAEMON();
    join(child);
    EQ(get(reader, "k"), 1);
    CHECK(daemon_has_logged("the last daemon died with producers connected (1)"));
}
