/* What the longer examples share: error handling, pacing and child processes. */
#pragma once

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <snapbus.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)

static inline int must(int result)
{
    if (result < 0)
        errx(1, "%s", snapbus_error());
    return result;
}

static inline int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline void sleep_until(int64_t time_ns)
{
    struct timespec until = {time_ns / SECOND, time_ns % SECOND};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static inline bool writer_lives(const snapbus_reader *reader)
{
    struct snapbus_status status = {.struct_size = sizeof status};
    must(snapbus_reader_status(reader, &status));
    return status.flags & SNAPBUS_ALIVE;
}

/* Runs `role` in a process of its own, with a reader of its own. Returns its pid. */
static inline pid_t start(void (*role)(snapbus_reader *reader, int number), int number)
{
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    snapbus_reader *reader;
    must(snapbus_reader_open(NULL, NULL, &reader));
    role(reader, number);
    snapbus_reader_close(reader);
    _exit(fflush(stdout) != 0);
}

/* Waits for every role to end, and returns 1 if any failed. */
static inline int join(void)
{
    int failed = 0;
    for (int status; wait(&status) > 0;)
        failed |= status != 0;
    return failed;
}
