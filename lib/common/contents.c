#include "common/contents.h"

#include <stdlib.h>

#include "common/decoder.h"

static void forget(struct sb_contents *contents, const char *key)
{
    struct sb_named *old = sb_table_find(&contents->table, key, strlen(key));
    if (old)
        sb_table_remove(&contents->table, old);
    free(old);
}

static int keep(struct sb_contents *contents, const snapbus_slot *slot,
                const struct sb_record *record, const struct sb_origin *origin)
{
    const struct sb_shape *shape = &slot->shape;
    if (!shape->type || (shape->fixed_size && shape->fixed_size != record->size) ||
        !origin->version || !origin->generation || origin->generation > contents->mark.generation ||
        (origin->version | contents->mark.version | contents->mark.generation) >> 61)
        return sb_fail(EBADMSG, "the value of '%s' is impossible", slot->key);
    struct sb_content *made =
        malloc(sizeof *made + record->size + slot->key_size + strlen(shape->type) + 3);
    if (!made)
        return sb_fail_memory();
    char *key = mempcpy(made->storage, record->body, record->size);
    *key++ = '\0';
    char *type = stpcpy(key, slot->key) + 1;
    stpcpy(type, shape->type);
    made->item = (struct snapbus_item){
        .key = key,
        .type = type,
        .value = made->storage,
        .info = {origin->version, origin->generation, origin->wall_ns, record->size, 0},
        .max_age_ns = SB_MAX(shape->max_age_ns, 0),
        .capacity = shape->capacity,
        .depth = shape->depth,
    };
    forget(contents, key);
    int r = sb_table_insert(&contents->table, &made->named, key, slot->key_size);
    if (r < 0)
        free(made);
    return r;
}

static int take_frame(struct sb_contents *contents, struct sb_decoder *decoder,
                      struct sb_records records)
{
    struct sb_origin origin = {0};
    struct sb_record record;
    int r;
    while ((r = sb_records_next(&records, &record)) > 0) {
        const snapbus_slot *slot;
        if (record.op == SB_OP_MARK)
            contents->mark = record.origin;
        else if (record.op == SB_OP_ORIGIN)
            origin = record.origin;
        else if (record.op == SB_OP_DELETE)
            forget(contents, record.key);
        else if (record.op != SB_OP_PUT)
            r = sb_decoder_stage(decoder, &record);
        else if ((slot = sb_decoder_slot(decoder, record.id)))
            r = keep(contents, slot, &record, &origin);
        else
            r = -EBADMSG;
        if (r < 0)
            break;
    }
    return r;
}

int sb_contents_read(struct sb_contents *contents, FILE *file, const char *path)
{
    struct sb_archive archive;
    struct sb_decoder decoder = {0};
    struct sb_records records;
    *contents = (struct sb_contents){0};
    int r = sb_archive_open(&archive, file, path);
    if (r < 0 || (r = sb_writer_new(&decoder.writer)) < 0)
        return r;
    contents->kind = archive.kind;
    while ((r = sb_archive_read(&archive, &records)) > 0 &&
           (r = take_frame(contents, &decoder, records)) == 0)
        continue;
    if (r == -EBADMSG && !strstr(snapbus_error(), path))
        sb_error_format(0, "%s is damaged: %s", path, snapbus_error());
    sb_decoder_deinit(&decoder);
    snapbus_writer_close(decoder.writer);
    sb_archive_deinit(&archive);
    return r;
}

void sb_contents_deinit(struct sb_contents *contents)
{
    sb_table_clear(&contents->table, free);
}
