#include "verbs/top/pane.h"

#include <curses.h>
#include <math.h>
#include <stdlib.h>

#include "support/terminal.h"
#include "values/identity.h"
#include "values/number.h"
#include "values/print.h"

enum { PANE_HEADING_LINES = 3 };

/* A scalar or a string within a value. */
struct field {
    const struct snapbus_layout *node;
    const char *value;
    char path[256];
};

/* `length` is that of the array that varies. */
static long field_count(const struct snapbus_layout *node, long length)
{
    const struct snapbus_layout *member = node->child;
    if (node->kind == SNAPBUS_KIND_ARRAY)
        return (node->count ? (long)node->count : length) * field_count(member, length);
    long count = !member;
    for (; member; member = member->next)
        count += field_count(member, length);
    return count;
}

static struct field field_at(const snapbus_type *type, const void *value, long length, long index)
{
    struct field field = {snapbus_type_layout(type), value, ""};
    for (const struct snapbus_layout *member; field.node->child; field.node = member) {
        member = field.node->child;
        size_t used = strlen(field.path);
        long count = field_count(member, length);
        if (field.node->kind == SNAPBUS_KIND_ARRAY) {
            snprintf(field.path + used, sizeof field.path - used, "[%ld]", index / count);
            field.value += index / count * member->size;
            index %= count;
            continue;
        }
        for (; index >= count; count = field_count(member, length)) {
            index -= count;
            member = member->next;
        }
        snprintf(field.path + used, sizeof field.path - used, "%s%s", used ? "." : "",
                 member->name);
        field.value += member->offset;
    }
    return field;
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

static void draw_fields(struct pane *pane, const struct model *model, const snapbus_type *type,
                        const struct snapbus_item *item, int top)
{
    long length = snapbus_type_length(type, item->info.size);
    long count = field_count(snapbus_type_layout(type), length);
    long height = SB_MAX(LINES - 1 - top, 1);
    cursor_clamp(&pane->cursor, count, height);
    for (long i = pane->cursor.first; i < SB_MIN(count, pane->cursor.first + height); i++) {
        struct field field = field_at(type, item->value, length, i);
        bool selected = i == pane->cursor.at;
        FILE *out = scratch();
        fprintf(out, "  %-32s ", *field.path ? field.path : "value");
        print_part(out, field.node, field.value);
        draw_line(top + (int)(i - pane->cursor.first), selected ? A_REVERSE : A_NORMAL);
        if (selected && is_number(field.node)) {
            sample(pane, number_value(field.node, field.value), model->now_ns);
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
    const snapbus_type *type = known ? type_of_item(&item) : NULL;
    if (type && has_structure(snapbus_type_layout(type)))
        draw_fields(pane, model, type, &item, top + PANE_HEADING_LINES);
    else if (type)
        draw_text(&item, top + PANE_HEADING_LINES - 1);
}
