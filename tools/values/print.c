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

static void print_node(struct printer *printer, const struct snapbus_part *part);

static void print_record(struct printer *printer, const struct snapbus_part *record)
{
    const struct snapbus_layout *first = record->layout->child;
    struct snapbus_part part;
    fputc_unlocked('{', printer->out);
    for (const struct snapbus_layout *field = first; field && printer->budget;
         field = field->next) {
        fputs_unlocked(field == first ? "\"" : ",\"", printer->out);
        fputs_unlocked(field->name, printer->out);
        fputs_unlocked("\":", printer->out);
        if (snapbus_part_field(record, field, &part) == 0)
            print_node(printer, &part);
    }
    fputc_unlocked('}', printer->out);
}

static void print_array(struct printer *printer, const struct snapbus_part *array)
{
    struct snapbus_part part;
    fputc_unlocked('[', printer->out);
    for (size_t i = 0; i < array->count && printer->budget; i++) {
        if (i)
            fputc_unlocked(',', printer->out);
        if (snapbus_part_element(array, i, &part) == 0)
            print_node(printer, &part);
    }
    fputc_unlocked(']', printer->out);
}

static void print_chars(struct printer *printer, const char *chars, size_t room)
{
    size_t size = strnlen(chars, room);
    printer->exact &= print_string(printer->out, chars, size);
    while (size < room)
        printer->exact &= !chars[size++];
}

/* As many of some bytes as can fill that many columns. */
static size_t enough_of(size_t size, size_t columns)
{
    return columns < size / 4 ? 4 * columns + 4 : size;
}

static void print_node(struct printer *printer, const struct snapbus_part *part)
{
    const struct snapbus_layout *node = part->layout;
    printer->budget -= !node->child || (node->kind == SNAPBUS_KIND_ARRAY && !part->count);
    switch (node->kind) {
    case SNAPBUS_KIND_RECORD:
        print_record(printer, part);
        break;
    case SNAPBUS_KIND_ARRAY:
        print_array(printer, part);
        break;
    case SNAPBUS_KIND_BYTES:
        print_base64(printer->out, part->data, enough_of(part->count, printer->budget));
        break;
    case SNAPBUS_KIND_TEXT:
        printer->exact &=
            print_string(printer->out, part->data, enough_of(part->count, printer->budget));
        break;
    case SNAPBUS_KIND_CHARS:
        print_chars(printer, part->data, node->size);
        break;
    case SNAPBUS_KIND_BOOL:
        fputs(*(const char *)part->data ? "true" : "false", printer->out);
        break;
    default:
        number_print(printer->out, node, part->data, true);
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

bool print_part_json(FILE *out, const struct snapbus_part *part)
{
    if (part->layout->kind == SNAPBUS_KIND_JSON)
        return print_document(out, part->data, part->count);
    struct printer printer = {out, SIZE_MAX, true};
    print_node(&printer, part);
    return printer.exact;
}

bool print_json(FILE *out, const snapbus_type *type, const void *value, size_t size)
{
    struct snapbus_part whole;
    return snapbus_part_open(type, value, size, &whole) == 0 && print_part_json(out, &whole);
}

void print_part(FILE *out, const struct snapbus_part *part, size_t enough)
{
    const struct snapbus_layout *node = part->layout;
    if (node->kind == SNAPBUS_KIND_BYTES)
        print_hex(out, part->data, enough_of(part->count, enough));
    else if (!has_structure(node))
        sb_escape(out, part->data, enough_of(part->count, enough));
    else if (node->kind == SNAPBUS_KIND_CHARS)
        sb_escape(out, part->data, strnlen(part->data, enough_of(node->size, enough)));
    else if (is_number(node))
        number_print(out, node, part->data, false);
    else
        print_node(&(struct printer){out, enough, true}, part);
}

void print_plain(FILE *out, const struct snapbus_item *item, size_t enough)
{
    const snapbus_type *type = type_of_item(item);
    struct snapbus_part whole;
    if (type && snapbus_part_open(type, item->value, item->info.size, &whole) == 0) {
        print_part(out, &whole, enough);
        return;
    }
    fputc('(', out);
    sb_escape(out, snapbus_error(), strlen(snapbus_error()));
    fputc(')', out);
}
