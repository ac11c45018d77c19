/* Saves the state file on a thread that only reads the bus, and answers the loop with an event.
 *
 * While `running`, that thread alone uses `state` and writes `outcome`. The loop writes everything
 * else, and reads `outcome` after it has joined the thread.
 *
 * A file must have the claims of the same moment as its keys, or a restore would keep ephemeral
 * keys. So the thread sends a first event when it has copied the keys, and lends `state` and
 * `outcome` to the loop, from `is_copied` until `may_write`.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "state/state.h"
#include "state/state_version.h"

/* While somebody waits for a save, the header's heartbeat rises at least this often. */
#define SAVE_HEARTBEAT_NS (20 * SB_MILLISECOND)

struct saver {
    char path[PATH_MAX]; /* empty if there is no state file */
    int lock;            /* the file beside it, which also names the save of a clean stop */
    int event;
    cpu_set_t cpus; /* those of the process before the loop was pinned */
    const struct claims *claims;
    bool must_save_first; /* the file must name this bus before the daemon serves it */

    bool has_saved;
    struct state_version saved;
    struct sb_ancestor saved_origin;

    bool is_paused; /* no save starts, since the bus is about to go to another region */
    bool running;
    bool is_copying; /* the first event has not been taken */
    bool has_thread;
    sem_t is_copied;
    sem_t may_write;
    pthread_t thread;
    struct state state;
    struct state_version started_with;
    int64_t started_at_ns;
    struct {
        int result;
        struct sb_ancestor origin;
        char cause[SB_MESSAGE_MAX];
    } outcome;
};

int saver_init(struct saver *saver, const char *path, const struct claims *claims);

/* Locks and checks the file if there is one. If the region is new, restores from it and appends
 * its notes to `notes`. */
int saver_attach(struct saver *saver, snapbus_writer *writer, struct sb_buffer *notes);

/* Whether the file holds the present state. */
bool saver_is_current(const struct saver *saver);

/* When the next save that nobody waits for is due. */
int64_t saver_due_ns(const struct saver *saver, int64_t interval_ns);
void saver_start(struct saver *saver);

/* Shows producers that the daemon is not suspended. */
void saver_beat(const struct saver *saver);

/* For when `event` is readable. Returns whether the save has ended. */
bool saver_take_event(struct saver *saver);

/* Waits for the save, and puts its outcome in the header. Gives the state that it answers for, and
 * returns 0 or its failure. */
int saver_finish(struct saver *saver, struct state_version *answered);

/* Makes the file current, and waits for that. */
int saver_save_now(struct saver *saver);

/* The save before the daemon serves, if one is needed. A file that cannot be made is better
 * reported now than later. A full disk is no reason not to serve what an existing file has brought
 * back. */
int saver_save_first(struct saver *saver);

/* For a daemon that has let go of its region, and goes on with another. No save is running. */
void saver_forget_bus(struct saver *saver);

/* Notes that the daemon stops with a current file, so that a restore keeps the versions. */
void saver_mark_final(const struct saver *saver);
