#include "common/decoder.h"

static int declare(snapbus_writer *writer, const struct sb_record *record, snapbus_slot **slot)
{
    const struct sb_declaration *given = &record->declaration;
    struct snapbus_slot_options options = {sizeof options, given->depth, given->capacity,
                                           given->max_age_ns};
    const char *type = *record->type ? record->type : NULL;
    /* An owner takes no space yet, so that a lack of it fails the frame that needs it. */
    int r = writer->producer ? snapbus_declare(writer, record->key, type, &options, slot)
                             : sb_slot_new(writer, record->key, type, &options, slot);
    return r == -EINVAL ? -EBADMSG : r;
}

int sb_decoder_name(struct sb_decoder *decoder, const struct sb_record *record)
{
    size_t count = SB_LENGTH(snapbus_slot *, &decoder->slots);
    if (record->id > count)
        return sb_fail(EBADMSG, "a frame declares the number %u out of turn", record->id);
    if (record->id == count &&
        sb_buffer_append(&decoder->slots, &(snapbus_slot *){NULL}, sizeof(snapbus_slot *)) < 0)
        return -ENOMEM;
    snapbus_slot **slot = &SB_ARRAY(snapbus_slot *, &decoder->slots)[record->id];
    snapbus_slot_close(*slot);
    *slot = NULL;
    return record->op == SB_OP_DECLARE ? declare(decoder->writer, record, slot) : 0;
}

int sb_decoder_stage(struct sb_decoder *decoder, const struct sb_record *record)
{
    snapbus_slot *slot;
    switch (record->op) {
    case SB_OP_DECLARE:
    case SB_OP_CLOSE:
        return sb_decoder_name(decoder, record);
    case SB_OP_PUT:
        slot = sb_decoder_slot(decoder, record->id);
        return slot ? snapbus_stage(slot, record->body, record->size) : -EBADMSG;
    case SB_OP_DELETE:
        return snapbus_delete(decoder->writer, record->key);
    case SB_OP_ORIGIN:
    case SB_OP_MARK:
        return 0;
    default:
        return sb_fail(EBADMSG, "a frame has a record of kind %u out of place", record->op);
    }
}

void sb_decoder_deinit(struct sb_decoder *decoder)
{
    for (size_t i = 0; i < SB_LENGTH(snapbus_slot *, &decoder->slots); i++)
        snapbus_slot_close(SB_ARRAY(snapbus_slot *, &decoder->slots)[i]);
    sb_buffer_free(&decoder->slots);
}
