/* What `top` draws: the table of keys, and the pane of one key below it. */
#pragma once

#include "verbs/top/model.h"

#define SAMPLES 512

/* A selected line, and the first that is in sight. Drawing brings both into range. */
struct cursor {
    long at;
    long first;
};

struct pane {
    bool open;
    struct cursor cursor; /* among the fields */

    /* The sparkline of the selected field. */
    long sampled_field;
    int64_t sampled_ns;
    size_t sample_count;
    double samples[SAMPLES];
};

struct screen {
    const char *bus;
    struct cursor cursor;
    char selected[SNAPBUS_KEY_MAX + 1]; /* the cursor follows it while the pane is open */
    bool typing;                        /* the filter */
    struct pane pane;
};

void screen_draw(struct screen *screen, struct model *model);

/* In pane.c. It takes the lines from `top` to the last but one. */
void pane_draw(struct pane *pane, struct model *model, const struct row *row, int top);

/* Draws what has been written to the scratch stream as one line. */
void draw_line(int y, unsigned attributes);
void cursor_clamp(struct cursor *cursor, long count, long height);
