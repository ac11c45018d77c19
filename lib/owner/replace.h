/* Putting another region in the place of a host's own, for a resize or a migration.
 *
 * The new region is filled under another name, and then the two files exchange their names. So the
 * bus's name always leads to a whole bus, whenever the writer dies.
 */
#pragma once

#include "owner/store.h"

struct sb_replacement {
    const struct sb_paths *paths;
    const struct snapbus_writer_options *options; /* for the file's group and mode */
    struct sb_region *old;
    struct sb_measures measures;
    uint64_t bus_id; /* 0 for a new one, which is then given here */

    /* Adopts the keys, and ends the restore. */
    int (*fill)(struct sb_store *store, const void *context);
    const void *context;
};

/* No commit may come during or after it: take the new region over. After a failure nothing has
 * changed. */
int sb_region_replace(struct sb_replacement *replacement);
