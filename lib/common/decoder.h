/* The receiving end of a stream of frames: a slot of `writer` for each number. */
#pragma once

#include "codec/frame.h"
#include "writer/writer.h"

struct sb_decoder {
    snapbus_writer *writer;
    struct sb_buffer slots; /* by number; NULL for one that is closed */
};

/* Takes a declaration or a close. -EBADMSG if it is not valid. */
int sb_decoder_name(struct sb_decoder *decoder, const struct sb_record *record);

/* The slot of a put, or NULL with the message set. */
static inline snapbus_slot *sb_decoder_slot(const struct sb_decoder *decoder, uint32_t id)
{
    snapbus_slot *slot = id < SB_LENGTH(snapbus_slot *, &decoder->slots)
                             ? SB_ARRAY(snapbus_slot *, &decoder->slots)[id]
                             : NULL;
    if (SB_UNLIKELY(!slot))
        sb_error_format(0, "a frame uses the number %u, which it has not declared", id);
    return slot;
}

/* Adds a record of a file or a bridge to the writer's frame. Stamps and marks are passed over. */
int sb_decoder_stage(struct sb_decoder *decoder, const struct sb_record *record);

/* Closes the slots, and so starts a new stream. */
void sb_decoder_deinit(struct sb_decoder *decoder);
