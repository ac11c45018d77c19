/* What a recorder has lost, and the settings that would have kept it. All zero is nothing. */
#pragma once

#include "support/buses.h"

struct losses {
    uint64_t gaps;

    /* The longest run of commits that has left a log unread. */
    uint64_t commits;
    const struct named_bus *lapped;

    /* The largest value that has left its key's history unread. */
    char key[SB_STREAM_KEY_MAX + 1];
    uint32_t size;
    uint32_t depth;
    uint64_t version;
    uint64_t log_size; /* of its bus */
    bool was_deleted;  /* while the key's history still had that version */

    const struct named_bus *replaced;

    /* To estimate what a commit takes in a log. */
    uint64_t recorded_commits;
    uint64_t logged_bytes;
};

void losses_note(struct losses *losses, const struct named_bus *bus,
                 const struct snapbus_event *gap);

void losses_note_deletion(struct losses *losses, const struct snapbus_event *deletion);

static inline void losses_count_commit(struct losses *losses, uint64_t changes, uint64_t bytes)
{
    losses->recorded_commits++;
    losses->logged_bytes += sb_round_up(24 + 24 * changes + bytes, 64);
}

/* Logs the causes and their cures. `waited_for_disk` says that the recorder has had to. */
void losses_explain(const struct losses *losses, bool waited_for_disk);
