/*     type   = base { "[" length "]" }
 *     base   = name | "{" field { "," field } "}"
 *     field  = name ":" type
 */
#include "codec/type.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

static const struct {
    const char *name;
    enum sb_kind kind;
    uint32_t size;
} scalars[] = {
    {"bytes", SB_KIND_BYTES, 0},  {"text", SB_KIND_TEXT, 0},    {"json", SB_KIND_JSON, 0},
    {"bool", SB_KIND_BOOL, 1},    {"char", SB_KIND_CHARS, 1},   {"u8", SB_KIND_UNSIGNED, 1},
    {"u16", SB_KIND_UNSIGNED, 2}, {"u32", SB_KIND_UNSIGNED, 4}, {"u64", SB_KIND_UNSIGNED, 8},
    {"i8", SB_KIND_SIGNED, 1},    {"i16", SB_KIND_SIGNED, 2},   {"i32", SB_KIND_SIGNED, 4},
    {"i64", SB_KIND_SIGNED, 8},   {"f32", SB_KIND_FLOAT, 4},    {"f64", SB_KIND_FLOAT, 8},
};

struct parser {
    struct sb_type *type;
    const char *start;
    const char *at;
};

static int fail(const struct parser *p, const char *cause)
{
    if (!*p->at)
        return sb_fail(EINVAL, "bad type: %s, at its end", cause);
    return sb_fail(EINVAL, "bad type: %s, at character %td ('%.24s')", cause, p->at - p->start + 1,
                   p->at);
}

/* Moves a token to the canonical text, for which there is room. */
static void take(struct parser *p, size_t size)
{
    memcpy(p->type->text.data + p->type->text.size, p->at, size);
    p->type->text.size += size;
    p->at += size;
    p->at += strspn(p->at, " \t\r\n");
}

static bool take_if(struct parser *p, char character)
{
    if (*p->at != character)
        return false;
    take(p, 1);
    return true;
}

/* This and the functions below return the index of a node. */
static int add_node(struct parser *p, struct sb_node node, uint64_t size)
{
    if (size > SNAPBUS_VALUE_MAX)
        return fail(p, "its values would be over the limit of 1 GiB");
    if (node.height > SB_TYPE_NESTING_MAX)
        return fail(p, "it nests deeper than the limit of 32");
    node.size = (uint32_t)size;
    if (sb_buffer_append(&p->type->nodes, &node, sizeof node) < 0)
        return -ENOMEM;
    return (int)SB_LENGTH(struct sb_node, &p->type->nodes);
}

static struct sb_node *node_at(const struct parser *p, int index)
{
    return &SB_ARRAY(struct sb_node, &p->type->nodes)[index - 1];
}

static int parse_scalar(struct parser *p, bool nested)
{
    size_t size = strspn(p->at, NAME_CHARACTERS);
    for (size_t i = 0; i < SB_COUNT(scalars); i++) {
        if (strlen(scalars[i].name) != size || memcmp(scalars[i].name, p->at, size) != 0)
            continue;
        take(p, size);
        if (!scalars[i].size && (nested || *p->at == '['))
            return fail(p, "bytes, text and json cannot be in an array or record (use char[N])");
        if (scalars[i].kind == SB_KIND_CHARS && *p->at != '[')
            return fail(p, "char needs a length, as in char[16]");
        struct sb_node node = {.kind = scalars[i].kind, .align = SB_MAX(scalars[i].size, 1U)};
        return add_node(p, node, scalars[i].size);
    }
    return fail(p, "expected bytes, text, json, bool, u8 to u64, i8 to i64, f32, f64, char or '{'");
}

