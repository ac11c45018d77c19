/* The key that a page has open. Its copy is kept, so that a paused page can read more of it. */
#pragma once

#include "verbs/serve/outline.h"
#include "verbs/serve/site.h"

/* All zero has no key. */
struct chosen {
    char *key;
    snapbus_watch *watch; /* it never sleeps: it is there to make snapbus_watched() true */

    /* The copy, if `type` is set. */
    char *type;
    struct snapbus_item item;
    struct snapbus_identity writer;
    uint64_t bus_id;
    int64_t until_us; /* of the pause that it stands for */
    struct sb_buffer value;
    uint64_t held;
};

struct chosen_question {
    const char *shown; /* the tag of the version that the page has already */
    int64_t until_us;  /* when the page was paused, or 0 */
    struct outline_limits limits;
};

/* An empty key closes it. */
void chosen_choose(struct chosen *chosen, const struct site *site, const char *key);
void chosen_close(struct chosen *chosen);

/* Prints the member "value" after a comma, unless the page has that already. `present` has the key,
 * without its value. */
void chosen_print(struct chosen *chosen, const struct site *site, const struct overview *present,
                  const struct chosen_question *question, struct reply *reply);

/* What every account of a key has: some members of JSON, with no comma around them. */
void print_facts(FILE *out, const struct site *site, const struct snapbus_item *item);
