/* Type descriptions: their grammar, and their canonical spelling.
 *
 *     type   = base { "[" [ length ] "]" }
 *     base   = name [ enum ] | [ path ] "{" field { "," field } [ "," "..." ] "}"
 *     field  = name ":" type
 *     enum   = "(" name [ "=" integer ] { "," name [ "=" integer ] } ")"
 *
 * A path is a name that may also have '/' and '.'. Only the whole type can have "...".
 */
#include <stdlib.h>
#include <string.h>

#include "codec/nodes.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define BLANKS " \t\r\n"
#define TOO_DEEP "it nests deeper than the limit of 32"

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

/* Each function that parses returns a node, or NULL with the message set. */
struct parser {
    const char *start;
    const char *at;

    /* Where the next of each goes. There is room for all. */
    struct sb_node *node;
    struct snapbus_enumerator *enumerator;
    char *text;
    char *name;
};

static struct sb_node *fail(const struct parser *p, const char *cause)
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
    p->at += strspn(p->at, BLANKS);
}

static bool take_if(struct parser *p, char character)
{
    if (*p->at != character)
        return false;
    take(p, 1);
    return true;
}

static struct sb_node *add_node(struct parser *p, struct sb_node node, uint32_t size)
{
    if (node.height > SB_NESTING_MAX)
        return fail(p, TOO_DEEP);
    node.layout.size = size;
    *p->node = node;
    return p->node++;
}

static bool is_next(const struct parser *p, size_t size, const char *name)
{
    return strncmp(name, p->at, size) == 0 && !name[size];
}

static const char *copy_name(struct parser *p, size_t size)
{
    const char *name = p->name;
    p->name = sb_copy_text(p->name, p->at, size) + 1;
    take(p, size);
    return name;
}

/* Copies the name that is next. Returns NULL if there is none. */
static const char *take_name(struct parser *p)
{
    size_t size = strspn(p->at, NAME_CHARACTERS);
    if (!size || strspn(p->at, DIGITS))
        return NULL;
    return copy_name(p, size);
}

static bool holds(const struct snapbus_layout *integer, int64_t value)
{
    unsigned bits = 8 * integer->size;
    if (integer->kind == SNAPBUS_KIND_UNSIGNED)
        return value >= 0 && (bits == 64 || value < INT64_C(1) << bits);
    return bits == 64 || (value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1));
}

/* Returns the cause of a failure, or NULL. The canonical text has only the values that do not
 * follow from the one before. */
static const char *parse_enumerator(struct parser *p, const struct snapbus_layout *integer)
{
    struct snapbus_enumerator *made = p->enumerator;
    bool has_next = made == integer->enumerators || made[-1].value < INT64_MAX;
    int64_t next = made != integer->enumerators && has_next ? made[-1].value + 1 : 0;
    *made = (struct snapbus_enumerator){take_name(p), next};
    if (!made->name)
        return "expected a name of letters, digits and '_'";
    char *end_of_name = p->text;
    bool fits = has_next;
    if (take_if(p, '=')) {
        size_t sign = *p->at == '-';
        size_t digits = strspn(p->at + sign, DIGITS);
        if (!digits || (p->at[sign] == '0' && sign + digits > 1))
            return "expected a decimal integer";
        errno = 0;
        made->value = strtoll(p->at, NULL, 10);
        fits = errno == 0;
        take(p, sign + digits);
    }
    if (!fits || !holds(integer, made->value))
        return "the enum's integer cannot hold this value, or it is over 2^63 - 1";
    if (has_next && made->value == next)
        p->text = end_of_name;
    for (const struct snapbus_enumerator *other = integer->enumerators; other < made; other++)
        if (other->value == made->value || strcmp(other->name, made->name) == 0)
            return "the enum has this name or value twice";
    p->enumerator++;
    return NULL;
}

static struct sb_node *parse_enum(struct parser *p, struct sb_node *node)
{
    struct snapbus_layout *integer = &node->layout;
    if (integer->kind != SNAPBUS_KIND_UNSIGNED && integer->kind != SNAPBUS_KIND_SIGNED)
        return fail(p, "only an integer can have names");
    integer->enumerators = p->enumerator;
    do {
        const char *cause = parse_enumerator(p, integer);
        if (cause)
            return fail(p, cause);
        integer->enumerator_count++;
    } while (take_if(p, ','));
    return take_if(p, ')') ? node : fail(p, "expected ',' or ')'");
}

static struct sb_node *parse_scalar(struct parser *p, bool nested)
{
    size_t size = strspn(p->at, NAME_CHARACTERS);
    for (size_t i = 0; i < SB_COUNT(scalars); i++) {
        if (!is_next(p, size, scalars[i].name))
            continue;
        take(p, size);
        if (scalars[i].kind == SNAPBUS_KIND_JSON && (nested || *p->at == '['))
            return fail(p, "json cannot be in an array or record (use text)");
        if (scalars[i].kind == SNAPBUS_KIND_CHARS && *p->at != '[')
            return fail(p, "char needs a length, as in char[16]");
        struct sb_node node = {{.kind = scalars[i].kind, .align = SB_MAX(scalars[i].size, 1U)}};
        struct sb_node *added = add_node(p, node, scalars[i].size);
        return added && take_if(p, '(') ? parse_enum(p, added) : added;
    }
    return fail(p, "expected bytes, text, json, bool, u8 to u64, i8 to i64, f32, f64, char or '{'");
}

