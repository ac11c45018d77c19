#include "values/parse.h"

#include <ctype.h>
#include <netinet/in.h>
#include <resolv.h>
#include <stdlib.h>

#include "base/names.h"
#include "support/command.h"
#include "values/number.h"

/* The tree is walked in the order of the text, so each number is the next one there. Parts that
 * vary are appended as they come, and put in their legal order at the end. */
struct walk {
    struct sb_buffer *value;
    const char *text;
    char path[256]; /* of the field that failed, filled in on the way out */
};

static int fail_kind(const char *expected, const json_t *tree)
{
    static const char *const kinds[] = {"an object", "an array", "a string", "a number",
                                        "a number",  "true",     "false",    "null"};
    return sb_fail(EINVAL, "expected %s, not %s", expected, kinds[json_typeof(tree)]);
}

static int fail_in(struct walk *walk, int result, const char *step)
{
    char inner[sizeof walk->path];
    memcpy(inner, walk->path, sizeof inner);
    snprintf(walk->path, sizeof walk->path, "%.64s%s%.190s", step,
             *inner && *inner != '[' ? "." : "", inner);
    return result;
}

static int take_number(struct walk *walk, const struct snapbus_layout *node, const json_t *tree,
                       void *to)
{
    if (json_is_string(tree))
        return number_parse(node, json_string_value(tree), json_string_length(tree), to);
    if (!json_is_number(tree))
        return fail_kind("a number", tree);
    const char *start = walk->text;
    while (!strchr("-0123456789NI", *start))
        start = *start == '"' ? json_string_end(start) : start + 1;
    walk->text = start + strcspn(start, ",]}");
    return number_parse(node, start, (size_t)(walk->text - start), to);
}

/* Adds zeros for the elements of the part at `*place`, and moves that to the first of them. */
static int add_elements(struct walk *walk, const struct snapbus_layout *node, size_t count,
                        size_t *place)
{
    struct sb_buffer *value = walk->value;
    size_t start = node->has_spans ? sb_round_up(value->size, sizeof(uint64_t)) : *place;
    uint64_t end = start + (uint64_t)count * (node->child ? node->child->fixed_size : 1);
    if (end > SNAPBUS_VALUE_MAX)
        return sb_fail(EINVAL, "the value would be over the limit of 1 GiB");
    value->size = SB_MIN(value->size, start);
    size_t more = (size_t)end - value->size;
    memset(must(sb_buffer_extend(value, more)), 0, more);
    struct snapbus_span span = {(uint32_t)start, (uint32_t)count};
    if (node->has_spans)
        memcpy(value->data + *place, &span, sizeof span);
    *place = start;
    return 0;
}

/* For text, bytes, json and char[N]. */
static int take_string(struct walk *walk, const struct snapbus_layout *node, const void *text,
                       size_t size, size_t place)
{
    if (node->size && size > node->size)
        return sb_fail(EINVAL, "the text has %zu bytes, too many for char[%u]", size, node->size);
    int r = node->size ? 0 : add_elements(walk, node, size, &place);
    if (r == 0 && size)
        memcpy(walk->value->data + place, text, size);
    return r;
}

static int take_bytes(struct walk *walk, const struct snapbus_layout *node, const json_t *tree,
                      size_t place)
{
    struct sb_buffer bytes = {0};
    int r = value_from_base64(tree, &bytes);
    if (r == 0)
        r = take_string(walk, node, bytes.data, bytes.size, place);
    sb_buffer_free(&bytes);
    return r;
}

static int take(struct walk *walk, const struct snapbus_layout *node, json_t *tree, size_t place);

