/* One state file, and the thread that copies the bus for it and writes it.
 *
 * A save has two steps: copying the keys, and writing them. Between the two the loop adds the
 * claims and the deletions. While a step runs, the thread alone uses `state` and `file`.
 */
#pragma once

#include "state/deletions.h"
#include "state/state.h"
#include "state/state_version.h"
#include "system/worker.h"

enum saving_step { NO_FILE, COPYING, WRITING, RESTING, CLOSING };

struct saving {
    struct worker worker;
    const char *path;
    const struct claims *claims;
    const struct deletions *deletions;
    enum saving_step step;
    bool installs; /* the file takes the path's place after this save, if it has not yet */

    bool syncs_seal; /* when it is closed */

    uint64_t deleted_to;          /* the file needs no deletion up to this generation */
    struct state_version version; /* of the save that is running, or else of the last */
    uint64_t base_keys;           /* how many the first save had */

    int region; /* a descriptor */
    struct state state;
    struct sb_state_file file;
};

void saving_init(struct saving *saving, const char *path, const struct claims *claims,
                 const struct deletions *deletions, int event);

static inline bool saving_is_busy(const struct saving *saving)
{
    return saving->step != NO_FILE && saving->step != RESTING;
}

/* These three are for a saving that is not busy. Without a file, a save begins a new one. */
void saving_start(struct saving *saving);
void saving_install(struct saving *saving);
void saving_close(struct saving *saving);

/* After an event. Returns true if a save has ended, and then gives 0 or its failure. After a
 * failure the saving can only be closed. */
bool saving_go_on(struct saving *saving, int *result);

/* Whether the file has grown to twice what the bus's keys need. It is resting. */
bool saving_has_outgrown(const struct saving *saving);
