/* Saves the state file on a thread that only reads the bus, and answers the loop with an event.
 *
 * While `running`, that thread alone writes `outcome`. The loop writes everything else, and reads
 * `outcome` after it has joined the thread.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <sched.h>

#include "state.h"

struct saver {
    char path[PATH_MAX]; /* empty if there is no state file */
    int event;
    cpu_set_t cpus; /* those of the process before the loop was pinned */
    const struct sb_host *host;
    pthread_t thread;
    bool running;
    bool saved; /* the file is known to hold the header's `saved_generation` */
    uint64_t started_at_generation;
    int64_t started_at_ns;
    struct {
        int result;
        uint64_t generation;
        char cause[SB_MESSAGE_MAX];
    } outcome;
};

int saver_init(struct saver *saver, const char *path);

/* Locks and checks the file if there is one, and restores from it if the region is new. */
int saver_attach(struct saver *saver, snapbus_writer *writer);

/* Whether the file holds the bus's present generation. */
bool saver_is_current(const struct saver *saver);

void saver_start(struct saver *saver);

/* Waits for the save, and puts its outcome in the header. Gives the generation that it answers
 * for, and returns 0 or its failure. */
int saver_finish(struct saver *saver, uint64_t *generation);

/* Makes the file current, and waits for that. */
int saver_save_now(struct saver *saver);
