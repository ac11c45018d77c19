/* Keeps the state file up to date, by threads that only read the bus.
 *
 * A save appends to the `present` file. Once that has outgrown the state, the `next` file is
 * written beside it, while appends go on. The next file then gets the changes that it lacks, and
 * takes the place of the present one. A daemon that has no present file yet, or cannot append to it
 * any more, begins a next file in the same way.
 *
 * Invariant: the file at the path always holds a state that the bus had, and that state never goes
 * back.
 */
#pragma once

#include "state/saving.h"

/* While somebody waits for a save, the header's heartbeat rises at least this often. */
#define SAVE_HEARTBEAT_NS (20 * SB_MILLISECOND)

struct saver {
    char path[PATH_MAX]; /* empty if there is no state file */
    int lock;            /* the file beside it, which also names the save of a clean stop */
    int event;
    const struct claims *claims;
    bool must_save_first; /* the file must name this bus before the daemon serves it */
    bool is_paused;       /* no save starts, since the bus is about to go to another region */

    bool has_saved;             /* the file is known to hold `saved` */
    struct state_version saved; /* a flush may have vouched for it, so no file may fall behind it */
    struct sb_ancestor saved_origin;
    int64_t started_at_ns;
    int64_t compact_at_ns; /* after a failure, the file is not compacted before this time */

    struct saving *present;
    struct saving *next;
    struct saving both[2];
    struct deletions deletions;
};

/* It must stay in place. */
int saver_init(struct saver *saver, const char *path, const struct claims *claims);

/* Locks and checks the file if there is one. If the region is new, restores from it and appends
 * its notes to `notes`. */
int saver_attach(struct saver *saver, snapbus_writer *writer, struct sb_buffer *notes);

/* Whether the file holds the present state. */
bool saver_is_current(const struct saver *saver);

static inline bool saver_is_busy(const struct saver *saver)
{
    return saving_is_busy(saver->present) || saving_is_busy(saver->next);
}

/* When the next save that nobody waits for is due. */
int64_t saver_due_ns(const struct saver *saver, int64_t interval_ns);

/* Starts a save, unless it has to wait for one that is running. One that `is_awaited` does not wait
 * for a compaction. */
void saver_start(struct saver *saver, bool is_awaited);

/* Shows producers that the daemon is not suspended. */
void saver_beat(const struct saver *saver);

/* What a save has come to. It is in the header too. */
struct save_outcome {
    struct state_version version; /* that it answers for */
    int result;                   /* 0, or a failure whose message is set */
};

/* For when `event` is readable. Returns whether a save has ended. */
bool saver_take_event(struct saver *saver, struct save_outcome *outcome);

/* Makes the file current, and waits for that. */
int saver_save_now(struct saver *saver);

/* The save before the daemon serves, if one is needed. A file that cannot be made is better
 * reported now than later. A full disk is no reason not to serve what an existing file has brought
 * back. */
int saver_save_first(struct saver *saver);

/* For a bus that has moved to another region: the next save begins a new file. It is not busy. */
void saver_leave_region(struct saver *saver);

/* The same for a daemon that lets go of its bus, and goes on with another. */
void saver_forget_bus(struct saver *saver);

/* Notes that the daemon stops with a current file, so that a restore keeps the versions. */
void saver_mark_final(struct saver *saver);
