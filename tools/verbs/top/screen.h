/* What `top` draws: the table of keys, and the pane of one key below it. */
#pragma once

#include "verbs/top/pane.h"

struct screen {
    struct cursor cursor;
    char selected[SB_STREAM_KEY_MAX + 1]; /* the cursor follows it while the pane is open */
    bool typing;                          /* the filter */
    struct pane pane;
};

void screen_draw(struct screen *screen, struct model *model);
