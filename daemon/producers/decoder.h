/* The daemon's end of a producer's stream of frames: a slot for each number. All zero is empty. */
#pragma once

#include "codec/frame.h"

struct numbered_slot {
    snapbus_slot *slot;     /* NULL if the number is closed */
    uint64_t claims_serial; /* the version of the claims that allow the producer this key */
    snapbus_slot *asked;    /* what the producer declared, if a rule has put `slot` in its place */
};

struct decoder {
    struct sb_buffer slots; /* by number */
    int64_t ttl_ns;         /* these two are for the next declaration */
    uint32_t flags;
};

static inline bool decoder_takes(enum sb_op op)
{
    return op == SB_OP_DECLARE || op == SB_OP_CLOSE || op == SB_OP_TTL || op == SB_OP_KEEP_TYPE;
}

/* Takes a declaration, a record that comes before one, or a close. -EBADMSG if it is not valid. A
 * declaration takes no space on the bus, so that a lack of it fails the frame that needs it. */
int decoder_name(struct decoder *decoder, snapbus_writer *writer, const struct sb_record *record);

static inline size_t decoder_count(const struct decoder *decoder)
{
    return SB_LENGTH(struct numbered_slot, &decoder->slots);
}

/* The slot of a put, or NULL if its number is not declared. */
static inline struct numbered_slot *decoder_find(const struct decoder *decoder, uint32_t id)
{
    if (SB_UNLIKELY(id >= decoder_count(decoder)))
        return NULL;
    struct numbered_slot *numbered = &SB_ARRAY(struct numbered_slot, &decoder->slots)[id];
    return numbered->slot ? numbered : NULL;
}

/* Closes up to `most` slots. Once none is left it frees the decoder's memory, and returns true. */
bool decoder_close_some(struct decoder *decoder, size_t most);

/* For when the bus has gone to another region. */
void decoder_forget_blocks(const struct decoder *decoder);

static inline const snapbus_slot *decoder_asked_slot(const struct numbered_slot *numbered)
{
    return numbered->asked ? numbered->asked : numbered->slot;
}

/* Gives the number a slot with this type and these options, and otherwise with what its producer
 * asked for. NULL and 0 overrule nothing. */
int decoder_overrule(struct numbered_slot *numbered, const char *type,
                     struct snapbus_slot_options ruled);
