#include "verbs/serve/outline.h"

#include "cli/escape.h"
#include "support/terminal.h"
#include "values/fields.h"
#include "values/input.h"
#include "values/number.h"
#include "values/print.h"
#include "verbs/serve/document.h"

enum {
    UNDRAWN_MOST = 32, /* numbers in a field that gets rows and no picture */
    PICTURES_MOST = 16,
};

struct outline {
    struct reply *reply;
    struct outline_limits limits;
    struct sb_buffer path;
    size_t rows;
    size_t pictures;
    bool has_omitted;
};

static FILE *begin_part(struct outline *outline)
{
    FILE *out = outline->reply->json.out;
    fputs(outline->rows + outline->pictures ? ",{\"name\":" : "{\"name\":", out);
    print_string(out, outline->path.size ? (const char *)outline->path.data : "",
                 outline->path.size);
    return out;
}

/* Its text is in the scratch stream. */
static void add_row(struct outline *outline, const char *kind, bool is_cut)
{
    if (outline->rows == outline->limits.rows) {
        outline->has_omitted = true;
        return;
    }
    FILE *out = begin_part(outline);
    outline->rows++;
    fprintf(out, ",\"kind\":\"%s\",\"cut\":%s,\"text\":", kind, is_cut ? "true" : "false");
    const char *text = scratch_text();
    print_string(out, text, strlen(text));
    fputc('}', out);
}

/* Lines stay lines, and a cut splits no character. */
static void add_text(struct outline *outline, const char *kind, const char *text, size_t size)
{
    size_t shown = SB_MIN(size, outline->limits.length);
    for (int i = 0; i < 3 && shown && shown < size && (text[shown] & 0xc0) == 0x80; i++)
        shown--;
    FILE *out = scratch();
    for (size_t at = 0; at < shown;) {
        const char *end = memchr(text + at, '\n', shown - at);
        size_t length = end ? (size_t)(end - text) - at : shown - at;
        sb_escape(out, text + at, length);
        if (end)
            fputc('\n', out);
        at += length + 1;
    }
    add_row(outline, kind, shown < size);
}

static bool is_numeric(const struct snapbus_layout *layout)
{
    return is_number(layout) || layout->kind == SNAPBUS_KIND_BOOL;
}

static void print_channel(FILE *out, const struct snapbus_layout *layout)
{
    char letter = 'u';
    if (layout->kind == SNAPBUS_KIND_FLOAT)
        letter = 'f';
    else if (layout->kind == SNAPBUS_KIND_SIGNED)
        letter = 'i';
    fprintf(out, "{\"name\":\"%s\",\"element\":\"%c%u\",\"offset\":%u,\"bool\":%s}",
            layout->name ? layout->name : "", letter, 8 * layout->size, layout->offset,
            layout->kind == SNAPBUS_KIND_BOOL ? "true" : "false");
}

/* The channels of an array's innermost element: itself, or the numbers among its fields. */
static size_t print_channels(FILE *out, const struct snapbus_layout *leaf)
{
    size_t count = 0;
    const struct snapbus_layout *first = leaf->kind == SNAPBUS_KIND_RECORD ? leaf->child : leaf;
    for (const struct snapbus_layout *each = first; each; each = each->next) {
        if (!is_numeric(each))
            continue;
        if (out && count)
            fputc(',', out);
        if (out)
            print_channel(out, each);
        count++;
    }
    return count;
}

/* Returns how many numbers the picture has, or 0 if the array gets none. */
static size_t add_picture(struct outline *outline, const struct snapbus_part *array)
{
    const struct snapbus_layout *leaf = array->layout->child;
    size_t leaves = array->count;
    for (; leaf->kind == SNAPBUS_KIND_ARRAY; leaf = leaf->child)
        leaves *= leaf->count;
    bool is_record = leaf->kind == SNAPBUS_KIND_RECORD;
    size_t numbers = leaves * print_channels(NULL, leaf);
    if (!numbers || (is_record && leaves != array->count) || outline->pictures == PICTURES_MOST)
        return 0;
    if (numbers <= UNDRAWN_MOST && outline->path.size)
        return 0;
    FILE *out = begin_part(outline);
    outline->pictures++;
    fprintf(out, ",\"kind\":\"array\",\"start\":%zu,\"stride\":%u,\"shape\":[%zu",
            reply_align(outline->reply), leaf->fixed_size, array->count);
    for (const struct snapbus_layout *inner = array->layout->child; inner != leaf;
         inner = inner->child)
        fprintf(out, ",%u", inner->count);
    fputs("],\"channels\":[", out);
    print_channels(out, leaf);
    fputs("]}", out);
    fwrite(array->data, leaf->fixed_size, leaves, outline->reply->bytes.out);
    return is_record ? 0 : numbers;
}

