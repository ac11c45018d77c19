#include "region/index.h"

#include <stdlib.h>

static struct sb_bucket *bucket_at(const struct sb_region *region, uint64_t hash, uint32_t distance)
{
    return &region->buckets[((uint32_t)hash + distance) & region->bucket_mask];
}

static uint64_t ref_to(uint64_t hash, uint32_t entry)
{
    return (hash >> 32 << 32) | (entry + 1);
}

bool sb_index_next(const struct sb_region *region, struct sb_probe *probe, uint32_t *entry)
{
    for (; probe->distance <= region->bucket_mask; probe->distance++, probe->ref = 0) {
        const struct sb_bucket *bucket = bucket_at(region, probe->hash, probe->distance);
        while (probe->ref < SB_BUCKET_REFS) {
            uint64_t ref = sb_atomic_load(&bucket->refs[probe->ref++], relaxed);
            *entry = (uint32_t)ref - 1;
            if (ref >> 32 == probe->hash >> 32 && *entry < region->max_slots)
                return true;
        }
        if (!sb_atomic_load(&bucket->passed, relaxed))
            break;
    }
    return false;
}

/* Replaces the first ref that equals `from`, and returns how many buckets it had to pass. */
static uint32_t replace(struct sb_region *region, uint64_t hash, uint64_t from, uint64_t to,
                        int passing)
{
    for (uint32_t distance = 0; distance <= region->bucket_mask; distance++) {
        struct sb_bucket *bucket = bucket_at(region, hash, distance);
        for (int i = 0; i < SB_BUCKET_REFS; i++) {
            if (sb_atomic_load(&bucket->refs[i], relaxed) == from) {
                sb_atomic_store(&bucket->refs[i], to, relaxed);
                return distance;
            }
        }
        if (passing)
            sb_count(&bucket->passed, passing);
    }
    return 0;
}

/* There is always room: the index has more refs than the bus has slots. */
void sb_index_insert(struct sb_region *region, uint64_t hash, uint32_t entry)
{
    replace(region, hash, 0, ref_to(hash, entry), 1);
}

void sb_index_erase(struct sb_region *region, uint64_t hash, uint32_t entry)
{
    for (uint32_t distance = replace(region, hash, ref_to(hash, entry), 0, 0); distance--;)
        sb_count(&bucket_at(region, hash, distance)->passed, -1);
}

int sb_index_mend(struct sb_region *region, sb_hash_of *hash_of, void *context)
{
    uint32_t mask = region->bucket_mask;
    uint32_t *passed = calloc((size_t)mask + 1, sizeof *passed);
    if (!passed)
        return sb_fail_memory();
    int kept = 0;
    for (uint32_t at = 0; at <= mask; at++) {
        for (int i = 0; i < SB_BUCKET_REFS; i++) {
            sb_atomic64 *shared = &region->buckets[at].refs[i];
            uint64_t ref = sb_atomic_load(shared, relaxed);
            uint32_t entry = (uint32_t)ref - 1;
            uint64_t hash;
            if (!ref)
                continue;
            if (!hash_of(context, entry, &hash) || ref != ref_to(hash, entry)) {
                sb_atomic_store(shared, 0, relaxed);
                continue;
            }
            kept++;
            for (uint32_t before = (uint32_t)hash & mask; before != at;
                 before = (before + 1) & mask)
                passed[before]++;
        }
    }
    for (uint32_t at = 0; at <= mask; at++)
        if (sb_atomic_load(&region->buckets[at].passed, relaxed) != passed[at])
            sb_atomic_store(&region->buckets[at].passed, passed[at], relaxed);
    free(passed);
    return kept;
}
