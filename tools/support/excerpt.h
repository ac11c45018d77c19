/* The part of a recording that a verb's arguments choose: FILE [PATTERN...] --from --to. */
#pragma once

#include "support/moment.h"
#include "support/survey.h"
#include "support/terminal.h"

struct excerpt {
    struct sb_playback playback;
    struct sb_filter filter;
    struct progress progress;
    const char *path;
    struct survey survey;
    bool is_pipe;
    struct moment from;
    struct moment to;
    int64_t from_ns; /* these two are on the file's clock; 0 for the start */
    int64_t to_ns;
    uint64_t frames; /* in this pass */
    int64_t last_ns; /* the time of the last of those */
    uint64_t passes;
    bool is_beyond; /* the frame at hand is after --to, and only its gaps count */
    bool is_cut;
    bool is_public; /* everybody may read each of its parts */
};

/* The patterns are the operands from `first` on. -ENOKEY: one of them matches nothing in the file,
 * which a pipe reports at its end. Close it after a failure too. */
int excerpt_open(struct excerpt *excerpt, const struct command *command, size_t first);
void excerpt_close(struct excerpt *excerpt);

/* Moves to the first frame, also for another pass. `before`, unless it is NULL, gets the state up
 * to there, of all keys. */
int excerpt_begin(struct excerpt *excerpt, struct sb_table *before);

/* Each returns 1, or 0 at the end. A recording's cut is its end, with one warning. If --to lies
 * within a gap, the last frame has that gap, the time of --to, and no items. */
int excerpt_next_frame(struct excerpt *excerpt);
int excerpt_next_item(struct excerpt *excerpt, struct snapbus_item *item);

/* Gives the frame's next gap that may have taken chosen keys. */
bool excerpt_next_gap(struct excerpt *excerpt, struct sb_gap *gap);

/* The date of a time of the frame at hand. */
static inline int64_t excerpt_date(const struct excerpt *excerpt, int64_t time_ns)
{
    return sb_timeline_date(&excerpt->playback.timeline, time_ns);
}

bool excerpt_covers(const struct excerpt *excerpt, const char *key);

#define EXCERPT_FLAGS                                                                              \
    {"from", "TIME", "90s after its start, -10s before its end, or a date"},                       \
    {                                                                                              \
        "to", "TIME", "the same, for the last frame"                                               \
    }
