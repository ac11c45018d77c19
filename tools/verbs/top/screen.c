#include "verbs/top/screen.h"

#include <curses.h>

#include "support/terminal.h"
#include "values/print.h"

enum { HEADING_LINES = 2, FIGURES_WIDTH = 48, STALE_PAIR = 1 };

static const char *const order_names[ORDERS] = {"key", "rate", "bandwidth", "age", "size"};

static void print_writers(FILE *out, const struct model *model)
{
    const struct buses *buses = &model->buses;
    if (buses->count == 1) {
        fprintf(out, "bus '%s': writer %s", buses->names,
                model->attached ? bus_writer_text(&model->status) : "gone with its bus");
        return;
    }
    size_t alive = 0;
    for (size_t i = 0; i < buses->count; i++)
        alive += buses->all[i].is_there && (buses->all[i].status.flags & SNAPBUS_ALIVE);
    fprintf(out, "buses %s: %zu of %zu writers alive", buses->names, alive, buses->count);
}

static void draw_heading(const struct model *model, int key_width)
{
    const struct snapbus_status *status = &model->status;
    FILE *out = scratch();
    print_writers(out, model);
    fprintf(out, ", %" PRIu64 " keys, %.0f commits/s, %s of %s", status->slots, model->commit_rate,
            sb_format_size((double)status->used).text, sb_format_size((double)status->size).text);
    draw_line(0, A_BOLD);
    fprintf(scratch(), "%-*s  %9s %11s %14s %7s  VALUE", key_width, "KEY", "RATE/s", "BANDWIDTH/s",
            "AGE", "VIEWERS");
    draw_line(1, A_UNDERLINE);
}

static void draw_row(struct model *model, struct row *row, int y, int key_width, bool selected)
{
    char key[4 * SB_STREAM_KEY_MAX + 1];
    char age[40];
    char viewers[16] = "-";
    struct snapbus_item item;
    bool stale = sb_staleness(row->info.time_ns, row->max_age_ns, model->now_ns);
    bool known = model_value(model, row, &item);
    int count = model_viewers(model, row);
    if (count >= 0)
        snprintf(viewers, sizeof viewers, "%d", count);
    snprintf(key, sizeof key, "%s", escaped(row->key));
    snprintf(age, sizeof age, "%s%s", stale ? "stale " : "",
             age_text(row->info.time_ns, model->now_ns));

    FILE *out = scratch();
    print_cell(out, key, key_width);
    fprintf(out, "%9.*f %11s %14s %7s  ", row->rate < 99.95, row->rate,
            sb_format_size(row->rate * row->info.size).text, age, viewers);
    if (known)
        print_plain(out, &item, (size_t)COLS);
    else
        fprintf(out, "(%s)", sb_format_size(row->info.size).text);
    draw_line(y, (selected ? A_REVERSE : 0) | (stale ? COLOR_PAIR(STALE_PAIR) : 0));
}

static void draw_footer(const struct screen *screen, const struct model *model)
{
    FILE *out = scratch();
    if (screen->typing || *model->filter) {
        fputs("filter: ", out);
        sb_escape(out, model->filter, strlen(model->filter));
        fprintf(out, "%s (%zu)  ", screen->typing ? "_" : "", model_count(model));
    }
    if (screen->pane.open)
        fputs("Up/Down field  Enter close  q quit", out);
    else if (!screen->typing)
        fprintf(out, "Enter detail  / filter  s sort (%s)  r reverse  q quit",
                order_names[model->order]);
    draw_line(LINES - 1, A_DIM);
}

static void follow_selection(struct screen *screen, const struct model *model)
{
    struct sb_named *named =
        sb_table_find(&model->rows, screen->selected, strlen(screen->selected));
    for (size_t i = 0; screen->pane.open && i < model_count(model); i++)
        if (&model_row(model, i)->named == named)
            screen->cursor.at = (long)i;
}

static int widest_key(const struct model *model, long first, long end)
{
    int width = 3;
    for (long i = first; i < end; i++) {
        int needed = text_width(escaped(model_row(model, (size_t)i)->key));
        width = SB_MAX(width, needed);
    }
    return SB_MIN(width, SB_MAX((COLS - FIGURES_WIDTH) * 2 / 3, 12));
}

void screen_draw(struct screen *screen, struct model *model)
{
    model_arrange(model);
    follow_selection(screen, model);
    int bottom = screen->pane.open ? SB_MAX(LINES / 3, HEADING_LINES + 1) : LINES - 1;
    long count = (long)model_count(model);
    struct cursor *cursor = &screen->cursor;
    cursor_clamp(cursor, count, SB_MAX(bottom - HEADING_LINES, 1));
    long end = SB_MIN(count, cursor->first + bottom - HEADING_LINES);
    int key_width = widest_key(model, cursor->first, end);

    erase();
    if (terminal_has_colour() && has_colors())
        init_pair(STALE_PAIR, COLOR_YELLOW, -1);
    draw_heading(model, key_width);
    for (long i = cursor->first; i < end; i++)
        draw_row(model, model_row(model, (size_t)i), HEADING_LINES + (int)(i - cursor->first),
                 key_width, i == cursor->at);
    const struct row *row = count ? model_row(model, (size_t)cursor->at) : NULL;
    if (row && strcmp(row->key, screen->selected) != 0) {
        snprintf(screen->selected, sizeof screen->selected, "%s", row->key);
        screen->pane = (struct pane){.open = screen->pane.open};
    }
    if (row && screen->pane.open)
        pane_draw(&screen->pane, model, row, bottom);
    draw_footer(screen, model);
    refresh();
}
