/* Type descriptions: their grammar, their canonical spelling, and their layout in memory.
 *
 *     type   = base { "[" length "]" }
 *     base   = name | "{" field { "," field } "}"
 *     field  = name ":" type
 */
#include <stdlib.h>
#include <string.h>

#include "base/base.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define TOO_DEEP "it nests deeper than the limit of 32"

enum { NESTING_MAX = 32 };

static const struct {
    const char *name;
    enum snapbus_kind kind;
    uint32_t size;
} scalars[] = {
    {"bytes", SNAPBUS_KIND_BYTES, 0},  {"text", SNAPBUS_KIND_TEXT, 0},
    {"json", SNAPBUS_KIND_JSON, 0},    {"bool", SNAPBUS_KIND_BOOL, 1},
    {"char", SNAPBUS_KIND_CHARS, 1},   {"u8", SNAPBUS_KIND_UNSIGNED, 1},
    {"u16", SNAPBUS_KIND_UNSIGNED, 2}, {"u32", SNAPBUS_KIND_UNSIGNED, 4},
    {"u64", SNAPBUS_KIND_UNSIGNED, 8}, {"i8", SNAPBUS_KIND_SIGNED, 1},
    {"i16", SNAPBUS_KIND_SIGNED, 2},   {"i32", SNAPBUS_KIND_SIGNED, 4},
    {"i64", SNAPBUS_KIND_SIGNED, 8},   {"f32", SNAPBUS_KIND_FLOAT, 4},
    {"f64", SNAPBUS_KIND_FLOAT, 8},
};

struct node {
    struct snapbus_layout layout;
    uint32_t height; /* levels of arrays and records in it */
};

/* One allocation: the nodes, then the text, then the fields' names. */
struct snapbus_type {
    const struct snapbus_layout *layout;
    const char *text;
    struct node nodes[];
};

/* Each function that parses returns a node, or NULL with the message set. */
struct parser {
    const char *start;
    const char *at;

    /* Where the next of each goes. There is room for all. */
    struct node *node;
    char *text;
    char *name;
};

static struct node *fail(const struct parser *p, const char *cause)
{
    if (*p->at)
        sb_error_format(0, "bad type: %s, at character %td ('%.24s')", cause, p->at - p->start + 1,
                        p->at);
    else
        sb_error_format(0, "bad type: %s, at its end", cause);
    return NULL;
}

