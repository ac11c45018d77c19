#include "stream/decoder.h"

#include "base/clock.h"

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

int sb_decoder_keep_ages(struct sb_decoder *decoder)
{
    int r = snapbus_set_time(decoder->writer, sb_now_ns());
    snapbus_abort(decoder->writer);
    decoder->keeps_ages = r == 0;
    return r;
}

/* Makes the next put as old as it was at the last mark. */
static int keep_age(const struct sb_decoder *decoder, const struct sb_origin *origin)
{
    if (!decoder->keeps_ages || !decoder->mark_wall_ns)
        return 0;
    int64_t age_ns = origin->wall_ns ? sb_time_subtract(decoder->mark_wall_ns, origin->wall_ns) : 0;
    return snapbus_set_time(decoder->writer, decoder->mark_ns - SB_MAX(age_ns, 0));
}

int sb_decoder_stage(struct sb_decoder *decoder, const struct sb_record *record)
{
    snapbus_slot *slot;
    switch (record->op) {
    case SB_OP_DECLARE:
    case SB_OP_CLOSE:
    case SB_OP_TTL:
        return sb_decoder_name(decoder, record);
    case SB_OP_PUT:
        slot = sb_decoder_slot(decoder, record->id);
        if (slot)
            return snapbus_stage(slot, record->body, record->size);
        return -EBADMSG;
    case SB_OP_DELETE:
        return snapbus_delete(decoder->writer, record->key);
    case SB_OP_ORIGIN:
        return keep_age(decoder, &record->origin);
    case SB_OP_MARK:
        decoder->mark_wall_ns = record->origin.wall_ns;
        decoder->mark_ns = sb_now_ns();
        return 0;
    case SB_OP_ANCESTOR:
    case SB_OP_HOLDER:
    case SB_OP_BOOT:
        return 0;
    default:
        return sb_record_fail_out_of_place(record);
    }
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
    decoder->mark_wall_ns = 0;
}