/* As in C, the last length is the innermost, and that of a string. */
static int parse_lengths(struct parser *p, int base, int nesting)
{
    if (!take_if(p, '['))
        return base;
    if (nesting == SB_TYPE_NESTING_MAX)
        return fail(p, "it nests deeper than the limit of 32");
    size_t digits = strspn(p->at, DIGITS);
    if (!digits || *p->at == '0')
        return fail(p, "expected a length of 1 or more");
    uint64_t count = digits > 10 ? UINT32_MAX : strtoull(p->at, NULL, 10);
    take(p, digits);
    if (!take_if(p, ']'))
        return fail(p, "expected ']'");
    int child = parse_lengths(p, base, nesting + 1);
    if (child < 0)
        return child;

    const struct sb_node *element = node_at(p, child);
    struct sb_node node = {
        .kind = SB_KIND_CHARS, .align = element->align, .count = (uint32_t)count};
    if (element->kind != SB_KIND_CHARS || child != base) {
        node.kind = SB_KIND_ARRAY;
        node.child = (uint32_t)child;
        node.height = element->height + 1;
    }
    return add_node(p, node, count * element->size);
}

static bool has_field(const struct parser *p, uint32_t first, size_t size)
{
    for (const struct sb_node *field = sb_type_node(p->type, first); field;
         field = sb_type_node(p->type, field->next))
        if (field->name_size == size && memcmp(p->type->text.data + field->name, p->at, size) == 0)
            return true;
    return false;
}

static int parse_type(struct parser *p, int nesting);

static int parse_record(struct parser *p, int nesting)
{
    struct sb_node record = {.kind = SB_KIND_RECORD, .align = 1};
    uint64_t size = 0;
    int previous = 0;
    do {
        size_t name = p->type->text.size;
        size_t name_size = strspn(p->at, NAME_CHARACTERS);
        if (!name_size || strspn(p->at, DIGITS))
            return fail(p, "expected a field name of letters, digits and '_'");
        if (has_field(p, record.child, name_size))
            return fail(p, "the record has this field twice");
        take(p, name_size);
        int index = take_if(p, ':') ? parse_type(p, nesting + 1) : fail(p, "expected ':'");
        if (index < 0)
            return index;

        struct sb_node *field = node_at(p, index);
        size = sb_round_up(size, field->align);
        field->name = (uint32_t)name;
        field->name_size = (uint32_t)name_size;
        field->offset = (uint32_t)size;
        size += field->size;
        record.align = SB_MAX(record.align, field->align);
        record.height = SB_MAX(record.height, field->height + 1);
        record.count++;
        *(previous ? &node_at(p, previous)->next : &record.child) = (uint32_t)index;
        previous = index;
    } while (take_if(p, ','));
    if (!take_if(p, '}'))
        return fail(p, "expected ',' or '}'");
    return add_node(p, record, sb_round_up(size, record.align));
}

static int parse_type(struct parser *p, int nesting)
{
    if (nesting > SB_TYPE_NESTING_MAX)
        return fail(p, "it nests deeper than the limit of 32");
    int base = take_if(p, '{') ? parse_record(p, nesting) : parse_scalar(p, nesting > 0);
    return base < 0 ? base : parse_lengths(p, base, 0);
}

int sb_type_parse(struct sb_type *type, const char *description)
{
    size_t size = strnlen(description, SNAPBUS_TYPE_MAX + 1);
    type->text.size = type->nodes.size = type->root = 0;
    if (size > SNAPBUS_TYPE_MAX)
        return sb_fail(EINVAL, "bad type: it is over the limit of %d bytes", SNAPBUS_TYPE_MAX);
    if (sb_buffer_reserve(&type->text, size + 1) < 0)
        return -ENOMEM;
    struct parser p = {type, description, description};
    take(&p, 0);
    int root = parse_type(&p, 0);
    type->text.data[type->text.size] = '\0';
    if (root < 0)
        return root;
    if (*p.at)
        return fail(&p, "expected nothing more");
    type->root = (uint32_t)root;
    return 0;
}

void sb_type_deinit(struct sb_type *type)
{
    sb_buffer_free(&type->text);
    sb_buffer_free(&type->nodes);
    type->root = 0;
}
