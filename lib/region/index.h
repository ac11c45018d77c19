/* The hash index from key to entry.
 *
 * A reference never moves, so a reader cannot miss a key that stays. Each bucket counts the keys
 * that were placed beyond it, and a search ends where that is 0: deletion leaves no tombstones.
 *
 * A count rises before its reference is stored, and falls after it is cleared. A death in between
 * leaves a count too high or a reference to an empty entry. Readers tolerate both, and a successor
 * mends them.
 *
 * All accesses are relaxed. A key is in the index before the commit that creates it, which orders
 * the reference for everyone who can know of the key, and a reference is only a hint that the entry
 * confirms.
 */
#pragma once

#include "region/region.h"

struct sb_probe {
    uint64_t hash;
    uint32_t distance;
    uint32_t ref;
};

/* Gives the next entry that may hold the key. */
bool sb_index_next(const struct sb_region *region, struct sb_probe *probe, uint32_t *entry);

void sb_index_insert(struct sb_region *region, uint64_t hash, uint32_t entry);
void sb_index_erase(struct sb_region *region, uint64_t hash, uint32_t entry);

/* Drops the references of entries for which `hash_of` returns false, and corrects the counts.
 * Returns the number of references that are left. */
typedef bool sb_hash_of(void *context, uint32_t entry, uint64_t *hash);
int sb_index_mend(struct sb_region *region, sb_hash_of *hash_of, void *context);
