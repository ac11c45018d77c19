/* The daemon, killed at each instruction in turn while it applies a producer's frames. */
#include <sys/ptrace.h>

#include "support/suite.h"
#include "support/trace.h"
#include "writer/writer.h"

SUITE(step_daemon);

static void step(pid_t daemon)
{
    OK(ptrace(PTRACE_SINGLESTEP, daemon, 0, 0));
    OK(waitpid(daemon, NULL, 0));
}

/* Kills a suspended daemon that many instructions after it has begun the producer's next frame.
 * Returns false if it had done all frames by then. */
static bool kill_after(pid_t daemon, const snapbus_writer *writer, int steps)
{
    const struct sb_channel *channel = &writer->producer->session.channel;
    OK(ptrace(PTRACE_SEIZE, daemon, 0, 0));
    OK(waitpid(daemon, NULL, 0));
    while (channel->ring->begun == channel->ring->done)
        step(daemon);
    for (int i = 0; i < steps; i++)
        step(daemon);
    bool was_early = channel->ring->done != channel->sent;
    crash(daemon);
    return was_early;
}

static pid_t start_daemon(void)
{
    return DAEMON("--size", "1M", "--spin", "forever");
}

Test(step_daemon, a_kill_at_any_step_of_ingest_leaves_each_commit_applied_once)
{
    pid_t daemon = start_daemon();
    snapbus_writer *writer = CONNECT();
    snapbus_writer *other = CONNECT();
    snapbus_slot *slot = DECLARE(writer, "k", NULL);
    snapbus_key *key = open_key(READER(), "k");
    uint64_t count = 0;
    int steps = 0;
    for (bool more = true; more; steps++) {
        for (int i = 0; i < 3; i++) {
            OK(stage_payload(slot, 16, ++count));
            OK(snapbus_commit(writer));
            if (i == 0) {
                OK(snapbus_flush(writer, 0, NULL));
                suspend(daemon);
            }
        }
        more = kill_after(daemon, writer, steps);
        daemon = start_daemon();
        /* Another commit takes the generation that the one in doubt may have had. */
        put(other, "other", 1);
        OK(snapbus_flush(writer, 0, NULL));
        struct snapbus_info info;
        EQ(read_seed(key, &info), count);
        EQ(info.version, count);
    }
    CHECK(steps > 100);
}

Test(step_daemon, a_frame_in_doubt_is_not_sent_again_if_the_lineage_has_forgotten_its_bus)
{
    pid_t daemon = start_daemon();
    snapbus_writer *writer = CONNECT();
    put(writer, "k", 1);
    suspend(daemon);
    OK(stage(writer, "k", 16, 2));
    OK(snapbus_commit(writer));
    CHECK(kill_after(daemon, writer, 0));
    OK(snapbus_remove(NULL));
    for (int i = 0; i < SB_ANCESTORS; i++)
        stop_daemon(start_daemon());
    start_daemon();

    uint64_t unknown;
    FAILS(snapbus_flush(writer, 0, &unknown), ECONNRESET, "is unknown");
    EQ(unknown, 2);
    EQ(get(READER(), "k"), ABSENT);
}

static uint64_t published;

/* It ends without a flush or a close, so its publish alone must have seen to the delivery. */
static void publish_once(void)
{
    snapbus_writer *writer = CONNECT(.timeout_ns = PATIENCE_NS);
    snapbus_slot *slot = DECLARE(writer, "number", "u64");
    OK(snapbus_publish(slot, &(uint64_t){0}, sizeof published));
    OK(snapbus_flush(writer, 0, NULL));
    trace_begin();
    OK(snapbus_publish(slot, &published, sizeof published));
    trace_end();
}

Test(step_daemon, a_restart_at_any_step_of_a_publish_loses_nothing)
{
    pid_t daemon = DAEMON();
    snapbus_key *key = open_key(READER(), "number");
    for (bool more = true; more;) {
        published++;
        pid_t child = trace_start(publish_once);
        for (uint64_t i = 0; more && i < published; i++)
            more = trace_step(child);
        stop_daemon(daemon);
        daemon = DAEMON();
        trace_finish(child);
        uint64_t found;
        struct snapbus_info info;
        AWAIT(snapbus_read(key, &found, sizeof found, &info) == 0 && found == published);
        EQ(info.version, 2 * published);
    }
    CHECK(published > 30);
}

static snapbus_writer *changer;
static bool takes_over;

/* Its commit is left pending, by a timeout on the suspended daemon. */
static void end_ephemeral_claim(void)
{
    if (takes_over) {
        OK(snapbus_claim(changer, "feed/*", SNAPBUS_TAKE_OVER));
        OK(stage(changer, "feed/new", 8, 2));
    } else {
        OK(snapbus_release(changer, "feed/*"));
    }
    EQ(snapbus_commit(changer), -ECONNRESET);
}

/* The claims change by system calls, which are many instructions apart. */
static void sweep_ephemeral_claim(void)
{
    bool more = true;
    for (int steps = 0; more; steps += 251) {
        pid_t daemon = start_daemon();
        snapbus_writer *holder = CONNECT(.timeout_ns = 20 * SB_MILLISECOND);
        changer = takes_over ? CONNECT(.timeout_ns = 20 * SB_MILLISECOND) : holder;
        OK(snapbus_claim(holder, "feed/*", SNAPBUS_EPHEMERAL));
        OK(stage(holder, "feed/old", 8, 1));
        snapbus_commit(holder);
        AWAIT(snapbus_flush(holder, 0, NULL) == 0);
        suspend(daemon);
        end_ephemeral_claim();
        more = kill_after(daemon, changer, steps);
        daemon = start_daemon();
        AWAIT(snapbus_flush(changer, 0, NULL) == 0);
        snapbus_reader *reader = READER();
        EQ(get(reader, "feed/old"), ABSENT);
        EQ(get(reader, "feed/new"), takes_over ? 2 : ABSENT);
        snapbus_writer *third = CONNECT();
        OK(snapbus_claim(third, "feed/*", 0));
        EQ(snapbus_commit(third), takes_over ? -EBUSY : 0);
        release_all();
        stop_daemon(daemon);
        OK(snapbus_remove(NULL));
    }
}

Test(step_daemon, a_kill_at_any_step_of_a_release_leaves_no_ephemeral_key)
{
    sweep_ephemeral_claim();
}

Test(step_daemon, a_kill_at_any_step_of_a_take_over_leaves_only_the_successors_keys)
{
    takes_over = true;
    sweep_ephemeral_claim();
}
