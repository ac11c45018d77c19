/* Ephemeral claims, releases, standbys and leases. */
#include <signal.h>
#include <sys/syscall.h>

#include "control/client.h"
#include "reader/reader.h"
#include "support/suite.h"

SUITE(failover);

#define LEASE_NS (40 * SB_MILLISECOND)

static void give_up(snapbus_writer *writer, const char *pattern)
{
    OK(snapbus_release(writer, pattern));
    OK(snapbus_commit(writer));
}

/* Of holders and standbys together. */
static int count_claims(void)
{
    snapbus_reader *reader = READER();
    int socket = OK(sb_connect(&reader->paths, &reader->region));
    int fd;
    OK(sb_request(socket, &reader->region, &(struct sb_packet){.message.kind = SB_CLAIMS}));
    int count = OK(sb_await_reply(socket, 0, PATIENCE_NS, &fd, 1));
    sb_close(&fd);
    sb_hang_up(&socket);
    release(reader);
    return count;
}

static snapbus_writer *lead(int64_t lease_ns)
{
    snapbus_writer *writer = CONNECT();
    OK(snapbus_claim_with(writer, "feed/*", OPTIONS(claim, SNAPBUS_EPHEMERAL, lease_ns)));
    OK(stage(writer, "feed/a", 8, 1));
    OK(stage(writer, "feed/b", 8, 1));
    OK(snapbus_commit(writer));
    return writer;
}

Test(failover, ephemeral_keys_go_in_one_commit_however_the_claim_ends)
{
    DAEMON();
    snapbus_reader *reader = READER();
    snapbus_writer *other = CONNECT();
    put(other, "kept", 1);
    for (int ending = 0; ending < 4; ending++) {
        uint64_t generation = status_of(reader).generation;
        snapbus_writer *writer = lead(ending == 3 ? LEASE_NS : 0);
        if (ending == 0)
            release(writer);
        if (ending == 1)
            give_up(writer, "feed/*");
        if (ending == 2) {
            OK(CLAIM(other, "feed/a", SNAPBUS_TAKE_OVER));
            give_up(other, "feed/a");
        }
        AWAIT(status_of(reader).generation == generation + 2);
        EQ(status_of(reader).slots, 1);
    }
}

Test(failover, a_take_over_keeps_its_own_first_frame)
{
    DAEMON();
    OK(CLAIM(lead(0), "more", SNAPBUS_EPHEMERAL));
    snapbus_writer *successor = CONNECT();
    OK(snapbus_claim(successor, "feed/*", SNAPBUS_TAKE_OVER));
    OK(snapbus_expect(successor, "absent", 1));
    EQ(snapbus_commit(successor), -ECANCELED);
    snapbus_reader *reader = READER();
    EQ(get(reader, "feed/b"), 1);
    OK(snapbus_claim(successor, "feed/*", SNAPBUS_TAKE_OVER));
    put(successor, "feed/a", 2);
    EQ(get(reader, "feed/a"), 2);
    EQ(get(reader, "feed/b"), ABSENT);
}

Test(failover, the_keys_of_a_holder_that_ended_without_a_daemon_go_when_one_comes)
{
    const char *state = strdupa(scratch_file("state"));
    for (int loses_bus = 0; loses_bus < 2; loses_bus++) {
        pid_t daemon = DAEMON("--state", state);
        snapbus_writer *writer = lead(0);
        stop_daemon(daemon);
        daemon = DAEMON("--state", state);
        EQ(status_of(READER()).slots, 2);
        stop_daemon(daemon);
        release(writer);
        if (loses_bus)
            OK(snapbus_remove(NULL));
        daemon = DAEMON("--state", state);
        EQ(status_of(READER()).slots, 0);
        stop_daemon(daemon);
    }
}

Test(failover, a_release_holds_even_if_the_bus_is_restored_from_before_it)
{
    const char *state = strdupa(scratch_file("state"));
    pid_t daemon = DAEMON("--state", state, "--save-interval", "forever");
    snapbus_writer *writer = CONNECT();
    FAILS(snapbus_release(writer, "a"), ENOENT, "holds no claim");
    snapbus_abort(writer);
    OK(CLAIM(writer, "a"));
    OK(CLAIM(writer, "b"));
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    give_up(writer, "a");
    crash(daemon);
    OK(snapbus_remove(NULL));
    DAEMON("--state", state);
    put(writer, "b", 1);
    snapbus_writer *other = CONNECT();
    OK(CLAIM(other, "a"));
    EQ(CLAIM(other, "b"), -EBUSY);
}

static uint64_t number;

static void stand_by(void)
{
    snapbus_writer *writer = CONNECT(.timeout_ns = SB_SECOND);
    OK(snapbus_claim(writer, "feed/*", SNAPBUS_WAIT));
    OK(snapbus_expect(writer, "feed/a", 0));
    put(writer, text("order/%" PRIu64, number), number);
}

