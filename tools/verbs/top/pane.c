#include "verbs/top/pane.h"

#include <curses.h>
#include <math.h>
#include <stdlib.h>

#include "support/terminal.h"
#include "values/identity.h"
#include "values/number.h"
#include "values/print.h"

enum { PANE_HEADING_LINES = 3 };

/* A scalar, a string or an empty array within a value. */
struct field {
    struct snapbus_part part;
    char path[256];
};

static long field_count(const struct snapbus_part *part)
{
    const struct snapbus_layout *member = part->layout->child;
    struct snapbus_part inner;
    long count = 0;
    if (part->layout->kind == SNAPBUS_KIND_RECORD) {
        for (; member && snapbus_part_field(part, member, &inner) == 0; member = member->next)
            count += field_count(&inner);
        return count;
    }
    for (size_t i = 0; member && i < part->count && snapbus_part_element(part, i, &inner) == 0;
         i++) {
        if (member->size)
            return (long)part->count * field_count(&inner);
        count += field_count(&inner);
    }
    return SB_MAX(count, 1);
}

/* Each goes down to the member that has that field, and returns its index there. */
static long enter_array(struct field *field, long index)
{
    struct snapbus_part array = field->part;
    size_t at = 0;
    snapbus_part_element(&array, 0, &field->part);
    long count = field_count(&field->part);
    for (; index >= count; count = field_count(&field->part)) {
        long steps = field->part.layout->size ? index / count : 1;
        at += (size_t)steps;
        index -= steps * count;
        snapbus_part_element(&array, at, &field->part);
    }
    size_t used = strlen(field->path);
    snprintf(field->path + used, sizeof field->path - used, "[%zu]", at);
    return index;
}

static long enter_record(struct field *field, long index)
{
    struct snapbus_part record = field->part;
    const struct snapbus_layout *member = record.layout->child;
    for (; snapbus_part_field(&record, member, &field->part) == 0; member = member->next) {
        long count = field_count(&field->part);
        if (index < count || !member->next)
            break;
        index -= count;
    }
    size_t used = strlen(field->path);
    snprintf(field->path + used, sizeof field->path - used, "%s%s", used ? "." : "", member->name);
    return index;
}

static struct field field_at(const struct snapbus_part *whole, long index)
{
    struct field field = {*whole, ""};
    for (;;) {
        if (field.part.layout->kind == SNAPBUS_KIND_RECORD)
            index = enter_record(&field, index);
        else if (field.part.layout->child && field.part.count)
            index = enter_array(&field, index);
        else
            return field;
    }
}

static void sample(struct pane *pane, double number, int64_t now_ns)
{
    if (pane->sampled_field != pane->cursor.at)
        pane->sample_count = 0;
    else if (pane->sampled_ns == now_ns)
        return;
    pane->sampled_field = pane->cursor.at;
    pane->sampled_ns = now_ns;
    pane->samples[pane->sample_count++ % SAMPLES] = number;
}

static void draw_sparkline(const struct pane *pane, const char *path, int y)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t room = (size_t)SB_MIN(SB_MAX(COLS - 28 - (int)strlen(path), 8), SAMPLES);
    size_t first = pane->sample_count - SB_MIN(pane->sample_count, room);
    double least = INFINITY;
    double most = -INFINITY;
    for (size_t i = first; i < pane->sample_count; i++) {
        least = fmin(least, pane->samples[i % SAMPLES]);
        most = fmax(most, pane->samples[i % SAMPLES]);
    }
    FILE *out = scratch();
    fprintf(out, "%s  ", *path ? path : "value");
    for (size_t i = first; i < pane->sample_count; i++) {
        double level = (pane->samples[i % SAMPLES] - least) / (most > least ? most - least : 1);
        fputs(level >= 0 && level <= 1 ? bars[lround(level * 7)] : " ", out);
    }
    fprintf(out, "  %.4g to %.4g", least, most);
    draw_line(y, A_NORMAL);
}

static void draw_fields(struct pane *pane, const struct model *model,
                        const struct snapbus_part *whole, int top)
{
    long count = field_count(whole);
    long height = SB_MAX(LINES - 1 - top, 1);
    cursor_clamp(&pane->cursor, count, height);
    for (long i = pane->cursor.first; i < SB_MIN(count, pane->cursor.first + height); i++) {
        struct field field = field_at(whole, i);
        bool selected = i == pane->cursor.at;
        FILE *out = scratch();
        fprintf(out, "  %-32s ", *field.path ? field.path : "value");
        print_part(out, &field.part, (size_t)COLS);
        draw_line(top + (int)(i - pane->cursor.first), selected ? A_REVERSE : A_NORMAL);
        if (selected && is_number(field.part.layout)) {
            sample(pane, number_value(field.part.layout, field.part.data), model->now_ns);
            draw_sparkline(pane, field.path, top - 1);
        }
    }
}

/* Bytes, text and JSON run on over the pane's lines. */
static void draw_text(const struct snapbus_item *item, int top)
{
    print_plain(scratch(), item, (size_t)LINES * (size_t)COLS);
    attrset(A_NORMAL);
    mvaddstr(top, 0, scratch_text());
}

void pane_draw(struct pane *pane, struct model *model, const struct row *row, int top)
{
    struct snapbus_item item;
    bool known = model_value(model, row, &item);
    FILE *out = scratch();
    sb_escape(out, row->key, strlen(row->key));
    fprintf(out, ": version %" PRIu64 ", generation %" PRIu64 ", %u bytes, depth %u",
            row->info.version, row->info.generation, row->info.size, row->depth);
    if (row->knows_writer)
        fprintf(out, ", by %s", identity_text(&row->writer));
    draw_line(top, A_BOLD | A_UNDERLINE);
    sb_escape(scratch(), item.type, strlen(item.type));
    draw_line(top + 1, A_DIM);
    struct snapbus_part whole;
    if (known && item_open(&item, &whole) == 0 && has_structure(whole.layout))
        draw_fields(pane, model, &whole, top + PANE_HEADING_LINES);
    else if (known)
        draw_text(&item, top + PANE_HEADING_LINES - 1);
}
