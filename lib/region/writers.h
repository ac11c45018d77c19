/* The table of writers, from the numbers in cells and commits to users and names.
 *
 * An entry is a seqlock whose sequence is its number. The committing thread fills it before any
 * commit has that number. It uses the place again only when no cell and no commit in the log has
 * the old number, so only a reader that has kept a number can find it gone.
 */
#pragma once

#include "base/identity.h"
#include "region/region.h"

static inline uint32_t sb_writer_place(uint64_t number)
{
    return number % SB_WRITERS;
}

/* Returns false if the table does not have the number. */
bool sb_writers_read(const struct sb_region *region, uint64_t number,
                     struct snapbus_identity *identity);

/* Gives the place a new number, which it returns. */
uint32_t sb_writers_write(struct sb_region *region, uint32_t place,
                          const struct snapbus_identity *identity);
