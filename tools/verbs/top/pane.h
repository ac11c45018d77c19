/* The detail pane: every field of one value, a line each, and a sparkline of the selected one. */
#pragma once

#include "verbs/top/lines.h"
#include "verbs/top/model.h"

#define SAMPLES 512

struct pane {
    bool open;
    struct cursor cursor; /* among the fields */

    /* The sparkline of the selected field. */
    long sampled_field;
    int64_t sampled_ns;
    size_t sample_count;
    double samples[SAMPLES];
};

/* It takes the lines from `top` to the last but one. */
void pane_draw(struct pane *pane, struct model *model, const struct row *row, int top);
