/* The set-up and one tick of a control loop. A tick takes no page fault, allocates nothing and
 * makes no system call, whoever reads. control.c runs it, and docs/realtime.md explains it. */
#pragma once

#include <math.h>

#include "example.h"

struct state {
    double position;
    double speed;
    uint64_t command; /* the version of the last command that the loop has taken */
};

struct loop {
    snapbus_writer *writer;
    snapbus_slot *state_slot;
    snapbus_reader *commands;
    snapbus_key *target_key;
    struct state state;
    int64_t started_ns;
};

static inline void open_loop(struct loop *loop, const char *command_bus)
{
    /* Small, because all of it is locked. The service thread does the wakes. */
    struct snapbus_writer_options bus = {
        .struct_size = sizeof bus, .size = 1 << 20, .max_slots = 64, .wake_interval_ns = 5 * MS};
    /* Deep enough for a recorder that is a quarter of a second late. */
    struct snapbus_slot_options slot = {
        .struct_size = sizeof slot, .depth = 256, .max_age_ns = 20 * MS};
    *loop = (struct loop){.started_ns = now_ns()};
    must(snapbus_writer_open(NULL, &bus, &loop->writer));
    must(snapbus_declare(loop->writer, "axis/state", "{position:f64,speed:f64,command:u64}", &slot,
                         &loop->state_slot));
    must(snapbus_publish(loop->state_slot, &loop->state, sizeof loop->state));

    must(snapbus_reader_open(command_bus, NULL, &loop->commands));
    must(snapbus_key_open(loop->commands, "axis/target", "f64", &loop->target_key));
    must(snapbus_key_prefault(loop->target_key));
}

/* A target counts only while it can be read and is fresh. One from before the loop's start was
 * meant for an earlier run. */
static inline bool read_target(struct loop *loop, double *target)
{
    struct snapbus_info info;
    if (snapbus_read(loop->target_key, target, sizeof *target, &info) < 0)
        return false;
    if ((info.flags & SNAPBUS_STALE) || info.time_ns < loop->started_ns || !isfinite(*target))
        return false;
    loop->state.command = info.version;
    return true;
}

static inline void tick(struct loop *loop)
{
    struct state *state = &loop->state;
    double target;
    /* Without a target, the axis stands still. */
    state->speed = read_target(loop, &target) ? 20 * (target - state->position) : 0;
    state->position += state->speed * 0.001;
    must(snapbus_publish(loop->state_slot, state, sizeof *state));
}

static inline void close_loop(struct loop *loop)
{
    snapbus_key_close(loop->target_key);
    snapbus_reader_close(loop->commands);
    snapbus_slot_close(loop->state_slot);
    snapbus_writer_close(loop->writer);
}