/* Moves a token to the canonical text, and skips the blanks after it. */
static void take(struct parser *p, size_t size)
{
    p->text = mempcpy(p->text, p->at, size);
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

static struct node *add_node(struct parser *p, struct node node, uint64_t size)
{
    if (size > SNAPBUS_VALUE_MAX)
        return fail(p, "its values would be over the limit of 1 GiB");
    if (node.height > NESTING_MAX)
        return fail(p, TOO_DEEP);
    node.layout.size = (uint32_t)size;
    *p->node = node;
    return p->node++;
}

static bool is_next(const struct parser *p, size_t size, const char *name)
{
    return strncmp(name, p->at, size) == 0 && !name[size];
}

static struct node *parse_scalar(struct parser *p, bool nested)
{
    size_t size = strspn(p->at, NAME_CHARACTERS);
    for (size_t i = 0; i < SB_COUNT(scalars); i++) {
        if (!is_next(p, size, scalars[i].name))
            continue;
        take(p, size);
        if (!scalars[i].size && (nested || *p->at == '['))
            return fail(p, "bytes, text and json cannot be in an array or record (use char[N])");
        if (scalars[i].kind == SNAPBUS_KIND_CHARS && *p->at != '[')
            return fail(p, "char needs a length, as in char[16]");
        struct node node = {{.kind = scalars[i].kind, .align = SB_MAX(scalars[i].size, 1U)}};
        return add_node(p, node, scalars[i].size);
    }
    return fail(p, "expected bytes, text, json, bool, u8 to u64, i8 to i64, f32, f64, char or '{'");
}

/* As in C, the last length is the innermost. After "char", it is the length of the string. */
static struct node *parse_lengths(struct parser *p, struct node *base, int nesting)
{
    if (!take_if(p, '['))
        return base;
    if (nesting == NESTING_MAX)
        return fail(p, TOO_DEEP);
    size_t digits = strspn(p->at, DIGITS);
    if (!digits || *p->at == '0')
        return fail(p, "expected a length of 1 or more");
    uint64_t count = digits > 10 ? UINT32_MAX : strtoull(p->at, NULL, 10);
    take(p, digits);
    if (!take_if(p, ']'))
        return fail(p, "expected ']'");
    const struct node *element = parse_lengths(p, base, nesting + 1);
    if (!element)
        return NULL;

    if (element == base && base->layout.kind == SNAPBUS_KIND_CHARS)
        return add_node(p, *base, count);
    struct node array = {
        .layout = {.kind = SNAPBUS_KIND_ARRAY,
                   .align = element->layout.align,
                   .count = (uint32_t)count,
                   .child = &element->layout},
        .height = element->height + 1,
    };
    return add_node(p, array, count * element->layout.size);
}

static struct node *parse_type(struct parser *p, int nesting);

static struct node *parse_field(struct parser *p, const struct snapbus_layout *record, int nesting)
{
    size_t size = strspn(p->at, NAME_CHARACTERS);
    if (!size || strspn(p->at, DIGITS))
        return fail(p, "expected a field name of letters, digits and '_'");
    for (const struct snapbus_layout *other = record->child; other; other = other->next)
        if (is_next(p, size, other->name))
            return fail(p, "the record has this field twice");
    const char *name = p->name;
    p->name = sb_copy_text(p->name, p->at, size) + 1;
    take(p, size);
    if (!take_if(p, ':'))
        return fail(p, "expected ':'");
    struct node *field = parse_type(p, nesting + 1);
    if (field)
        field->layout.name = name;
    return field;
}

static struct node *parse_record(struct parser *p, int nesting)
{
    struct node record = {{.kind = SNAPBUS_KIND_RECORD, .align = 1}};
    const struct snapbus_layout **last = &record.layout.child;
    uint64_t size = 0;
    do {
        struct node *field = parse_field(p, &record.layout, nesting);
        if (!field)
            return NULL;
        size = sb_round_up(size, field->layout.align);
        field->layout.offset = (uint32_t)size;
        size += field->layout.size;
        record.layout.align = SB_MAX(record.layout.align, field->layout.align);
        record.layout.count++;
        record.height = SB_MAX(record.height, field->height + 1);
        *last = &field->layout;
        last = &field->layout.next;
    } while (take_if(p, ','));
    if (!take_if(p, '}'))
        return fail(p, "expected ',' or '}'");
    return add_node(p, record, sb_round_up(size, record.layout.align));
}

static struct node *parse_type(struct parser *p, int nesting)
{
    if (nesting > NESTING_MAX)
        return fail(p, TOO_DEEP);
    struct node *base = take_if(p, '{') ? parse_record(p, nesting) : parse_scalar(p, nesting > 0);
    if (!base)
        return NULL;
    return parse_lengths(p, base, 0);
}

/* The whole type has a node, and so has each field and each length. */
static size_t count_nodes(const char *description)
{
    size_t count = 1;
    for (const char *at = description; *at; at++)
        count += *at == ':' || *at == '[';
    return count;
}

int snapbus_type_open(const char *description, snapbus_type **type)
{
    *type = NULL;
    size_t size = strnlen(description, SNAPBUS_TYPE_MAX + 1);
    if (size > SNAPBUS_TYPE_MAX)
        return sb_fail(EINVAL, "bad type: it is over the limit of %d bytes", SNAPBUS_TYPE_MAX);
    size_t nodes = count_nodes(description);
    snapbus_type *made = malloc(sizeof *made + nodes * sizeof *made->nodes + 2 * (size + 1));
    if (!made)
        return sb_fail_memory();

    char *text = (char *)(made->nodes + nodes);
    struct parser p = {description, description, made->nodes, text, text + size + 1};
    take(&p, 0);
    const struct node *root = parse_type(&p, 0);
    if (root && *p.at)
        root = fail(&p, "expected nothing more");
    if (!root) {
        free(made);
        return -EINVAL;
    }
    *p.text = '\0';
    made->text = text;
    made->layout = &root->layout;
    *type = made;
    return 0;
}

void snapbus_type_close(snapbus_type *type)
{
    free(type);
}

const char *snapbus_type_text(const snapbus_type *type)
{
    return type->text;
}

const struct snapbus_layout *snapbus_type_layout(const snapbus_type *type)
{
    return type->layout;
}
