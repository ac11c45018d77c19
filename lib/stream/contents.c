#include "stream/contents.h"

#include <stdlib.h>

#include "codec/type.h"
#include "stream/numbered.h"

struct declared {
    struct sb_declaration declaration;
    int64_t ttl_ns;
    snapbus_type *type;
    char key[];
};

struct reading {
    struct sb_contents *contents;
    struct sb_buffer declared; /* by number */
    struct sb_origin origin;   /* of the next put */
    int64_t ttl_ns;            /* of the next declaration */
};

static void free_declared(struct declared *declared)
{
    if (declared)
        snapbus_type_close(declared->type);
    free(declared);
}

static int take_name(struct reading *reading, const struct sb_record *record)
{
    int r = sb_numbered_add(&reading->declared, record->id);
    if (r < 0)
        return r;
    void **place = &SB_ARRAY(void *, &reading->declared)[record->id];
    free_declared(*place);
    *place = NULL;
    if (record->op == SB_OP_CLOSE)
        return 0;

    if (sb_key_check(record->key) < 0)
        return -EBADMSG;
    struct declared *made = calloc(1, sizeof *made + strlen(record->key) + 1);
    if (!made)
        return sb_fail_memory();
    *place = made;
    stpcpy(made->key, record->key);
    made->declaration = record->declaration;
    made->ttl_ns = reading->ttl_ns;
    reading->ttl_ns = 0;
    r = sb_declaration_check(&made->declaration);
    if (r == 0)
        r = snapbus_type_open(record->type, &made->type);
    return r == -EINVAL ? -EBADMSG : r;
}

static void forget(struct sb_contents *contents, const char *key)
{
    struct sb_named *old = sb_table_find(&contents->table, key, strlen(key));
    if (old)
        sb_table_remove(&contents->table, old);
    free(old);
}

static bool is_possible(const struct sb_origin *origin, const struct sb_origin *mark)
{
    if (!origin->version || !origin->generation || origin->generation > mark->generation)
        return false;
    return (origin->version | mark->version | mark->generation) >> 61 == 0;
}

static int take_put(struct reading *reading, const struct sb_record *record)
{
    struct sb_contents *contents = reading->contents;
    const struct sb_origin *origin = &reading->origin;
    const struct declared *declared = sb_numbered_get(&reading->declared, record->id);
    if (!declared)
        return -EBADMSG;
    if (snapbus_type_length(declared->type, record->size) < 0 ||
        sb_type_is_open(snapbus_type_text(declared->type)) || !is_possible(origin, &contents->mark))
        return sb_fail(EBADMSG, "the value of '%s' is impossible", declared->key);

    const char *type_text = snapbus_type_text(declared->type);
    size_t key_size = strlen(declared->key);
    struct sb_content *made =
        malloc(sizeof *made + record->size + key_size + strlen(type_text) + 3);
    if (!made)
        return sb_fail_memory();
    char *key = sb_copy_text(made->storage, record->body, record->size) + 1;
    char *type = stpcpy(key, declared->key) + 1;
    stpcpy(type, type_text);
    made->item = (struct snapbus_item){
        .key = key,
        .type = type,
        .value = made->storage,
        .info = {origin->version, origin->generation, origin->wall_ns, record->size, 0},
        .max_age_ns = SB_MAX(declared->declaration.max_age_ns, 0),
        .capacity = (uint32_t)declared->declaration.capacity,
        .depth = declared->declaration.depth,
        .ttl_ns = declared->ttl_ns,
        .declared_capacity = SB_MAX(declared->declaration.declared, 1U) - 1,
    };
    forget(contents, key);
    int r = sb_table_insert(&contents->table, &made->named, key, key_size);
    if (r < 0)
        free(made);
    return r;
}

static int take_record(struct reading *reading, const struct sb_record *record)
{
    switch (record->op) {
    case SB_OP_DECLARE:
    case SB_OP_CLOSE:
        return take_name(reading, record);
    case SB_OP_PUT:
        return take_put(reading, record);
    case SB_OP_DELETE:
        forget(reading->contents, record->key);
        return 0;
    case SB_OP_TTL:
        reading->ttl_ns = record->time_ns;
        if (record->time_ns < 0 || record->time_ns > SNAPBUS_TTL_MAX_NS)
            return sb_fail(EBADMSG, "a time to live is impossible");
        return 0;
    case SB_OP_ORIGIN:
        reading->origin = record->origin;
        return 0;
    case SB_OP_MARK:
        reading->contents->mark = record->origin;
        return 0;
    case SB_OP_ANCESTOR:
    case SB_OP_HOLDER:
    case SB_OP_BOOT:
        return sb_record_add_bytes(&reading->contents->notes, record->op, 0, record->body,
                                   record->size);
    default:
        return sb_record_fail_out_of_place(record);
    }
}

static int take_frame(struct reading *reading, struct sb_records records)
{
    reading->origin = (struct sb_origin){0};
    for (;;) {
        struct sb_record record;
        int r = sb_records_next(&records, &record);
        if (r <= 0)
            return r;
        r = take_record(reading, &record);
        if (r < 0)
            return r;
    }
}

static int take_frames(struct reading *reading, struct sb_archive *archive)
{
    for (;;) {
        struct sb_records records;
        int r = sb_archive_read(archive, &records);
        if (r <= 0)
            return r;
        r = take_frame(reading, records);
        if (r < 0)
            return r;
    }
}

int sb_contents_read(struct sb_contents *contents, FILE *file, const char *path)
{
    *contents = (struct sb_contents){0};
    struct sb_archive archive;
    int r = sb_archive_open(&archive, file, path);
    if (r < 0)
        return r;
    contents->kind = archive.kind;
    contents->format = archive.format;
    struct reading reading = {.contents = contents};
    r = take_frames(&reading, &archive);
    if (r == -EBADMSG && !strstr(snapbus_error(), path))
        sb_error_format(0, "%s is damaged: %s", path, snapbus_error());
    for (size_t i = 0; i < SB_LENGTH(void *, &reading.declared); i++)
        free_declared(SB_ARRAY(void *, &reading.declared)[i]);
    sb_buffer_free(&reading.declared);
    sb_archive_deinit(&archive);
    return r;
}

void sb_contents_deinit(struct sb_contents *contents)
{
    sb_table_clear(&contents->table, free);
    sb_buffer_free(&contents->notes);
}
