#include "verbs/bridge/mirror.h"

#include <stdio.h>

#define LOCAL_MAX (2 * SNAPBUS_KEY_MAX + 2)

static const char *local_pattern(const struct mirror *mirror, size_t index, char local[LOCAL_MAX])
{
    struct sb_pattern pattern = mirror->filter.patterns[index];
    snprintf(local, LOCAL_MAX, "%s%.*s%s", mirror->prefix, (int)pattern.size, pattern.text,
             pattern.prefix ? "*" : "");
    return local;
}

/* Returns 1 if the key is mirrored, and gives its local name. */
static int local_key(const struct mirror *mirror, const char *key, char local[LOCAL_MAX])
{
    int size = sb_key_check(key);
    if (size < 0)
        return sb_fail(EBADMSG, "a frame has a bad key: %s", snapbus_error());
    snprintf(local, LOCAL_MAX, "%s%s", mirror->prefix, key);
    return sb_filter_covers(&mirror->filter, sb_pattern_of_key(key, (size_t)size)) &&
           strcmp(local, mirror->link_key) != 0;
}

int mirror_claim(struct mirror *mirror, uint32_t flags)
{
    snapbus_writer *writer = mirror->decoder.writer;
    int r = 0;
    for (size_t i = 0; r == 0 && i < mirror->filter.count; i++) {
        snapbus_claim(writer, local_pattern(mirror, i, (char[LOCAL_MAX]){0}), flags);
        r = snapbus_commit(writer);
    }
    return r;
}

void mirror_disconnect(struct mirror *mirror)
{
    sb_decoder_deinit(&mirror->decoder);
    snapbus_writer_close(mirror->decoder.writer);
    mirror->decoder.writer = NULL;
}

static int stage_link(struct mirror *mirror, const char *state)
{
    struct snapbus_slot_options options = {sizeof options, .max_age_ns = mirror->link_max_age_ns};
    snapbus_slot *slot;
    int r = snapbus_declare(mirror->decoder.writer, mirror->link_key, "text", &options, &slot);
    if (r == 0)
        r = snapbus_stage(slot, state, strlen(state));
    snapbus_slot_close(slot);
    return r;
}

int mirror_show_link(struct mirror *mirror, const char *state)
{
    int r = stage_link(mirror, state);
    if (r < 0)
        return r;
    return snapbus_commit(mirror->decoder.writer);
}

static int take(struct mirror *mirror, enum mirror_action action, struct sb_record record)
{
    struct sb_decoder *decoder = &mirror->decoder;
    char local[LOCAL_MAX];
    if (record.op == SB_OP_DECLARE || record.op == SB_OP_DELETE) {
        int mirrored = local_key(mirror, record.key, local);
        if (mirrored < 0 || (!mirrored && record.op == SB_OP_DELETE))
            return mirrored;
        record.op = mirrored ? record.op : SB_OP_CLOSE;
        record.key = local;
        record.declaration.capacity = 0;
    }
    if (record.op == SB_OP_PUT && record.id < SB_LENGTH(snapbus_slot *, &decoder->slots) &&
        (action == MIRROR_RENUMBER || !SB_ARRAY(snapbus_slot *, &decoder->slots)[record.id]))
        return 0;
    return sb_decoder_stage(decoder, &record);
}

int mirror_apply(struct mirror *mirror, enum mirror_action action, struct sb_records records)
{
    snapbus_writer *writer = mirror->decoder.writer;
    struct sb_record record;
    int r = 0;
    if (action != MIRROR_CHANGE)
        sb_decoder_deinit(&mirror->decoder);
    for (size_t i = 0; r == 0 && action == MIRROR_REPLACE && i < mirror->filter.count; i++)
        r = snapbus_delete(writer, local_pattern(mirror, i, (char[LOCAL_MAX]){0}));
    if (r == 0 && action == MIRROR_REPLACE)
        r = stage_link(mirror, "up");
    while (r == 0) {
        r = sb_records_next(&records, &record);
        if (r <= 0)
            break;
        r = take(mirror, action, record);
    }
    if (r == 0)
        return snapbus_commit(writer);
    snapbus_abort(writer);
    return r;
}
