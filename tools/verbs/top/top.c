#include <curses.h>
#include <unistd.h>

#include "support/stop.h"
#include "support/terminal.h"
#include "verbs/top/screen.h"
#include "verbs/verbs.h"

enum { ESCAPE = 27, RUB_OUT = 127, ESCAPE_DELAY_MS = 25 };

static void type_filter(struct screen *screen, struct model *model, int key)
{
    size_t size = strlen(model->filter);
    if (key == KEY_BACKSPACE || key == RUB_OUT || key == '\b') {
        while (size && (model->filter[--size] & 0xc0) == 0x80)
            continue;
    } else if (key == ESCAPE) {
        size = 0;
    } else if (key >= ' ' && key <= UINT8_MAX && size < SNAPBUS_KEY_MAX) {
        model->filter[size++] = (char)key;
    }
    model->filter[size] = '\0';
    model->outdated = true;
    screen->typing = key != ESCAPE && key != '\n';
}

static void move_cursor(struct cursor *cursor, int key)
{
    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
        cursor->at = SB_MAX(cursor->at - (key == KEY_PPAGE ? LINES / 2 : 1), 0);
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
        cursor->at += key == KEY_NPAGE ? LINES / 2 : 1;
    else if (key == KEY_HOME || key == 'g')
        cursor->at = 0;
    else if (key == KEY_END || key == 'G')
        cursor->at = INT32_MAX / 2;
}

/* Returns false to quit. */
static bool press(struct screen *screen, struct model *model, int key)
{
    if (screen->typing || (key == ESCAPE && !screen->pane.open)) {
        type_filter(screen, model, key);
        return true;
    }
    if (key == '\n' || key == ESCAPE)
        screen->pane.open = !screen->pane.open;
    if (key == 's')
        model->order = (model->order + 1) % ORDERS;
    model->reversed ^= key == 'r';
    model->outdated |= key == 's' || key == 'r';
    screen->typing = key == '/';
    move_cursor(screen->pane.open ? &screen->pane.cursor : &screen->cursor, key);
    return key != 'q';
}

static void interact(struct screen *screen, struct model *model, int64_t interval_ns)
{
    int64_t repaint_ns = 0;
    for (int64_t due_ns = 0; !stop_requested() && isatty(STDIN_FILENO);) {
        if (sb_now_ns() >= due_ns) {
            model_update(model);
            due_ns = sb_deadline_ns(model->now_ns, interval_ns);
        }
        /* A terminal that shrinks and grows again loses text, and ncurses may see no change. */
        if (sb_now_ns() >= repaint_ns) {
            repaint_ns = sb_now_ns() + SB_SECOND;
            redrawwin(stdscr);
        }
        screen_draw(screen, model);
        int64_t left_ns = SB_MIN(due_ns - sb_now_ns(), SB_SECOND);
        timeout((int)(SB_MAX(left_ns, 0) / SB_MILLISECOND) + 1);
        for (int key; (key = getch()) != ERR; timeout(0))
            if (!press(screen, model, key))
                return;
    }
}

static int run(const struct command *command)
{
    static struct screen screen;
    static struct model model;
    int64_t interval_ns = flag_duration(command, "interval", SB_SECOND / 4);
    int r = model_open(&model, command);
    if (r == 0 && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)))
        r = sb_fail(ENOTTY, "top needs a terminal: in a script, use dump or watch");
    stop_on_signals();
    SCREEN *terminal = r < 0 ? NULL : newterm(NULL, stdout, stdin);
    if (terminal) {
        cbreak();
        noecho();
        keypad(stdscr, TRUE);
        curs_set(0);
        set_escdelay(ESCAPE_DELAY_MS);
        if (terminal_has_colour() && start_color() == OK)
            use_default_colors();
        interact(&screen, &model, interval_ns);
        endwin();
        delscreen(terminal);
    } else if (r == 0) {
        r = sb_fail(ENOTTY, "ncurses does not know this terminal: set TERM, to xterm for instance");
    }
    model_close(&model);
    return r;
}

const struct verb top_verb = {
    .name = "top",
    .operands = "[PATTERN...]",
    .summary = "Show live keys with their rates and values",
    .details =
        "Keys: arrows select, Enter shows every field and a sparkline, / filters, s picks the\n"
        "order, r reverses it, and q quits.",
    .examples = "  snapbus top\n"
                "  snapbus top 'robot/*' --interval 100ms",
    .most = ANY_NUMBER,
    .takes_many_buses = true,
    .run = run,
    .flags = {{"interval", "TIME", "between updates; default: 250ms"}},
};