static int take_array(struct walk *walk, const struct snapbus_layout *node, json_t *tree,
                      size_t place)
{
    const struct snapbus_layout *element = node->child;
    if (!json_is_array(tree))
        return fail_kind("an array", tree);
    if (node->count && json_array_size(tree) != node->count)
        return sb_fail(EINVAL, "expected %u elements, not %zu", node->count, json_array_size(tree));
    int r = node->count ? 0 : add_elements(walk, node, json_array_size(tree), &place);
    for (size_t i = 0; r == 0 && i < json_array_size(tree); i++) {
        r = take(walk, element, json_array_get(tree, i), place + i * element->fixed_size);
        if (r < 0) {
            char step[24];
            snprintf(step, sizeof step, "[%zu]", i);
            return fail_in(walk, r, step);
        }
    }
    return r;
}

static const struct snapbus_layout *find_field(const struct snapbus_layout *field, const char *name)
{
    while (field && strcmp(field->name, name) != 0)
        field = field->next;
    return field;
}

static int take_record(struct walk *walk, const struct snapbus_layout *node, json_t *tree,
                       size_t place)
{
    if (!json_is_object(tree))
        return fail_kind("an object", tree);
    const struct snapbus_layout *field = NULL;
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at)) {
        const char *name = json_object_iter_key(at);
        /* Fields usually come in the type's order. */
        if (field)
            field = find_field(field->next, name);
        if (!field)
            field = find_field(node->child, name);
        int r = field ? take(walk, field, json_object_iter_value(at), place + field->offset)
                      : sb_fail(EINVAL, "the type has no such field");
        if (r < 0)
            return fail_in(walk, r, name);
    }
    if (json_object_size(tree) == node->count)
        return 0;
    field = node->child;
    while (json_object_get(tree, field->name))
        field = field->next;
    return fail_in(walk, sb_fail(EINVAL, "it is missing"), field->name);
}

static int take(struct walk *walk, const struct snapbus_layout *node, json_t *tree, size_t place)
{
    switch (node->kind) {
    case SNAPBUS_KIND_RECORD:
        return take_record(walk, node, tree, place);
    case SNAPBUS_KIND_ARRAY:
        return take_array(walk, node, tree, place);
    case SNAPBUS_KIND_BYTES:
        return take_bytes(walk, node, tree, place);
    case SNAPBUS_KIND_TEXT:
    case SNAPBUS_KIND_CHARS:
        if (!json_is_string(tree))
            return fail_kind("a string", tree);
        return take_string(walk, node, json_string_value(tree), json_string_length(tree), place);
    case SNAPBUS_KIND_BOOL:
        walk->value->data[place] = json_is_true(tree);
        if (!json_is_boolean(tree))
            return fail_kind("true or false", tree);
        return 0;
    default:
        return take_number(walk, node, tree, walk->value->data + place);
    }
}

static uint8_t *resize(struct sb_buffer *value, size_t size)
{
    value->size = 0;
    return must(sb_buffer_extend(value, size));
}

int value_from_base64(const json_t *string, struct sb_buffer *value)
{
    if (!json_is_string(string))
        return fail_kind("a string of base64", string);
    const char *text = json_string_value(string);
    size_t room = json_string_length(string) / 4 * 3 + 3;
    int size = b64_pton(text, resize(value, room), room);
    if (size < 0 || strlen(text) != json_string_length(string))
        return sb_fail(EINVAL, "'%.24s' is not base64", text);
    value->size = (size_t)size;
    return 0;
}

static int take_json(struct walk *walk, const struct snapbus_layout *node, const struct json *json,
                     size_t place)
{
    if (node->kind == SNAPBUS_KIND_JSON && json->has_bare_words)
        return sb_fail(EINVAL,
                       "json has no NaN or Infinity: put it in quotes, or give a float type");
    if (node->kind == SNAPBUS_KIND_JSON)
        return take_string(walk, node, json->text.data, json->text.size, place);
    walk->text = (const char *)json->text.data;
    return take(walk, node, json->tree, place);
}

