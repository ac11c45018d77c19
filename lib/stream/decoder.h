/* The daemon's end of a producer's stream of frames: a slot of `writer` for each number. */
#pragma once

#include "stream/numbered.h"

typedef int sb_declare_function(snapbus_writer *writer, const char *key, const char *type,
                                const struct snapbus_slot_options *options, snapbus_slot **slot);

struct sb_decoder {
    snapbus_writer *writer;
    sb_declare_function *declare; /* NULL for snapbus_declare() */
    struct sb_buffer slots;       /* by number; NULL for one that is closed */
    int64_t ttl_ns;               /* for the next declaration */
};

/* Takes a declaration, the time to live before one, or a close. -EBADMSG if it is not valid. */
int sb_decoder_name(struct sb_decoder *decoder, const struct sb_record *record);

/* The slot of a put, or NULL with the message set. */
static inline snapbus_slot *sb_decoder_slot(const struct sb_decoder *decoder, uint32_t id)
{
    return sb_numbered_get(&decoder->slots, id);
}

/* Closes up to `most` slots, from the highest number down. Returns true once none is left. */
bool sb_decoder_close_some(struct sb_decoder *decoder, size_t most);

/* Closes the slots, and so starts a new stream. */
void sb_decoder_deinit(struct sb_decoder *decoder);
