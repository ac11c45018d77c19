/* The part of a recording that a verb's arguments choose: FILE [PATTERN...] --from --to. */
#pragma once

#include "stream/playback.h"
#include "support/terminal.h"

struct excerpt {
    struct sb_playback playback;
    struct sb_filter filter;
    struct progress progress;
    const char *path;
    int64_t from_ns; /* wall-clock; 0 for the start */
    int64_t to_ns;
    uint64_t frames; /* in this pass */
    uint64_t passes;
    bool is_cut;
    bool is_public; /* everybody may read each of its parts */
};

/* Close it after a failure too. */
int excerpt_open(struct excerpt *excerpt, const struct command *command);
void excerpt_close(struct excerpt *excerpt);

/* Moves to the first frame, also for another pass. `before`, unless it is NULL, gets the state up
 * to there, of all keys. */
int excerpt_begin(struct excerpt *excerpt, struct sb_table *before);

/* Each returns 1, or 0 at the end. A recording's cut is its end, with one warning. */
int excerpt_next_frame(struct excerpt *excerpt);
int excerpt_next_item(struct excerpt *excerpt, struct snapbus_item *item);

bool excerpt_covers(const struct excerpt *excerpt, const char *key);

#define EXCERPT_FLAGS                                                                              \
    {"from", "TIME", "a time after its start such as 90s, or a date such as 2026-12-27T14:05:00"}, \
    {                                                                                              \
        "to", "TIME", "the same, for the last frame"                                               \
    }
