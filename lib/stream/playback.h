/* Reads a recording or a state file of any format: a frame at a time, and then its items. It goes
 * on through the parts of a recording that was split. Times are wall-clock times.
 *
 * -ENODATA: the file is cut short, and what came before is good. -EBADMSG: it is damaged. */
#pragma once

#include "stream/block.h"
#include "stream/items.h"
#include "stream/keys.h"

struct sb_playback {
    struct sb_archive archive;
    char *path;       /* of the open part */
    char *first_path; /* what the names of the parts start with */
    struct sb_part part;
    struct sb_items items;
    struct sb_records frames;        /* the rest of the block */
    struct sb_records records;       /* the rest of the frame */
    struct sb_origin mark;           /* the last one */
    struct sb_buffer notes;          /* a state file's records that are not about values */
    struct sb_buffer ephemeral_text; /* the patterns of the ephemeral claims among those */
    struct sb_filter ephemeral;      /* of that text, once an item has come */
    int64_t start_ns;                /* the time of the first frame */
    uint64_t earlier_bytes;          /* in the parts before the open one */
    bool is_state_file;
    bool has_begun; /* it has passed a frame, so a later SB_BLOCK_KEYS is no news */
    int end;        /* 1 at the end of the file, or the failure that came before it */
    char cause[SB_MESSAGE_MAX];
    bool is_waiting; /* the next frame is the one at hand */
};

/* Fails as sb_archive_open() does. Close it after a failure too. */
int sb_playback_open(struct sb_playback *playback, const char *path);
void sb_playback_close(struct sb_playback *playback);

/* Each returns 1, or 0 at the end. An item is valid until the next call. That of a state file
 * has SNAPBUS_EPHEMERAL if the file has such a claim on its key. */
int sb_playback_next_frame(struct sb_playback *playback);
int sb_playback_next_item(struct sb_playback *playback, struct snapbus_item *item);

/* Passes the rest of the frame, and applies it to `keys` unless that is NULL. */
int sb_playback_pass_items(struct sb_playback *playback, struct sb_table *keys);

/* For a playback that was just opened: passes the frames before a time, and so reads only from the
 * last SB_BLOCK_KEYS on. `keys`, unless it is NULL, gets the state that they leave. */
int sb_playback_seek(struct sb_playback *playback, int64_t wall_ns, struct sb_table *keys);

static inline uint64_t sb_playback_bytes(const struct sb_playback *playback)
{
    return playback->earlier_bytes + playback->archive.offset;
}