static int take_typed(struct walk *walk, const struct snapbus_layout *node, const char *text,
                      size_t size, size_t place)
{
    bool is_text = node->kind == SNAPBUS_KIND_TEXT || node->kind == SNAPBUS_KIND_CHARS;
    if (is_text && !sb_utf8_valid(text, size))
        return sb_fail(EINVAL, "the value is not UTF-8, so it needs the type bytes");
    if (is_text || node->kind == SNAPBUS_KIND_BYTES)
        return take_string(walk, node, text, size, place);

    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (text += mark, size -= mark; size && isspace((unsigned char)*text); size--)
        text++;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    if (is_number(node) && !memchr(text, '"', size))
        return number_parse(node, text, size, walk->value->data + place);
    struct json json = {0};
    int r = json_parse_text(&json, text, size);
    if (r == 0)
        r = take_json(walk, node, &json, place);
    json_deinit(&json);
    return r;
}

static int put_in_order(const snapbus_type *type, struct sb_buffer *value)
{
    const char *text = snapbus_type_text(type);
    struct sb_buffer ordered = {0};
    int size = snapbus_type_convert(type, text, value->data, value->size, NULL, 0);
    if (size < 0)
        return size;
    snapbus_type_convert(type, text, value->data, value->size, resize(&ordered, (size_t)size),
                         (size_t)size);
    sb_buffer_free(value);
    *value = ordered;
    return 0;
}

static struct walk begin(const snapbus_type *type, struct sb_buffer *value)
{
    size_t size = snapbus_type_layout(type)->fixed_size;
    memset(resize(value, size), 0, size);
    return (struct walk){value};
}

static int finish(const struct walk *walk, const snapbus_type *type, int result)
{
    if (result < 0 && *walk->path)
        return sb_fail(-result, "field '%s': %s", walk->path, snapbus_error());
    if (result < 0 || !snapbus_type_layout(type)->has_spans)
        return result;
    return put_in_order(type, walk->value);
}

int value_from_json(const snapbus_type *type, const struct json *json, struct sb_buffer *value)
{
    if (snapbus_type_layout(type)->kind == SNAPBUS_KIND_BYTES)
        return value_from_base64(json->tree, value);
    struct walk walk = begin(type, value);
    return finish(&walk, type, take_json(&walk, snapbus_type_layout(type), json, 0));
}

int value_from_text(const snapbus_type *type, const char *text, size_t size,
                    struct sb_buffer *value)
{
    struct walk walk = begin(type, value);
    return finish(&walk, type, take_typed(&walk, snapbus_type_layout(type), text, size, 0));
}

/* Where the part at the end of a path has its own bytes, or its span. */
static size_t place_of(const struct snapbus_part *whole, const char *path,
                       const struct snapbus_layout *layout)
{
    size_t step = strlen(path);
    while (step && !strchr(".[", path[--step]))
        continue;
    char *above = must(strndup(path, step));
    struct snapbus_part parent = *whole;
    snapbus_part_find(whole, above, &parent);
    free(above);
    size_t index = path[step] == '[' ? strtoul(path + step + 1, NULL, 10) : 0;
    size_t start = (size_t)((const char *)parent.data - (const char *)whole->value);
    return start + layout->offset + index * layout->fixed_size;
}

int value_with_field(const struct snapbus_item *item, const char *path, const char *text,
                     size_t size, struct sb_buffer *value)
{
    struct snapbus_part whole;
    struct snapbus_part part;
    int r = item_open(item, &whole);
    if (r < 0)
        return r;
    r = snapbus_part_find(&whole, path, &part);
    if (r < 0)
        return sb_fail(EINVAL, "%s", snapbus_error());
    size_t place = place_of(&whole, path, part.layout);
    memcpy(resize(value, whole.size), whole.value, whole.size);
    memset(value->data + place, 0, part.layout->fixed_size);
    struct walk walk = {value};
    r = take_typed(&walk, part.layout, text, size, place);
    return finish(&walk, type_find(item->type), r < 0 ? fail_in(&walk, r, path) : 0);
}
