#include "stream/encoder.h"

#include <stdlib.h>

struct declared {
    struct sb_named named;
    uint32_t id;
    struct sb_declaration declaration;
    int64_t ttl_ns;
    char *type;
    char key[];
};

static void free_declared(void *named)
{
    free(((struct declared *)named)->type);
    free(named);
}

int sb_encoder_begin(struct sb_encoder *encoder, const struct sb_origin *mark)
{
    encoder->frame.size = 0;
    if (!sb_buffer_extend(&encoder->frame, SB_FRAME_HEAD))
        return -ENOMEM;
    if (mark)
        return sb_record_add_bytes(&encoder->frame, SB_OP_MARK, 0, mark, sizeof *mark);
    return 0;
}

static struct declared *remember(struct sb_encoder *encoder, const char *key)
{
    size_t size = strlen(key);
    struct declared *made = calloc(1, sizeof *made + size + 1);
    if (!made)
        return NULL;
    memcpy(made->key, key, size + 1);
    made->id = (uint32_t)encoder->declared.count;
    if (sb_table_insert(&encoder->declared, &made->named, made->key, size) < 0) {
        free(made);
        return NULL;
    }
    if (encoder->free_ids.size) {
        encoder->free_ids.size -= sizeof made->id;
        memcpy(&made->id, encoder->free_ids.data + encoder->free_ids.size, sizeof made->id);
    }
    return made;
}

/* Returns the key's number. */
static int declare(struct sb_encoder *encoder, struct declared *known,
                   const struct snapbus_item *item)
{
    struct sb_declaration declaration = {item->capacity,
                                         item->max_age_ns ? item->max_age_ns : SNAPBUS_FOREVER,
                                         item->depth, item->declared_capacity + 1};
    if (encoder->once)
        return sb_record_add_declare(&encoder->frame, 0, item->key, item->type, &declaration,
                                     item->ttl_ns);
    if (!known) {
        known = remember(encoder, item->key);
        if (!known)
            return sb_fail_memory();
    }
    int64_t ttl_ns = encoder->carries_ttl ? item->ttl_ns : 0;
    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): the table holds `known` by its first member. */
    if (known->type && strcmp(known->type, item->type) == 0 && known->ttl_ns == ttl_ns &&
        memcmp(&known->declaration, &declaration, sizeof declaration) == 0)
        return (int)known->id;
    free(known->type);
    known->type = strdup(item->type);
    known->declaration = declaration;
    known->ttl_ns = ttl_ns;
    int r = sb_record_add_declare(&encoder->frame, known->id, item->key, item->type, &declaration,
                                  ttl_ns);
    if (r < 0)
        return r;
    return (int)known->id;
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
}

static int add_delete(struct sb_encoder *encoder, struct declared *known, const char *key)
{
    int r = sb_record_add_text(&encoder->frame, SB_OP_DELETE, 0, key);
    if (r < 0 || !known)
        return r;
    uint32_t id = known->id;
    sb_table_remove(&encoder->declared, &known->named);
    free_declared(known);
    r = sb_buffer_append(&encoder->free_ids, &id, sizeof id);
    if (r < 0)
        return r;
    return sb_record_add_bytes(&encoder->frame, SB_OP_CLOSE, id, NULL, 0);
}

static int name_writer(struct sb_encoder *encoder, const struct snapbus_identity *writer)
{
    if (sb_identity_equals(writer, encoder->knows_writer ? &encoder->writer : NULL))
        return 0;
    encoder->knows_writer = writer;
    encoder->writer = writer ? *writer : (struct snapbus_identity){0};
    uint64_t user = encoder->writer.user;
    return sb_record_add_with_text(&encoder->frame, SB_OP_WRITER, encoder->knows_writer, &user,
                                   sizeof user, encoder->writer.name);
}

int sb_encoder_add(struct sb_encoder *encoder, const struct snapbus_item *item)
{
    const struct snapbus_info *info = &item->info;
    struct declared *known =
        (struct declared *)sb_table_find(&encoder->declared, item->key, strlen(item->key));
    if (encoder->names_writers && name_writer(encoder, item->writer) < 0)
        return -ENOMEM;
    if (info->flags & SNAPBUS_DELETED)
        return add_delete(encoder, known, item->key);
    int id = declare(encoder, known, item);
    if (id < 0)
        return id;
    struct sb_origin origin = {info->version, info->generation,
                               sb_time_convert(info->time_ns, encoder->wall_offset_ns)};
    int r = sb_record_add_bytes(&encoder->frame, SB_OP_ORIGIN, 0, &origin, sizeof origin);
    if (r < 0)
        return r;
    if (item->skipped && encoder->counts_skipped)
        r = sb_record_add_bytes(&encoder->frame, SB_OP_SKIPPED, 0, &item->skipped,
                                sizeof item->skipped);
    if (r < 0)
        return r;
    return sb_record_add_bytes(&encoder->frame, SB_OP_PUT, (uint32_t)id, item->value, info->size);
}

bool sb_encoder_has(const struct sb_encoder *encoder, const char *key)
{
    return sb_table_find(&encoder->declared, key, strlen(key)) != NULL;
}

const struct sb_buffer *sb_encoder_end(struct sb_encoder *encoder)
{
    uint64_t size = encoder->frame.size - SB_FRAME_HEAD;
    memcpy(encoder->frame.data, &size, sizeof size);
    return &encoder->frame;
}

void sb_encoder_deinit(struct sb_encoder *encoder)
{
    sb_table_clear(&encoder->declared, free_declared);
    sb_buffer_free(&encoder->frame);
    sb_buffer_free(&encoder->free_ids);
    encoder->knows_writer = false;
}
