#include "stream/items.h"

#include <stdlib.h>

#include "base/identity.h"
#include "codec/type.h"

struct declared {
    struct sb_declaration declaration;
    int64_t ttl_ns;
    snapbus_type *type;
    struct sb_memo memo;
    char key[];
};

static void free_declared(struct declared *declared)
{
    if (declared)
        snapbus_type_close(declared->type);
    free(declared);
}

static int check_key(const char *key)
{
    if (sb_key_check(key) >= 0)
        return 0;
    size_t bus_size = strcspn(key, "/");
    bool has_bus = key[bus_size] && bus_size <= SNAPBUS_NAME_MAX && sb_utf8_valid(key, bus_size);
    if (has_bus && sb_key_check(key + bus_size + 1) >= 0)
        return 0;
    return -EBADMSG;
}

static int take_type(struct declared *declared, const char *type)
{
    int r = sb_declaration_check(&declared->declaration);
    if (r < 0)
        return r;
    r = snapbus_type_open(type, &declared->type);
    if (r < 0)
        return r;
    if (sb_type_is_open(snapbus_type_text(declared->type)))
        return sb_fail(EBADMSG, "the type of '%s' is impossible", declared->key);
    return 0;
}

static int take_name(struct sb_items *items, const struct sb_record *record)
{
    int r = sb_numbered_add(&items->declared, record->id);
    if (r < 0)
        return r;
    void **place = &SB_ARRAY(void *, &items->declared)[record->id];
    free_declared(*place);
    *place = NULL;
    if (record->op == SB_OP_CLOSE)
        return 0;

    r = check_key(record->key);
    if (r < 0)
        return r;
    struct declared *made = calloc(1, sizeof *made + strlen(record->key) + 1);
    if (!made)
        return sb_fail_memory();
    stpcpy(made->key, record->key);
    made->declaration = record->declaration;
    made->ttl_ns = items->ttl_ns;
    items->ttl_ns = 0;
    r = take_type(made, record->type);
    if (r == 0)
        *place = made;
    else
        free_declared(made);
    return r == -EINVAL ? -EBADMSG : r;
}

static const struct snapbus_identity *writer_of(const struct sb_items *items)
{
    return items->knows_writer ? &items->writer : NULL;
}

static int take_put(struct sb_items *items, const struct sb_record *record,
                    struct snapbus_item *item)
{
    struct declared *declared = sb_numbered_get(&items->declared, record->id);
    if (!declared)
        return -EBADMSG;
    if (sb_sizes_check(sb_type_sizes(declared->type), record->size) < 0)
        return sb_fail(EBADMSG, "the value of '%s' is impossible", declared->key);
    const struct sb_origin *origin = &items->origin;
    *item = (struct snapbus_item){
        .key = declared->key,
        .type = snapbus_type_text(declared->type),
        .value = record->body,
        .info = {origin->version, origin->generation, origin->wall_ns, record->size, 0},
        .skipped = items->skipped,
        .max_age_ns = SB_MAX(declared->declaration.max_age_ns, 0),
        .capacity = (uint32_t)declared->declaration.capacity,
        .depth = declared->declaration.depth,
        .ttl_ns = declared->ttl_ns,
        .declared_capacity = SB_MAX(declared->declaration.declared, 1U) - 1,
        .writer = writer_of(items),
    };
    items->origin = (struct sb_origin){0};
    items->skipped = 0;
    items->memo = &declared->memo;
    return 1;
}

int sb_stream_pattern_check(const char *text)
{
    if (sb_pattern_parse(text, &(struct sb_pattern){0}) == 0)
        return 0;
    return check_key(text);
}

static int take_delete(const struct sb_items *items, const struct sb_record *record,
                       struct snapbus_item *item)
{
    if (sb_stream_pattern_check(record->key) < 0)
        return -EBADMSG;
    *item = (struct snapbus_item){
        .key = record->key, .info.flags = SNAPBUS_DELETED, .writer = writer_of(items)};
    return 1;
}

int sb_items_take(struct sb_items *items, const struct sb_record *record, struct snapbus_item *item)
{
    switch (record->op) {
    case SB_OP_DECLARE:
    case SB_OP_CLOSE:
        return take_name(items, record);
    case SB_OP_PUT:
        return take_put(items, record, item);
    case SB_OP_DELETE:
        return take_delete(items, record, item);
    case SB_OP_TTL:
        items->ttl_ns = record->time_ns;
        if (record->time_ns < 0 || record->time_ns > SNAPBUS_TTL_MAX_NS)
            return sb_fail(EBADMSG, "a time to live is impossible");
        return 0;
    case SB_OP_ORIGIN:
        items->origin = record->origin;
        return 0;
    case SB_OP_WRITER:
        items->knows_writer = record->id;
        items->writer = sb_identity_of((uint32_t)record->version, record->key, SIZE_MAX);
        return 0;
    case SB_OP_SKIPPED:
        items->skipped = record->version;
        return 0;
    default:
        return sb_record_fail_out_of_place(record);
    }
}

void sb_items_deinit(struct sb_items *items)
{
    for (size_t i = 0; i < SB_LENGTH(void *, &items->declared); i++)
        free_declared(SB_ARRAY(void *, &items->declared)[i]);
    sb_buffer_free(&items->declared);
    *items = (struct sb_items){0};
}
