/* Converting a region of format 1. The bus keeps its id, values, versions and history. */
#pragma once

#include "owner/replace.h"

/* Puts a region of today's format in the place of `old`, with the same bus id, values, versions and
 * history. Take the new region over afterwards. After a failure nothing has changed. */
int sb_region_migrate(struct sb_region *old, const struct sb_paths *paths,
                      const struct snapbus_writer_options *options, struct sb_measures measures);