/* As in C, the last length is the innermost. After "char", it is the length of the string. */
static struct sb_node *parse_lengths(struct parser *p, struct sb_node *base, int nesting)
{
    if (!take_if(p, '['))
        return base;
    if (nesting == SB_NESTING_MAX)
        return fail(p, TOO_DEEP);
    size_t digits = strspn(p->at, DIGITS);
    bool varies = *p->at == ']';
    if (!varies && (!digits || *p->at == '0'))
        return fail(p, "expected a length of 1 or more");
    uint64_t count = digits > 10 ? UINT32_MAX : strtoull(p->at, NULL, 10);
    if (count > SNAPBUS_VALUE_MAX)
        return fail(p, SB_TOO_LARGE);
    take(p, digits);
    if (!take_if(p, ']'))
        return fail(p, "expected ']'");
    const struct sb_node *element = parse_lengths(p, base, nesting + 1);
    if (!element)
        return NULL;

    bool is_string = element == base && base->layout.kind == SNAPBUS_KIND_CHARS;
    if (is_string && varies)
        return fail(p, "char needs a length, as in char[16] (or use text, or u8[])");
    if (is_string)
        return add_node(p, *base, (uint32_t)count);
    struct sb_node array = {
        .layout = {.kind = SNAPBUS_KIND_ARRAY, .count = (uint32_t)count, .child = &element->layout},
        .height = element->height + 1,
    };
    return add_node(p, array, 0);
}

static struct sb_node *parse_type(struct parser *p, int nesting);

static struct sb_node *parse_field(struct parser *p, const struct snapbus_layout *record,
                                   int nesting)
{
    size_t size = strspn(p->at, NAME_CHARACTERS);
    if (!size || strspn(p->at, DIGITS))
        return fail(p, "expected a field name of letters, digits and '_'");
    for (const struct snapbus_layout *other = record->child; other; other = other->next)
        if (is_next(p, size, other->name))
            return fail(p, "the record has this field twice");
    const char *name = take_name(p);
    if (!take_if(p, ':'))
        return fail(p, "expected ':'");
    struct sb_node *field = parse_type(p, nesting + 1);
    if (field)
        field->layout.name = name;
    return field;
}

static struct sb_node *parse_record(struct parser *p, const char *name, int nesting)
{
    struct sb_node record = {{.kind = SNAPBUS_KIND_RECORD, .type_name = name}};
    const struct snapbus_layout **last = &record.layout.child;
    do {
        if (record.layout.count && strncmp(p->at, "...", 3) == 0) {
            take(p, 3);
            if (nesting || *p->at != '}' || p->at[1 + strspn(p->at + 1, BLANKS)])
                return fail(p, "'...' can only end a record that is the whole type");
            break;
        }
        struct sb_node *field = parse_field(p, &record.layout, nesting);
        if (!field)
            return NULL;
        record.layout.count++;
        record.height = SB_MAX(record.height, field->height + 1);
        *last = &field->layout;
        last = &field->layout.next;
    } while (take_if(p, ','));
    if (!take_if(p, '}'))
        return fail(p, "expected ',' or '}'");
    return add_node(p, record, 0);
}

/* Returns NULL unless a record with a name is next. */
static const char *take_record_name(struct parser *p)
{
    size_t size = strspn(p->at, NAME_CHARACTERS "/.");
    if (!size || strspn(p->at, DIGITS "/.") || p->at[size + strspn(p->at + size, BLANKS)] != '{')
        return NULL;
    return copy_name(p, size);
}

static struct sb_node *parse_type(struct parser *p, int nesting)
{
    if (nesting > SB_NESTING_MAX)
        return fail(p, TOO_DEEP);
    const char *name = take_record_name(p);
    struct sb_node *base =
        take_if(p, '{') ? parse_record(p, name, nesting) : parse_scalar(p, nesting > 0);
    if (!base)
        return NULL;
    return parse_lengths(p, base, 0);
}

static size_t count_of(const char *description, const char *characters)
{
    size_t count = 0;
    for (const char *at = description; *at; at++)
        count += strchr(characters, *at) != NULL;
    return count;
}

int snapbus_type_open(const char *description, snapbus_type **type)
{
    *type = NULL;
    size_t size = strnlen(description, SNAPBUS_TYPE_MAX + 1);
    if (size > SNAPBUS_TYPE_MAX)
        return sb_fail(EINVAL, "bad type: it is over the limit of %d bytes", SNAPBUS_TYPE_MAX);
    /* The whole type has a node, and so has each field and each length. */
    size_t nodes = 1 + count_of(description, ":[");
    size_t names = strchr(description, '(') ? count_of(description, "(,") : 0;
    snapbus_type *made = malloc(sizeof *made + nodes * sizeof *made->nodes +
                                names * sizeof(struct snapbus_enumerator) + 2 * (size + 1));
    if (!made)
        return sb_fail_memory();

    struct snapbus_enumerator *enumerators = (void *)(made->nodes + nodes);
    char *text = (char *)(enumerators + names);
    struct parser p = {description, description, made->nodes, enumerators, text, text + size + 1};
    take(&p, 0);
    const struct sb_node *root = parse_type(&p, 0);
    if (root && *p.at)
        root = fail(&p, "expected nothing more");
    *p.text = '\0';
    made->text = text;
    made->layout = root ? &root->layout : NULL;
    made->node_count = (size_t)(p.node - made->nodes);
    if (!root || sb_type_lay_out(made) < 0) {
        free(made);
        return -EINVAL;
    }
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
