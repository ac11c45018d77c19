/* Writes a recording: frames go into bundles, and bundles into a file or its parts. Now and then a
 * bundle repeats every key, so that a reader can start there. Times are on the recording's clock:
 * see timeline.h. */
#pragma once

#include "stream/bundle.h"
#include "stream/encoder.h"
#include "stream/keys.h"
#include "stream/spool.h"

struct sb_recording_options {
    const char *path;
    bool overwrites;
    bool compresses;

    /* 0 for no limit. */
    uint64_t size_limit; /* of all parts together */
    uint64_t part_limit;
    int64_t part_span_ns;
    uint64_t kept_parts;
};

struct sb_recording {
    struct sb_recording_options options;
    struct sb_spool spool;
    struct sb_archive archive;
    struct sb_part part;
    struct sb_encoder encoder;
    struct sb_table keys;    /* as the frames so far leave them */
    struct sb_buffer notes;  /* the records of the buses and the steps */
    size_t noted_size;       /* the part of those that frames have had */
    int64_t shift_ns;        /* of the last step */
    int64_t step_ns;         /* its time */
    struct sb_origin mark;   /* of the last frame */
    struct sb_buffer bundle; /* the frames that are not written yet */
    int64_t bundle_ns;       /* the time of the first of those */
    struct sb_buffer body;
    void *compressor;
    uint64_t earlier_bytes; /* in the parts before the open one */
    uint64_t keys_due;      /* the offset from which SB_BUNDLE_KEYS is due again */
    int64_t part_start_ns;
    bool part_has_frames;
};

struct sb_recorded_frame {
    struct sb_origin mark; /* its time is not before that of the last frame */
    int64_t shift_ns;      /* from its time to its date */
    struct sb_buffer gaps; /* records */
    const struct snapbus_item *items;
    size_t count;
};

/* It must stay in place. Call sb_recording_deinit() after a failure too. */
int sb_recording_begin(struct sb_recording *recording, const struct sb_recording_options *options);

/* Before the first frame. If there are several buses, each key starts with its bus's name. */
int sb_recording_name_bus(struct sb_recording *recording, const char *name);

/* -ETIME: it might pass the size limit, so only sb_recording_end() may follow. */
int sb_recording_add(struct sb_recording *recording, const struct sb_recorded_frame *frame);

/* Sends all frames on their way to the disk, which has them within half a second. */
int sb_recording_flush(struct sb_recording *recording);

/* Marks the end, and waits until the last part is on disk. */
int sb_recording_end(struct sb_recording *recording);
void sb_recording_deinit(struct sb_recording *recording);

static inline uint64_t sb_recording_bytes(const struct sb_recording *recording)
{
    return recording->earlier_bytes + recording->archive.offset;
}
