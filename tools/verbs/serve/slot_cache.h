/* The JSON of the slots of one tick, so that a version is printed once however many view it. */
#pragma once

#include "base/table.h"
#include "values/listing.h"

/* Prints the slot, and keeps its text in `cache`. */
void slot_cache_print(struct sb_table *cache, FILE *out, const struct snapbus_item *item,
                      int64_t wall_offset_ns);
void slot_cache_clear(struct sb_table *cache);
