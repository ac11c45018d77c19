/* Running a child one instruction at a time, by ptrace. The product has no hooks for it. */
#pragma once

#include "support/process.h"

/* The child runs `body`, which marks the stretch of interest with these two. */
void trace_begin(void);
void trace_end(void);

/* Returns when the child is at trace_begin(). */
pid_t trace_start(void (*body)(void));

/* Runs one instruction. Returns false if the child has passed trace_end(). */
bool trace_step(pid_t child);

/* Where the child is. */
uint64_t trace_address(pid_t child);

/* Brings a child that is at trace_begin() to where another run was after `steps` instructions.
 * `trail` has that run's address after each instruction. A hardware breakpoint makes this far
 * faster than stepping. Returns false if the child has gone another way, or the machine cannot. */
bool trace_skip(pid_t child, const uint64_t *trail, size_t steps);

struct calls {
    int count;         /* system calls before trace_end() */
    int timeouts;      /* those of them that ended in ETIMEDOUT */
    uint64_t first_at; /* the address behind the first */
};

/* Lets the child run to its end, and checks that it exits with 0. */
struct calls trace_finish(pid_t child);

/* How often our own code has asked for memory in this thread. An owner's service thread does so
 * whenever a watch connects. */
extern _Thread_local uint64_t allocations;
