#include "verbs/top/lines.h"

#include <curses.h>
#include <stdlib.h>

#include "support/terminal.h"

void draw_line(int y, unsigned attributes)
{
    char *text = must(strdup(scratch_text()));
    FILE *out = scratch();
    fprintf(out, "%*s", COLS - print_cut(out, text, COLS), "");
    attrset(attributes);
    mvaddstr(y, 0, scratch_text());
    free(text);
}

void cursor_clamp(struct cursor *cursor, long count, long height)
{
    cursor->at = SB_MAX(SB_MIN(cursor->at, count - 1), 0);
    cursor->first = SB_MIN(SB_MIN(cursor->first, cursor->at), count - height);
    cursor->first = SB_MAX(SB_MAX(cursor->first, cursor->at - height + 1), 0);
}
