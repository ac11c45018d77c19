/* The receiving end of a stream of frames: a slot of `writer` for each number. */
#pragma once

#include "stream/numbered.h"

typedef int sb_declare_function(snapbus_writer *writer, const char *key, const char *type,
                                const struct snapbus_slot_options *options, snapbus_slot **slot);

struct sb_decoder {
    snapbus_writer *writer;
    sb_declare_function *declare; /* NULL for snapbus_declare() */
    struct sb_buffer slots;       /* by number; NULL for one that is closed */
    int64_t ttl_ns;               /* for the next declaration */
    bool keeps_ages;
    int64_t mark_wall_ns; /* the source's time in the last mark, or 0 */
    int64_t mark_ns;      /* when that mark was decoded */
};

/* Makes the puts from now on keep the age that they had in the stream. No frame is open.
 * -ENOTSUP: the daemon cannot, and so they will be new. */
int sb_decoder_keep_ages(struct sb_decoder *decoder);

/* Takes a declaration, the time to live before one, or a close. -EBADMSG if it is not valid. */
int sb_decoder_name(struct sb_decoder *decoder, const struct sb_record *record);

/* The slot of a put, or NULL with the message set. */
static inline snapbus_slot *sb_decoder_slot(const struct sb_decoder *decoder, uint32_t id)
{
    return sb_numbered_get(&decoder->slots, id);
}

/* Adds a record of a file or a bridge to the writer's frame. */
int sb_decoder_stage(struct sb_decoder *decoder, const struct sb_record *record);

/* Closes up to `most` slots, from the highest number down. Returns true once none is left. */
bool sb_decoder_close_some(struct sb_decoder *decoder, size_t most);

/* Closes the slots, and so starts a new stream. */
void sb_decoder_deinit(struct sb_decoder *decoder);