static void check_order(bool restarts)
{
    pid_t daemon = DAEMON();
    snapbus_writer *leader = lead(0);
    pid_t standbys[4];
    for (number = 0; number < SB_COUNT(standbys); number++) {
        standbys[number] = start(stand_by);
        AWAIT(count_claims() == 2 + (int)number);
    }
    crash(standbys[1]);
    for (int cleanly = 0; restarts && cleanly < 2; cleanly++) {
        cleanly ? stop_daemon(daemon) : crash(daemon);
        daemon = DAEMON();
        AWAIT(count_claims() == 4);
    }
    release(leader);
    snapbus_reader *reader = READER();
    uint64_t last = 0;
    for (number = 0; number < SB_COUNT(standbys); number += number ? 1 : 2) {
        struct snapbus_info info;
        join(standbys[number]);
        EQ(read_seed(open_key(reader, text("order/%" PRIu64, number)), &info), number);
        CHECK(info.generation > last);
        last = info.generation;
    }
    EQ(get(reader, "order/1"), ABSENT);
}

Test(failover, standbys_come_in_their_order)
{
    check_order(false);
}

Test(failover, standbys_keep_their_order_when_the_daemon_restarts)
{
    check_order(true);
}

static int interrupt(void *context)
{
    (void)context;
    return 1;
}

Test(failover, a_wait_for_a_claim_that_ends_leaves_nothing_behind)
{
    pid_t daemon = DAEMON();
    snapbus_writer *leader = lead(0);
    snapbus_writer *standby = CONNECT();
    FAILS(CLAIM(standby, "feed/*", SNAPBUS_WAIT, .timeout_ns = LEASE_NS), ETIMEDOUT, "claimed by");
    snapbus_writer *impatient = CONNECT(.interrupted = interrupt);
    int r = CLAIM(impatient, "feed/*", SNAPBUS_WAIT);
    CHECK(r == -EINTR || r == -ECONNRESET);
    put(standby, "other", 1);
    AWAIT(count_claims() == 1);
    EQ(status_of(READER()).lost_frames, 0);
    give_up(leader, "feed/*");
    EQ(count_claims(), 0);
    stop_daemon(daemon);
}

Test(failover, nobody_passes_a_standby_but_the_holder_that_it_waits_for)
{
    DAEMON();
    snapbus_writer *leader = CONNECT();
    OK(CLAIM(leader, "feed/x"));
    pid_t standby = start(stand_by);
    AWAIT(count_claims() == 2);
    FAILS(CLAIM(CONNECT(), "feed/y"), EBUSY, "a standby");
    OK(CLAIM(leader, "feed/z"));
    release(leader);
    join(standby);
}

Test(failover, a_holder_that_stays_silent_is_fenced)
{
    DAEMON();
    int64_t start_ns = sb_now_ns();
    snapbus_writer *leader = lead(LEASE_NS);
    OK(CLAIM(CONNECT(), "feed/*", SNAPBUS_WAIT));
    CHECK(sb_now_ns() - start_ns >= LEASE_NS);
    FAILS(snapbus_commit(leader), EKEYREVOKED, "lease has lapsed");
}

static void renew_for(snapbus_writer *writer, int64_t span_ns)
{
    for (int64_t end_ns = sb_now_ns() + span_ns; sb_now_ns() < end_ns; usleep(2000))
        OK(snapbus_commit(writer));
}

Test(failover, a_lease_outlives_a_daemon_that_is_away_or_suspended_for_longer)
{
    const int64_t lease_ns = 500 * SB_MILLISECOND;
    pid_t daemon = DAEMON();
    snapbus_writer *leader = lead(lease_ns);
    renew_for(leader, lease_ns + LEASE_NS);
    OK(snapbus_flush(leader, 0, NULL));
    suspend(daemon);
    int64_t long_over_ns = sb_now_ns() + lease_ns + 2 * LEASE_NS;
    AWAIT(sb_now_ns() > long_over_ns);
    OK(kill(daemon, SIGCONT));
    EQ(count_claims(), 1);
    renew_for(leader, LEASE_NS);
    crash(daemon);
    int64_t over_ns = sb_now_ns() + lease_ns;
    AWAIT(sb_now_ns() > over_ns);
    DAEMON();
    put(leader, "feed/a", 2);
    snapbus_reader *reader = READER();
    AWAIT(!status_of(reader).slots);
}

Test(failover, bad_options_of_a_claim_are_refused_by_name)
{
    snapbus_writer *owner = OWN();
    FAILS(CLAIM(owner, "k", SNAPBUS_WAIT | SNAPBUS_TAKE_OVER), EINVAL, "either");
    FAILS(CLAIM(owner, "k", .timeout_ns = 1), EINVAL, "only if it waits");
    FAILS(CLAIM(owner, "k", .lease_ns = 1), EINVAL, "1 ms to a day");
    FAILS(CLAIM(owner, "k", SNAPBUS_EPHEMERAL), ENOTSUP, "needs snapbusd");
    OK(CLAIM(owner, "k", SNAPBUS_WAIT));
}

