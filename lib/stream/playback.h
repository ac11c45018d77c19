/* Reads a recording or a state file of any format: a frame at a time, and then its items. It goes
 * on through the parts of a recording that was split. Times are on the file's clock: see
 * timeline.h.
 *
 * -ENODATA: the file is cut short, and what came before is good. -EBADMSG: it is damaged. */
#pragma once

#include "stream/bundle.h"
#include "stream/items.h"
#include "stream/keys.h"
#include "stream/saved_state.h"
#include "stream/timeline.h"

struct sb_playback {
    struct sb_archive archive;
    char *path;       /* of the open part */
    char *first_path; /* what the names of the parts start with */
    struct sb_part part;
    struct sb_items items;
    struct sb_records frames;    /* the rest of the bundle */
    struct sb_records records;   /* the rest of the frame */
    struct sb_origin mark;       /* the last one */
    struct sb_records gaps;      /* the records that hold the rest of the frame's gaps */
    struct sb_timeline timeline; /* up to the frame */
    struct sb_buffer buses; /* the names of those that were recorded, each ended by a zero byte */
    size_t bus_count;       /* 0 if the file does not say */
    int64_t start_ns;       /* the time of the first frame */
    int64_t start_date_ns;
    uint64_t earlier_bytes; /* in the parts before the open one */

    /* A state file is read whole when it is opened, and its keys are then given in frames. */
    bool is_state_file;
    struct sb_saved_state state;
    const struct sb_kept *next_key;
    size_t frame_room; /* the bytes that the present frame may still give */

    bool has_begun; /* it has passed a frame, so a later SB_BUNDLE_KEYS is no news */
    int end;        /* 1 at the end of the file, or the failure that came before it */
    char cause[SB_MESSAGE_MAX];
    bool is_waiting; /* the next frame is the one at hand */
};

/* Changes that are missing before a frame. */
struct sb_gap {
    struct sb_loss loss;
    const char *key; /* or, if the loss has no version, the pattern of all the keys of its bus */
};

/* If the first parts were deleted, it starts from the oldest that is left. Fails as
 * sb_archive_open() does. Close it after a failure too. */
int sb_playback_open(struct sb_playback *playback, const char *path);
void sb_playback_close(struct sb_playback *playback);

/* Each returns 1, or 0 at the end. An item is valid until the next call. That of a state file
 * has SNAPBUS_EPHEMERAL if the file has such a claim on its key. */
int sb_playback_next_frame(struct sb_playback *playback);
int sb_playback_next_item(struct sb_playback *playback, struct snapbus_item *item);

/* Gives the frame's next gap, which is valid until the next frame. */
bool sb_playback_next_gap(struct sb_playback *playback, struct sb_gap *gap);

/* Passes the rest of the frame, and applies it to `keys` unless that is NULL. */
int sb_playback_pass_items(struct sb_playback *playback, struct sb_table *keys);

/* For a playback that was just opened: if the file can seek, the next frame is then its last copy
 * of every key before a time. */
int sb_playback_jump(struct sb_playback *playback, int64_t time_ns);

/* Makes the next frame, if there is one, the one at hand, and leaves it to be asked for. Its
 * failure comes then. */
bool sb_playback_look_ahead(struct sb_playback *playback);

static inline uint64_t sb_playback_bytes(const struct sb_playback *playback)
{
    return playback->earlier_bytes + playback->archive.offset;
}
