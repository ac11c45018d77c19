/* Marking the keys that are under an ephemeral claim, so that a back-up can leave them out. */
#pragma once

#include "owner/store.h"

struct sb_marker {
    bool (*is_ephemeral)(const void *context, struct sb_pattern key); /* NULL for none */
    const void *context;
};

/* Sets or clears the mark of each key that matches. */
void sb_store_mark_covered(struct sb_store *store, struct sb_pattern pattern,
                           struct sb_marker marker);

/* The same for the keys that the open frame creates. */
void sb_store_mark_new(struct sb_store *store, struct sb_marker marker);
