#include "stream/decoder.h"

static int declare(const struct sb_decoder *decoder, const struct sb_record *record,
                   snapbus_slot **slot)
{
    const struct sb_declaration *given = &record->declaration;
    uint64_t capacity = given->declared ? given->declared - 1 : given->capacity;
    struct snapbus_slot_options options = {sizeof options, given->depth, capacity,
                                           given->max_age_ns, decoder->ttl_ns};
    const char *type = *record->type ? record->type : NULL;
    sb_declare_function *function = decoder->declare ? decoder->declare : snapbus_declare;
    int r = function(decoder->writer, record->key, type, &options, slot);
    return r == -EINVAL ? -EBADMSG : r;
}

int sb_decoder_name(struct sb_decoder *decoder, const struct sb_record *record)
{
    if (record->op == SB_OP_TTL) {
        decoder->ttl_ns = record->time_ns;
        return 0;
    }
    int r = sb_numbered_add(&decoder->slots, record->id);
    if (r < 0)
        return r;
    snapbus_slot **slot = &SB_ARRAY(snapbus_slot *, &decoder->slots)[record->id];
    snapbus_slot_close(*slot);
    *slot = NULL;
    r = record->op == SB_OP_CLOSE ? 0 : declare(decoder, record, slot);
    decoder->ttl_ns = 0;
    return r;
}

bool sb_decoder_close_some(struct sb_decoder *decoder, size_t most)
{
    struct sb_buffer *slots = &decoder->slots;
    for (; most && slots->size; most--) {
        slots->size -= sizeof(snapbus_slot *);
        snapbus_slot_close(SB_ARRAY(snapbus_slot *, slots)[SB_LENGTH(snapbus_slot *, slots)]);
    }
    return !slots->size;
}

void sb_decoder_deinit(struct sb_decoder *decoder)
{
    sb_decoder_close_some(decoder, SIZE_MAX);
    sb_buffer_free(&decoder->slots);
}
