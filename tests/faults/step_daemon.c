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

Test(step_daemon, each_commit_is_applied_once)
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
