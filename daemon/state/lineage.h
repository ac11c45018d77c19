/* Which earlier writers' commits a bus has: a list of ancestors in its header and its state file.
 *
 * Each daemon adds where the last writer left the bus, or where the file that it restored was
 * saved. That tells a producer whether its commits are still there, and a daemon whether a file is
 * its own.
 */
#pragma once

#include "codec/frame.h"
#include "producer/ring.h"
#include "region/region.h"

/* The state of the bus as it is now. */
struct sb_ancestor lineage_present(const struct sb_region *region);

/* Only the latest SB_ANCESTORS - 1 are kept. */
void lineage_add(struct sb_region *region, struct sb_ancestor ancestor);

/* Says up to which generation the bus has the commits of a writer. */
enum sb_inheritance lineage_find(const struct sb_region *region, uint64_t bus_id, uint64_t epoch,
                                 uint64_t *generation);

/* Appends a record for each ancestor, and adds those among some records. */
int lineage_export(const struct sb_region *region, struct sb_buffer *out);
void lineage_import(struct sb_region *region, const struct sb_buffer *saved);