Test(failover, a_take_over_may_put_the_other_ephemeral_keys_of_the_holder)
{
    DAEMON();
    snapbus_writer *leader = lead(0);
    OK(CLAIM(leader, "status", SNAPBUS_EPHEMERAL));
    OK(CLAIM(leader, "other", SNAPBUS_EPHEMERAL));
    put(leader, "status", 1);
    put(leader, "other", 1);
    snapbus_writer *successor = CONNECT();
    OK(snapbus_claim(successor, "feed/*", SNAPBUS_TAKE_OVER));
    put(successor, "status", 2);
    EQ(get(READER(), "status"), 2);
    EQ(status_of(READER()).slots, 1);
}

Test(failover, a_refused_frame_changes_no_time_to_live)
{
    DAEMON();
    snapbus_writer *writer = CONNECT();
    uint64_t value[8] = {1};
    const char *const lasting[] = {"same", "grown"};
    for (size_t i = 0; i < SB_COUNT(lasting); i++)
        OK(snapbus_publish(DECLARE(writer, lasting[i], "bytes"), value, 8));
    OK(snapbus_publish(DECLARE(writer, "brief", "bytes", .ttl_ns = 200 * SB_MILLISECOND), value,
                       8));
    snapbus_slot *same = DECLARE(writer, "same", "bytes", .ttl_ns = SB_MILLISECOND);
    OK(snapbus_stage(same, value, 8));
    OK(snapbus_stage(DECLARE(writer, "grown", "bytes", .ttl_ns = SB_MILLISECOND), value, 64));
    OK(snapbus_stage(DECLARE(writer, "brief", "bytes", .ttl_ns = SNAPBUS_FOREVER), value, 8));
    OK(snapbus_expect(writer, "same", 999));
    EQ(snapbus_commit(writer), -ECANCELED);
    snapbus_reader *reader = READER();
    AWAIT(status_of(reader).slots < 3);
    EQ(get(reader, "same"), 1);
    EQ(get(reader, "grown"), 1);
    OK(snapbus_publish(same, value, 8));
    AWAIT(status_of(reader).slots == 1);
}

static const char *awaited_pattern;

static void await_pattern(void)
{
    OK(CLAIM(CONNECT(.flags = SNAPBUS_NONBLOCK), awaited_pattern, SNAPBUS_WAIT));
}

static pid_t start_standby(const char *pattern)
{
    int before = count_claims();
    awaited_pattern = pattern;
    pid_t standby = start(await_pattern);
    AWAIT(count_claims() == before + 1);
    return standby;
}

Test(failover, a_holder_passes_standbys_that_wait_for_it_through_others)
{
    DAEMON();
    snapbus_writer *holder = CONNECT();
    OK(CLAIM(holder, "feed/x"));
    pid_t first = start_standby("feed/*");
    pid_t second = start_standby("feed/z");
    OK(CLAIM(holder, "feed/z", SNAPBUS_WAIT, .timeout_ns = 3 * SB_SECOND));
    release(holder);
    join(first);
    join(second);
}

Test(failover, a_dead_standby_refuses_no_claim)
{
    DAEMON("--spin", "1s");
    OK(CLAIM(CONNECT(), "feed/x"));
    snapbus_writer *writer = CONNECT();
    for (int i = 0; i < 10; i++) {
        crash(start_standby("feed/*"));
        OK(CLAIM(writer, "feed/y"));
        give_up(writer, "feed/y");
        AWAIT(count_claims() == 1);
    }
}

Test(failover, a_standby_that_never_blocks_still_waits_through_a_restart)
{
    pid_t daemon = DAEMON();
    snapbus_writer *leader = lead(0);
    pid_t standby = start_standby("feed/*");
    stop_daemon(daemon);
    /* It has found no daemon, and pauses before it tries again. */
    AWAIT(present_call(standby) == SYS_clock_nanosleep);
    DAEMON();
    release(leader);
    join(standby);
}

Test(failover, a_failover_counts_if_the_leader_has_ended_between_two_daemons)
{
    pid_t daemon = DAEMON();
    snapbus_writer *leader = lead(0);
    pid_t standby = start_standby("feed/*");
    crash(daemon);
    release(leader);
    DAEMON();
    join(standby);
    OK(CLAIM(CONNECT(), "free/*", SNAPBUS_WAIT));
    EQ(status_of(READER()).failovers, 1);
}

Test(failover, a_restore_gives_no_claim_back_to_a_fenced_producer)
{
    const char *state = strdupa(scratch_file("state"));
    for (int connects = 0; connects < 2; connects++) {
        pid_t daemon = DAEMON("--state", state, "--save-interval", "forever");
        snapbus_writer *leader = lead(0);
        OK(snapbus_flush(leader, SNAPBUS_DURABLE, NULL));
        snapbus_writer *successor = CONNECT();
        OK(CLAIM(successor, "feed/*", SNAPBUS_TAKE_OVER));
        EQ(snapbus_commit(leader), -EKEYREVOKED);
        release(successor);
        crash(daemon);
        OK(snapbus_remove(NULL));
        daemon = DAEMON("--state", state);
        if (connects)
            snapbus_flush(leader, 0, NULL);
        successor = CONNECT();
        OK(CLAIM(successor, "feed/*", SNAPBUS_WAIT, .timeout_ns = 2 * SB_SECOND));
        release(successor);
        stop_daemon(daemon);
    }
}
