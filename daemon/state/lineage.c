#include "state/lineage.h"

static uint64_t count_of(const struct sb_region *region)
{
    return sb_atomic_load(&region->header->ancestor_count, relaxed);
}

/* The place after the newest is left out, since a daemon may have died while writing it. */
static uint64_t oldest_of(const struct sb_region *region)
{
    uint64_t count = count_of(region);
    return count - SB_MIN(count, SB_ANCESTORS - 1U);
}

static struct sb_ancestor ancestor_at(const struct sb_region *region, uint64_t number)
{
    struct sb_ancestor ancestor;
    memcpy(&ancestor, region->header->ancestors[number % SB_ANCESTORS], sizeof ancestor);
    return ancestor;
}

struct sb_ancestor lineage_present(const struct sb_region *region)
{
    uint64_t epoch = sb_atomic_load(&region->header->epoch, relaxed);
    return (struct sb_ancestor){region->bus_id, epoch, sb_region_generation(region)};
}

void lineage_add(struct sb_region *region, struct sb_ancestor ancestor)
{
    /* No writer has served that bus yet, so nobody will ask for it. */
    if (!ancestor.epoch)
        return;
    uint64_t count = count_of(region);
    struct sb_ancestor newest = ancestor_at(region, count - 1);
    if (count && memcmp(&newest, &ancestor, sizeof ancestor) == 0)
        return;
    memcpy(region->header->ancestors[count % SB_ANCESTORS], &ancestor, sizeof ancestor);
    sb_compiler_fence();
    sb_atomic_store(&region->header->ancestor_count, count + 1, relaxed);
}

enum sb_inheritance lineage_find(const struct sb_region *region, uint64_t bus_id, uint64_t epoch,
                                 uint64_t *generation)
{
    bool has_forgotten = oldest_of(region) > 0;
    enum sb_inheritance inheritance = has_forgotten ? SB_INHERITS_UNKNOWN : SB_INHERITS_NOTHING;
    *generation = 0;
    for (uint64_t number = oldest_of(region); number < count_of(region); number++) {
        struct sb_ancestor ancestor = ancestor_at(region, number);
        if (ancestor.bus_id != bus_id)
            continue;
        *generation = ancestor.generation;
        if (ancestor.epoch == epoch)
            return SB_INHERITS_EXACTLY;
        inheritance = SB_INHERITS_AT_MOST;
        if (ancestor.epoch > epoch)
            return inheritance;
    }
    if (bus_id != region->bus_id)
        return inheritance;
    *generation = sb_region_generation(region);
    return SB_INHERITS_AT_MOST;
}

int lineage_export(const struct sb_region *region, struct sb_buffer *out)
{
    int r = 0;
    for (uint64_t number = oldest_of(region); r == 0 && number < count_of(region); number++) {
        struct sb_ancestor ancestor = ancestor_at(region, number);
        r = sb_record_add_bytes(out, SB_OP_ANCESTOR, 0, &ancestor, sizeof ancestor);
    }
    return r;
}

void lineage_import(struct sb_region *region, const struct sb_buffer *saved)
{
    struct sb_records records = sb_records_in(saved);
    struct sb_record record;
    while (sb_records_next(&records, &record) > 0)
        if (record.op == SB_OP_ANCESTOR)
            lineage_add(region, record.ancestor);
}
