#include "verbs/export/csv.h"

#include <stdlib.h>

#include "support/terminal.h"
#include "values/fields.h"
#include "values/number.h"
#include "values/print.h"

enum { COLUMNS_MAX = 16384 }; /* as in a spreadsheet */

static const char *const first_columns[] = {"time_ns", "seconds", "key", "version", "deleted"};

#define LAST_COLUMN "gap"

struct column {
    struct sb_named named;
    size_t number;
    char name[];
};

struct cell {
    size_t column;
    const struct snapbus_layout *layout;
    size_t offset;
};

struct row_type {
    struct sb_named named;
    struct csv *csv;
    snapbus_type *type;
    struct sb_buffer cells;
};

static const char *name_start(const char *field)
{
    if (!*field || *field == '[')
        return "value";
    for (size_t i = 0; i < SB_COUNT(first_columns); i++)
        if (strcmp(field, first_columns[i]) == 0)
            return ".";
    return strcmp(field, LAST_COLUMN) == 0 ? "." : "";
}

static const struct column *find_column(struct csv *csv, const char *field)
{
    struct column *made = must(malloc(sizeof *made + sizeof "value" + strlen(field)));
    size_t size = (size_t)(stpcpy(stpcpy(made->name, name_start(field)), field) - made->name);
    const struct sb_named *known = sb_table_find(&csv->columns, made->name, size);
    if (known) {
        free(made);
        return (const struct column *)known;
    }
    made->number = csv->columns.count;
    *(void **)must(sb_buffer_extend(&csv->order, sizeof(void *))) = made;
    return must(sb_table_insert(&csv->columns, &made->named, made->name, size) < 0 ? NULL : made);
}

static int add_cell(void *context, const struct field *field)
{
    struct row_type *row = context;
    struct cell cell = {find_column(row->csv, field->name)->number, field->layout, field->offset};
    if (cell.column + SB_COUNT(first_columns) + 1 >= COLUMNS_MAX)
        return sb_fail(E2BIG, "the keys have over %d fields together: name fewer keys",
                       COLUMNS_MAX);
    return sb_buffer_append(&row->cells, &cell, sizeof cell);
}

static int by_column(const void *left, const void *right)
{
    const struct cell *a = left;
    const struct cell *b = right;
    return (a->column > b->column) - (a->column < b->column);
}

static const struct row_type *find_type(const struct csv *csv, const char *type)
{
    return (const struct row_type *)sb_table_find(&csv->types, type, strlen(type));
}

int csv_add_columns(struct csv *csv, const struct snapbus_item *item)
{
    if ((item->info.flags & SNAPBUS_DELETED) || find_type(csv, item->type))
        return 0;
    struct row_type *row = must(calloc(1, sizeof *row));
    row->csv = csv;
    snapbus_type_open(item->type, &row->type);
    const char *text = snapbus_type_text(must(row->type));
    must(sb_table_insert(&csv->types, &row->named, text, strlen(text)) < 0 ? NULL : row);
    int r = fields_visit(row->type, add_cell, row);
    if (r == 0)
        qsort(row->cells.data, SB_LENGTH(struct cell, &row->cells), sizeof(struct cell), by_column);
    return r;
}

void csv_print_head(const struct csv *csv)
{
    for (size_t i = 0; i < SB_COUNT(first_columns); i++)
        printf("%s%s", i ? "," : "", first_columns[i]);
    for (size_t i = 0; i < csv->columns.count; i++)
        printf(",%s", SB_ARRAY(struct column *, &csv->order)[i]->name);
    puts("," LAST_COLUMN);
}

/* An apostrophe keeps a spreadsheet from taking text for a formula, a number or a date. */
static void print_quoted(const char *text)
{
    putchar('"');
    if (*text && strchr("=+-@' .0123456789", *text))
        putchar('\'');
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar_unlocked(*text);
    }
    putchar('"');
}

/* A backslash is doubled, so that no text looks like the escape of another. */
static void print_text(const char *text, size_t size)
{
    FILE *out = scratch();
    for (const char *end = text + size; text < end;) {
        const char *backslash = memchr(text, '\\', (size_t)(end - text));
        sb_escape(out, text, (size_t)((backslash ? backslash : end) - text));
        if (!backslash)
            break;
        fputs("\\\\", out);
        text = backslash + 1;
    }
    print_quoted(scratch_text());
}

static void print_field(const struct snapbus_part *whole, const struct cell *cell)
{
    struct snapbus_part part;
    if (field_open(whole, cell->layout, cell->offset, &part) < 0)
        return;
    switch (cell->layout->kind) {
    case SNAPBUS_KIND_BYTES:
        print_hex(scratch(), part.data, part.count);
        print_quoted(scratch_text());
        break;
    case SNAPBUS_KIND_JSON:
    case SNAPBUS_KIND_ARRAY:
        print_part_json(scratch(), &part);
        print_quoted(scratch_text());
        break;
    case SNAPBUS_KIND_TEXT:
        print_text(part.data, part.count);
        break;
    case SNAPBUS_KIND_CHARS:
        print_text(part.data, strnlen(part.data, cell->layout->size));
        break;
    default:
        print_part(stdout, &part, SIZE_MAX);
    }
}

static void print_row_start(int64_t date_ns, int64_t since_ns, const char *key)
{
    printf("%" PRId64 ",%.9f,", date_ns, (double)since_ns / 1e9);
    print_text(key, strlen(key));
}

void csv_print_gap(const struct csv *csv, const struct sb_gap *gap, int64_t date_ns,
                   int64_t since_ns)
{
    print_row_start(date_ns, since_ns, gap->key);
    putchar(',');
    if (gap->loss.version)
        printf("%" PRIu64, gap->loss.version);
    for (size_t column = 0; column <= csv->columns.count; column++)
        putchar_unlocked(',');
    puts(",true");
}

int csv_print_row(const struct csv *csv, const struct snapbus_item *item, int64_t since_ns)
{
    bool is_deleted = item->info.flags & SNAPBUS_DELETED;
    const struct row_type *row = is_deleted ? NULL : find_type(csv, item->type);
    if (!row && !is_deleted)
        return sb_fail(ESTALE, "the file has changed while it was read");
    struct snapbus_part whole;
    if (row && item_open(item, &whole) < 0)
        return sb_fail(EBADMSG, "%s; leave that key out, or export JSON", snapbus_error());
    print_row_start(item->info.time_ns, since_ns, item->key);
    if (is_deleted)
        fputs(",,true", stdout);
    else
        printf(",%" PRIu64 ",", item->info.version);
    size_t count = row ? SB_LENGTH(struct cell, &row->cells) : 0;
    size_t next = 0;
    for (size_t column = 0; column < csv->columns.count; column++) {
        putchar_unlocked(',');
        if (next < count && SB_ARRAY(struct cell, &row->cells)[next].column == column)
            print_field(&whole, &SB_ARRAY(struct cell, &row->cells)[next++]);
    }
    puts(",");
    return 0;
}

static void free_type(void *named)
{
    struct row_type *row = named;
    snapbus_type_close(row->type);
    sb_buffer_free(&row->cells);
    free(row);
}

void csv_deinit(struct csv *csv)
{
    sb_table_clear(&csv->types, free_type);
    sb_table_clear(&csv->columns, free);
    sb_buffer_free(&csv->order);
}