static void add_part(struct outline *outline, const struct snapbus_part *part);

static void add_fields(struct outline *outline, const struct snapbus_part *record)
{
    size_t before = outline->path.size;
    for (const struct snapbus_layout *field = record->layout->child; field; field = field->next) {
        struct snapbus_part part;
        if (before)
            *(char *)must(sb_buffer_extend(&outline->path, 1)) = '.';
        size_t size = strlen(field->name);
        memcpy(must(sb_buffer_extend(&outline->path, size)), field->name, size);
        if (snapbus_part_field(record, field, &part) == 0)
            add_part(outline, &part);
        outline->path.size = before;
    }
}

static void add_elements(struct outline *outline, const struct snapbus_part *array)
{
    if (add_picture(outline, array) > FIELD_ARRAY_MOST)
        return;
    size_t before = outline->path.size;
    for (size_t i = 0; i < array->count && !outline->has_omitted; i++) {
        struct snapbus_part part;
        path_add_child(&outline->path, &(struct child){.index = i});
        if (snapbus_part_element(array, i, &part) == 0)
            add_part(outline, &part);
        outline->path.size = before;
    }
}

static void add_part(struct outline *outline, const struct snapbus_part *part)
{
    const struct snapbus_layout *layout = part->layout;
    if (layout->kind == SNAPBUS_KIND_RECORD) {
        add_fields(outline, part);
    } else if (layout->kind == SNAPBUS_KIND_ARRAY && part->count) {
        add_elements(outline, part);
    } else if (layout->kind == SNAPBUS_KIND_TEXT) {
        add_text(outline, "text", part->data, part->count);
    } else if (layout->kind == SNAPBUS_KIND_CHARS) {
        add_text(outline, "text", part->data, strnlen(part->data, layout->size));
    } else if (layout->kind == SNAPBUS_KIND_BYTES) {
        size_t shown = SB_MIN(part->count, outline->limits.length / 2);
        print_hex(scratch(), part->data, shown);
        add_row(outline, "bytes", shown < part->count);
    } else {
        print_part(scratch(), part, SIZE_MAX);
        add_row(outline, is_numeric(layout) ? "number" : "other", false);
    }
}

/* The same as add_picture(), for JSON. The page parses the text, and finds the shape. */
static size_t add_json_picture(struct outline *outline, struct node node)
{
    size_t numbers = 1;
    for (const char *at = node.start; at < node.end; at++) {
        if (!strchr("0123456789+-.eE[],", *at))
            return 0;
        numbers += *at == ',';
    }
    if (outline->pictures == PICTURES_MOST || (numbers <= UNDRAWN_MOST && outline->path.size))
        return 0;
    FILE *out = begin_part(outline);
    outline->pictures++;
    fputs(",\"kind\":\"array\",\"json\":\"", out);
    fwrite(node.start, 1, (size_t)(node.end - node.start), out);
    fputs("\"}", out);
    return numbers;
}

static void add_node(struct outline *outline, struct node node)
{
    if (!node_has_children(node)) {
        const char *kind = strchr("\"n[{", *node.start) ? "other" : "number";
        add_text(outline, kind, node.start, (size_t)(node.end - node.start));
        return;
    }
    if (add_json_picture(outline, node) > FIELD_ARRAY_MOST)
        return;
    size_t before = outline->path.size;
    for (struct child child = {0}; !outline->has_omitted && node_next(node, &child);) {
        path_add_child(&outline->path, &child);
        add_node(outline, child.node);
        outline->path.size = before;
    }
}

static void add_document(struct outline *outline, const char *text, size_t size)
{
    struct json json = {0};
    if (!memchr(text, '\0', size) && json_parse_text(&json, text, size) == 0) {
        const char *compact = (const char *)json.text.data;
        add_node(outline, (struct node){compact, compact + json.text.size});
    } else {
        add_text(outline, "text", text, size);
    }
    json_deinit(&json);
}

void outline_print(struct reply *reply, const struct snapbus_item *item,
                   struct outline_limits limits)
{
    struct outline outline = {reply, limits};
    struct snapbus_part whole;
    fputs(",\"parts\":[", reply->json.out);
    if (item_open(item, &whole) < 0)
        add_text(&outline, "other", snapbus_error(), strlen(snapbus_error()));
    else if (whole.layout->kind == SNAPBUS_KIND_JSON)
        add_document(&outline, item->value, item->info.size);
    else
        add_part(&outline, &whole);
    fprintf(reply->json.out, "],\"omitted\":%s", outline.has_omitted ? "true" : "false");
    sb_buffer_free(&outline.path);
}
