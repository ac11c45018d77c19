/* A thread that does one job at a time for the loop, and answers it with an event.
 *
 * From worker_start() until worker_take() has returned true, the job alone uses what it was given.
 */
#pragma once

#include <sched.h>
#include <semaphore.h>

#include "base/base.h"

struct job {
    int (*run)(void *context); /* returns 0, or a failure with its message set */
    void *context;

    /* NULL, or what the thread does after a success and its event, and before any other job. */
    void (*follow_up)(void *context);
};

struct worker {
    int event;
    cpu_set_t cpus; /* those of the process before the loop was pinned */
    bool has_thread;
    bool is_busy;
    sem_t has_job;
    sem_t has_ended;
    struct job job;
    int result;
    char cause[SB_MESSAGE_MAX];
};

/* `event` is an eventfd, which workers may share. */
void worker_init(struct worker *worker, int event);

/* If there can be no thread, the job ends at once with that failure. */
void worker_start(struct worker *worker, struct job job);

/* For a job that has failed before it could start. Its message is set. */
void worker_fail(struct worker *worker, int result);

/* Returns true, once, if the job has ended. It then gives its result, and sets its message. */
bool worker_take(struct worker *worker, int *result);
