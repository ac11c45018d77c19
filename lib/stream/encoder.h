/* Turns what a reader saw into a stream of frames. All zero is a new stream. */
#pragma once

#include "base/clock.h"
#include "base/identity.h"
#include "base/table.h"
#include "codec/frame.h"

struct sb_encoder {
    struct sb_buffer frame;
    int64_t wall_offset_ns;
    bool once; /* no key comes twice, so none is remembered; and keys keep their time to live */
    bool carries_ttl; /* also without `once` */
    bool counts_skipped;
    bool names_writers;
    bool knows_writer; /* the stream's present one, which is then `writer` */
    struct snapbus_identity writer;
    struct sb_table declared;
    struct sb_buffer free_ids;
};

/* Starts a frame, with a mark if there is one. */
int sb_encoder_begin(struct sb_encoder *encoder, const struct sb_origin *mark);

/* Adds a put or, for an item with SNAPBUS_DELETED, a delete. */
int sb_encoder_add(struct sb_encoder *encoder, const struct snapbus_item *item);

/* Whether the stream has put the key, and not deleted it. */
bool sb_encoder_has(const struct sb_encoder *encoder, const char *key);

const struct sb_buffer *sb_encoder_end(struct sb_encoder *encoder);

/* Also starts a new stream. */
void sb_encoder_deinit(struct sb_encoder *encoder);
