#include "values/print.h"

#include <netinet/in.h>
#include <resolv.h>

#include "base/names.h"
#include "cli/escape.h"
#include "values/input.h"
#include "values/number.h"

struct printer {
    FILE *out;
    size_t budget; /* of scalars */
    bool exact;
    size_t length; /* of the array that varies */
};

/* Escapes control characters, and with `quoting` also what would end a string. */
static bool print_characters(FILE *out, const char *text, size_t size, bool quoting)
{
    static const char special[] = "\"\\\n\r\t";
    bool valid = true;
    size_t plain = 0;
    for (size_t at = 0, length; at < size; at += SB_MAX(length, 1U)) {
        length = sb_utf8_next(text + at, size - at);
        int point = length ? sb_control_character(text + at, length) : 0xfffd;
        if (point < 0 && !(quoting && (text[at] == '"' || text[at] == '\\')))
            continue;
        const char *named = memchr(special, text[at], sizeof special - 1);
        fwrite(text + plain, 1, at - plain, out);
        plain = at + SB_MAX(length, 1U);
        valid &= length != 0;
        if (named)
            fprintf(out, "\\%c", "\"\\nrt"[named - special]);
        else
            fprintf(out, "\\u%04x", point);
    }
    fwrite(text + plain, 1, size - plain, out);
    return valid;
}

bool print_string(FILE *out, const char *text, size_t size)
{
    fputc('"', out);
    bool valid = print_characters(out, text, size, true);
    fputc('"', out);
    return valid;
}

void print_base64(FILE *out, const void *data, size_t size)
{
    enum { STEP = 3072 };
    char text[STEP / 3 * 4 + 1];
    fputc('"', out);
    for (size_t at = 0; at < size; at += STEP) {
        b64_ntop((const uint8_t *)data + at, SB_MIN(size - at, STEP), text, sizeof text);
        fputs(text, out);
    }
    fputc('"', out);
}

void print_hex(FILE *out, const void *data, size_t size)
{
    for (const uint8_t *byte = data; size--; byte++) {
        fputc_unlocked("0123456789abcdef"[*byte >> 4], out);
        fputc_unlocked("0123456789abcdef"[*byte & 15], out);
    }
}

static void print_node(struct printer *printer, const struct snapbus_layout *node,
                       const char *value);

static void print_members(struct printer *printer, const struct snapbus_layout *node,
                          const char *value)
{
    bool record = node->kind == SNAPBUS_KIND_RECORD;
    const struct snapbus_layout *member = node->child;
    fputc(record ? '{' : '[', printer->out);
    size_t count = node->count ? node->count : printer->length;
    for (size_t i = 0; i < count && printer->budget; i++) {
        if (i)
            fputc(',', printer->out);
        if (!record) {
            print_node(printer, member, value + i * member->size);
            continue;
        }
        fputc_unlocked('"', printer->out);
        fputs_unlocked(member->name, printer->out);
        fputs_unlocked("\":", printer->out);
        print_node(printer, member, value + member->offset);
        member = member->next;
    }
    fputc(record ? '}' : ']', printer->out);
}

static void print_node(struct printer *printer, const struct snapbus_layout *node,
                       const char *value)
{
    if (node->kind == SNAPBUS_KIND_RECORD || node->kind == SNAPBUS_KIND_ARRAY) {
        print_members(printer, node, value);
        return;
    }
    printer->budget--;
    if (node->kind == SNAPBUS_KIND_BOOL) {
        fputs(*value ? "true" : "false", printer->out);
    } else if (node->kind == SNAPBUS_KIND_CHARS) {
        size_t size = strnlen(value, node->size);
        printer->exact &= print_string(printer->out, value, size);
        while (size < node->size)
            printer->exact &= !value[size++];
    } else {
        number_print(printer->out, node, value, true);
    }
}

static bool has_controls(const char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        length = sb_utf8_next(text + at, size - at);
        if (!length || sb_control_character(text + at, length) >= 0)
            return true;
    }
    return false;
}

/* The library does not look inside a value, so it may be no JSON at all. */
static bool print_document(FILE *out, const char *text, size_t size)
{
    struct json json = {0};
    bool valid = !memchr(text, '\0', size) && json_parse_text(&json, text, size) == 0;
    bool exact = valid && json.text.size == size && !has_controls(text, size);
    if (valid)
        print_characters(out, (const char *)json.text.data, json.text.size, false);
    else
        print_string(out, text, size);
    json_deinit(&json);
    return exact;
}

static size_t length_of(const snapbus_type *type, size_t size)
{
    int length = snapbus_type_length(type, size);
    return (size_t)SB_MAX(length, 0);
}

bool print_json(FILE *out, const snapbus_type *type, const void *value, size_t size)
{
    struct printer printer = {out, SIZE_MAX, true, length_of(type, size)};
    switch (snapbus_type_layout(type)->kind) {
    case SNAPBUS_KIND_BYTES:
        print_base64(out, value, size);
        return true;
    case SNAPBUS_KIND_TEXT:
        return print_string(out, value, size);
    case SNAPBUS_KIND_JSON:
        return print_document(out, value, size);
    default:
        print_node(&printer, snapbus_type_layout(type), value);
        return printer.exact;
    }
}

void print_part(FILE *out, const struct snapbus_layout *node, const void *value)
{
    if (is_number(node))
        number_print(out, node, value, false);
    else
        print_node(&(struct printer){out, SIZE_MAX, true}, node, value);
}

void print_array(FILE *out, const struct snapbus_layout *node, const void *value, size_t length)
{
    print_node(&(struct printer){out, SIZE_MAX, true, length}, node, value);
}

void print_plain(FILE *out, const struct snapbus_item *item, size_t enough)
{
    const snapbus_type *type = type_of_item(item);
    const struct snapbus_layout *root = snapbus_type_layout(type);
    size_t size = enough < item->info.size / 4 ? 4 * enough + 4 : item->info.size;
    if (root->kind == SNAPBUS_KIND_BYTES)
        print_hex(out, item->value, size);
    else if (!has_structure(root))
        sb_escape(out, item->value, size);
    else if (root->kind == SNAPBUS_KIND_CHARS)
        sb_escape(out, item->value, strnlen(item->value, size));
    else if (is_number(root))
        number_print(out, root, item->value, false);
    else
        print_node(&(struct printer){out, enough, true, length_of(type, item->info.size)}, root,
                   item->value);
}
