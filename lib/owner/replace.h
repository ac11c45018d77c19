/* Putting another region in the place of a host's own, for a resize or a migration.
 *
 * The new region is filled under another name, and then the two files exchange their names. So the
 * bus's name always leads to a whole bus, whenever the writer dies.
 */
#pragma once

#include "owner/store.h"

struct sb_replacement {
    struct sb_store store; /* on the new region */
    int fd;
    char path[SB_PATH_MAX]; /* the other name; empty if there is no such file */
};

/* Makes an empty region with the old one's bus id. `options` give the file its group and mode. End
 * the replacement after a failure too. */
int sb_replacement_begin(struct sb_replacement *replacement, const struct sb_paths *paths,
                         const struct snapbus_writer_options *options, uint64_t bus_id,
                         struct sb_measures measures);

/* For a region that has been filled. It takes the old one's statistics and lineage, and its name.
 * The old one is marked as removed. After a failure nothing has changed. */
int sb_replacement_exchange(struct sb_replacement *replacement, const struct sb_paths *paths,
                            struct sb_region *old);

/* Deletes the file that has the other name, and lets go of `store` and `fd`. */
void sb_replacement_end(struct sb_replacement *replacement);

static inline struct sb_region *sb_replacement_region(struct sb_replacement *replacement)
{
    return &replacement->store.region;
}
