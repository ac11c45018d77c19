/* The feeds behind a page's charts: one for each bus, over the keys that are plotted.
 *
 * A feed starts at the oldest commit in the log, and the keys' histories give what is older. When
 * the keys change, or the feed meets a gap, it starts in that way again. */
#pragma once

#include <jansson.h>

#include "verbs/serve/series.h"
#include "verbs/serve/site.h"

#define SERIES_MAX 256

struct plot_feed {
    snapbus_feed *feed;
    char *fields; /* the names of the series that it was opened for */
    bool has_gap;
};

/* All zero has no feed. */
struct plots {
    struct plot_feed feeds[BUSES_MAX];
    uint64_t held;
};

/* Takes the page's list of [key, field, place], and prints the members "forms", "samples" and
 * "series", each after a comma. `present` has those keys, without their values. */
void plots_print(struct plots *plots, const struct site *site, const struct overview *present,
                 const json_t *wanted, struct reply *reply);
void plots_close(struct plots *plots);
