#include "producers/decoder.h"

#include "writer/daemon.h"

static int declare(const struct decoder *decoder, snapbus_writer *writer,
                   const struct sb_record *record, snapbus_slot **slot)
{
    const struct sb_declaration *given = &record->declaration;
    uint64_t capacity = given->declared ? given->declared - 1 : given->capacity;
    struct snapbus_slot_options options = {sizeof options,    given->depth,    capacity,
                                           given->max_age_ns, decoder->ttl_ns, decoder->flags};
    const char *type = *record->type ? record->type : NULL;
    int r = sb_slot_new(writer, record->key, type, &options, slot);
    return r == -EINVAL ? -EBADMSG : r;
}

static int make_place(struct decoder *decoder, uint32_t id)
{
    size_t count = SB_LENGTH(struct numbered_slot, &decoder->slots);
    if (id > count)
        return sb_fail(EBADMSG, "a frame declares the number %u out of turn", id);
    if (id < count)
        return 0;
    struct numbered_slot closed = {0};
    return sb_buffer_append(&decoder->slots, &closed, sizeof closed);
}

static void close_number(struct numbered_slot *numbered)
{
    snapbus_slot_close(numbered->slot);
    snapbus_slot_close(numbered->asked);
    *numbered = (struct numbered_slot){0};
}

int decoder_overrule(struct numbered_slot *numbered, const char *type,
                     struct snapbus_slot_options ruled)
{
    if (numbered->asked) {
        snapbus_slot_close(numbered->slot);
        numbered->slot = numbered->asked;
        numbered->asked = NULL;
    }
    if (!type && !ruled.depth && !ruled.max_age_ns && !ruled.ttl_ns)
        return 0;
    snapbus_slot *asked = numbered->slot;
    struct snapbus_slot_options options = sb_slot_options(asked);
    if (ruled.depth)
        options.depth = ruled.depth;
    if (ruled.max_age_ns)
        options.max_age_ns = ruled.max_age_ns;
    if (ruled.ttl_ns)
        options.ttl_ns = ruled.ttl_ns;
    snapbus_slot *made;
    int r = sb_slot_new(sb_slot_writer(asked), sb_slot_key(asked).text,
                        type ? type : sb_slot_type(asked), &options, &made);
    if (r < 0)
        return r;
    sb_slot_let_go(asked);
    numbered->asked = asked;
    numbered->slot = made;
    return 0;
}

int decoder_name(struct decoder *decoder, snapbus_writer *writer, const struct sb_record *record)
{
    if (record->op == SB_OP_TTL) {
        decoder->ttl_ns = record->time_ns;
        return 0;
    }
    if (record->op == SB_OP_KEEP_TYPE) {
        decoder->flags = SNAPBUS_KEEP_TYPE;
        return 0;
    }
    int r = make_place(decoder, record->id);
    if (r < 0)
        return r;
    struct numbered_slot *numbered = &SB_ARRAY(struct numbered_slot, &decoder->slots)[record->id];
    close_number(numbered);
    if (record->op == SB_OP_DECLARE)
        r = declare(decoder, writer, record, &numbered->slot);
    decoder->ttl_ns = 0;
    decoder->flags = 0;
    return r;
}

bool decoder_close_some(struct decoder *decoder, size_t most)
{
    struct sb_buffer *slots = &decoder->slots;
    for (; most && slots->size; most--) {
        slots->size -= sizeof(struct numbered_slot);
        size_t last = SB_LENGTH(struct numbered_slot, slots);
        close_number(&SB_ARRAY(struct numbered_slot, slots)[last]);
    }
    if (slots->size)
        return false;
    sb_buffer_free(slots);
    return true;
}

void decoder_forget_blocks(const struct decoder *decoder)
{
    for (uint32_t id = 0; id < decoder_count(decoder); id++) {
        const struct numbered_slot *numbered = decoder_find(decoder, id);
        if (numbered)
            sb_slot_forget_block(numbered->slot);
    }
}
