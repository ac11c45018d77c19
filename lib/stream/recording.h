/* Writes a recording: frames go into blocks, and blocks into a file or its parts. Now and then a
 * block repeats every key, so that a reader can start there. Only its owner may read a part. */
#pragma once

#include "stream/block.h"
#include "stream/encoder.h"
#include "stream/keys.h"

struct sb_recording {
    /* The caller sets these, and the rest to zero. */
    const char *first_path;
    bool overwrites;
    bool compresses;
    uint64_t size_limit; /* of all parts together */
    uint64_t part_limit;

    struct sb_archive archive;
    char *path; /* of the open part */
    struct sb_part part;
    struct sb_encoder encoder;
    struct sb_table keys;   /* as the frames so far leave them */
    struct sb_origin mark;  /* of the last frame */
    struct sb_buffer block; /* the frames that are not written yet */
    int64_t block_ns;       /* the time of the first of those */
    struct sb_buffer body;
    void *compressor;
    uint64_t earlier_bytes; /* in the parts before the open one */
    uint64_t keys_due;      /* the offset from which SB_BLOCK_KEYS is due again */
    bool part_has_frames;
};

int sb_recording_begin(struct sb_recording *recording, int64_t wall_offset_ns);

/* Adds a frame. The mark has wall-clock time, and the items the time of their reader.
 * -ETIME: it might pass the size limit, so only sb_recording_end() may follow. */
int sb_recording_add(struct sb_recording *recording, const struct sb_origin *mark,
                     const struct snapbus_item *const *items, size_t count);

/* Hands all frames to the kernel. */
int sb_recording_flush(struct sb_recording *recording);

/* Marks the end, and waits until the last part is on disk. */
int sb_recording_end(struct sb_recording *recording);
void sb_recording_deinit(struct sb_recording *recording);

static inline uint64_t sb_recording_bytes(const struct sb_recording *recording)
{
    return recording->earlier_bytes + recording->archive.offset;
}
