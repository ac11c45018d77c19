#include "values/parse.h"

#include <ctype.h>
#include <netinet/in.h>
#include <resolv.h>

#include "base/names.h"
#include "support/command.h"
#include "values/number.h"

/* The tree is walked in the order of the text, so each number is the next one there. */
struct walk {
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

static int take_chars(const struct snapbus_layout *node, const char *text, size_t size, void *to)
{
    if (size > node->size)
        return sb_fail(EINVAL, "the text has %zu bytes, too many for char[%u]", size, node->size);
    memcpy(to, text, size);
    return 0;
}

static int take(struct walk *walk, const struct snapbus_layout *node, json_t *tree, uint8_t *to);

static int take_array(struct walk *walk, const struct snapbus_layout *node, json_t *tree,
                      uint8_t *to)
{
    const struct snapbus_layout *element = node->child;
    if (!json_is_array(tree))
        return fail_kind("an array", tree);
    if (node->count && json_array_size(tree) != node->count)
        return sb_fail(EINVAL, "expected %u elements, not %zu", node->count, json_array_size(tree));
    for (size_t i = 0; i < json_array_size(tree); i++) {
        int r = take(walk, element, json_array_get(tree, i), to + i * element->size);
        if (r < 0) {
            char step[24];
            snprintf(step, sizeof step, "[%zu]", i);
            return fail_in(walk, r, step);
        }
    }
    return 0;
}

static const struct snapbus_layout *find_field(const struct snapbus_layout *field, const char *name)
{
    while (field && strcmp(field->name, name) != 0)
        field = field->next;
    return field;
}

static int take_record(struct walk *walk, const struct snapbus_layout *node, json_t *tree,
                       uint8_t *to)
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
        int r = field ? take(walk, field, json_object_iter_value(at), to + field->offset)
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

static int take(struct walk *walk, const struct snapbus_layout *node, json_t *tree, uint8_t *to)
{
    switch (node->kind) {
    case SNAPBUS_KIND_RECORD:
        return take_record(walk, node, tree, to);
    case SNAPBUS_KIND_ARRAY:
        return take_array(walk, node, tree, to);
    case SNAPBUS_KIND_CHARS:
        if (!json_is_string(tree))
            return fail_kind("a string", tree);
        return take_chars(node, json_string_value(tree), json_string_length(tree), to);
    case SNAPBUS_KIND_BOOL:
        *to = json_is_true(tree);
        if (!json_is_boolean(tree))
            return fail_kind("true or false", tree);
        return 0;
    default:
        return take_number(walk, node, tree, to);
    }
}

static uint8_t *resize(struct sb_buffer *value, size_t size)
{
    value->size = 0;
    return must(sb_buffer_extend(value, size));
}

static int copy(struct sb_buffer *value, const void *data, size_t size)
{
    memcpy(resize(value, size), data, size);
    return 0;
}

static uint8_t *zeros(struct sb_buffer *value, size_t size)
{
    return memset(resize(value, size), 0, size);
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

/* JSON that is not as the type says fails later, within the least size. */
static uint64_t size_of(const struct snapbus_layout *node, const json_t *tree)
{
    if (node->size)
        return node->size;
    if (node->kind == SNAPBUS_KIND_RECORD) {
        for (node = node->child; node->next;)
            node = node->next;
        tree = json_object_get(tree, node->name);
    }
    return node->offset + (uint64_t)json_array_size(tree) * node->child->size;
}

int value_from_json(const snapbus_type *type, const struct json *json, struct sb_buffer *value)
{
    const struct snapbus_layout *root = snapbus_type_layout(type);
    if (root->kind == SNAPBUS_KIND_BYTES)
        return value_from_base64(json->tree, value);
    if (root->kind == SNAPBUS_KIND_JSON && json->has_bare_words)
        return sb_fail(EINVAL,
                       "json has no NaN or Infinity: put it in quotes, or give a float type");
    if (root->kind == SNAPBUS_KIND_JSON)
        return copy(value, json->text.data, json->text.size);
    if (root->kind == SNAPBUS_KIND_TEXT) {
        if (!json_is_string(json->tree))
            return fail_kind("a string", json->tree);
        return copy(value, json_string_value(json->tree), json_string_length(json->tree));
    }
    struct walk walk = {(const char *)json->text.data, ""};
    uint64_t size = size_of(root, json->tree);
    if (size > SNAPBUS_VALUE_MAX)
        return sb_fail(EINVAL, "the value would be over the limit of 1 GiB");
    int r = take(&walk, root, json->tree, zeros(value, (size_t)size));
    if (r < 0 && *walk.path)
        return sb_fail(-r, "field '%s': %s", walk.path, snapbus_error());
    return r;
}

int value_from_text(const snapbus_type *type, const char *text, size_t size,
                    struct sb_buffer *value)
{
    const struct snapbus_layout *root = snapbus_type_layout(type);
    if ((root->kind == SNAPBUS_KIND_TEXT || root->kind == SNAPBUS_KIND_CHARS) &&
        !sb_utf8_valid(text, size))
        return sb_fail(EINVAL, "the value is not UTF-8: give --type bytes");
    if (root->kind == SNAPBUS_KIND_BYTES || root->kind == SNAPBUS_KIND_TEXT)
        return copy(value, text, size);
    if (root->kind == SNAPBUS_KIND_CHARS)
        return take_chars(root, text, size, zeros(value, root->size));

    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (text += mark, size -= mark; size && isspace((unsigned char)*text); size--)
        text++;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    if (is_number(root) && !memchr(text, '"', size))
        return number_parse(root, text, size, zeros(value, root->size));
    struct json json = {0};
    int r = json_parse_text(&json, text, size);
    if (r == 0)
        r = value_from_json(type, &json, value);
    json_deinit(&json);
    return r;
}
