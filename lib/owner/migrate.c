#include "owner/migrate.h"

#include "owner/restore.h"

/* Format 1 differs in its blocks. Each has its key and its own copy of its type, cells of whole
 * cache lines, and two of its options in a spare word of its first cells. Its times are on
 * CLOCK_MONOTONIC. */
struct old_block {
    uint64_t head;
    uint64_t first;
    int64_t max_age_ns;
    uint32_t capacity;
    uint32_t depth;
    uint32_t key_size;
    uint32_t type_size;
    char text[];
};

#define TTL_IN_SECONDS (UINT32_C(1) << 31) /* otherwise it is in milliseconds */

static int fail_damaged(void)
{
    return sb_fail(EBADMSG, "the bus is damaged: a slot is impossible");
}

/* The side of an entry that holds at the last generation, or NULL. */
static const struct sb_side *committed_side(const struct sb_region *region, uint32_t number)
{
    struct sb_entry *entry = &region->entries[number];
    const struct sb_side *side = sb_entry_side(entry);
    if (side->since > sb_region_generation(region))
        side = &entry->sides[side == entry->sides];
    return side->since > sb_region_generation(region) ? NULL : side;
}

static bool find_cells(const struct sb_region *region, uint64_t offset, struct sb_cells *cells)
{
    uint64_t backed = region->header->backed;
    if (offset % SB_LINE || offset < region->heap_offset || offset >= backed ||
        backed - offset < SB_LINE)
        return false;
    struct old_block *block = sb_region_at(region, offset);
    uint32_t depth = block->depth;
    if (block->capacity > SNAPBUS_VALUE_MAX || depth < 2 || depth > SNAPBUS_DEPTH_MAX ||
        (depth & (depth - 1)) || block->key_size - 1 >= SNAPBUS_KEY_MAX ||
        block->type_size - 1 >= SNAPBUS_TYPE_MAX)
        return false;
    uint64_t start = sb_round_up(sizeof *block + block->key_size + block->type_size + 2, SB_LINE);
    uint32_t payload_offset = sb_payload_offset(block->capacity);
    uint32_t stride = (uint32_t)sb_round_up(payload_offset + block->capacity, SB_LINE);
    if (start + (uint64_t)depth * stride > backed - offset)
        return false;
    *cells = (struct sb_cells){(char *)block + start, stride, depth - 1, block->capacity,
                               payload_offset};
    return strnlen(block->text, block->key_size + 1) == block->key_size &&
           strnlen(block->text + block->key_size + 1, block->type_size + 1) == block->type_size;
}

/* The last writer may have died with the head at a version that it never committed. */
static bool find_newest(const struct sb_region *region, struct sb_history *history)
{
    struct snapbus_info info;
    uint64_t generation = sb_region_generation(region);
    enum sb_found found = sb_cell_open(region, &history->cells, history->newest, generation, &info);
    if (found == SB_FUTURE)
        found = sb_cell_open(region, &history->cells, --history->newest, generation, &info);
    return found == SB_FOUND && history->first && history->newest >= history->first &&
           !(history->newest >> 62);
}

/* The word that is now `takeovers` named the last writer that kept the spare words. Any other
 * writer left arbitrary bytes there. */
static void take_options(const struct sb_region *region, const struct sb_cells *cells,
                         struct sb_shape *shape)
{
    if (region->header->takeovers < region->header->epoch)
        return;
    uint32_t declared = sb_cell_of(cells, 0)->writer;
    uint32_t ttl = sb_cell_of(cells, 1)->writer;
    int64_t unit_ns = ttl & TTL_IN_SECONDS ? SB_SECOND : SB_MILLISECOND;
    shape->declared = SB_MIN(declared, cells->capacity);
    shape->ttl_ns = SB_MIN((ttl & ~TTL_IN_SECONDS) * unit_ns, SNAPBUS_TTL_MAX_NS);
}

/* Format 1 has its spare words where the writers are now. */
static void convert_cells(const struct sb_key_state *state, int64_t suspended_ns)
{
    for (uint32_t i = 0; i <= state->cells.mask; i++) {
        struct sb_cell *cell = sb_cell_of(&state->cells, i);
        cell->time_ns = (uint64_t)sb_time_convert((int64_t)cell->time_ns, suspended_ns);
        cell->writer = 0;
    }
}

static int convert_key(struct sb_store *store, const struct sb_region *old, uint32_t entry)
{
    const struct sb_side *side = committed_side(old, entry);
    if (!side)
        return fail_damaged();
    if (!side->block)
        return 0;
    struct sb_cells cells;
    if (!find_cells(old, side->block, &cells))
        return fail_damaged();
    const struct old_block *block = sb_region_at(old, side->block);
    const char *type = block->text + block->key_size + 1;
    struct sb_old_key key = {
        .key = sb_pattern_of_key(block->text, block->key_size),
        .shape = {.type = type,
                  .fixed_size = sb_type_varies(type) ? 0 : cells.capacity,
                  .capacity = cells.capacity,
                  .depth = block->depth,
                  .max_age_ns = block->max_age_ns},
        .history = {cells, block->first, block->head},
        .since = side->since,
    };
    if (!find_newest(old, &key.history))
        return fail_damaged();
    take_options(old, &cells, &key.shape);
    int r = sb_store_adopt_key(store, entry, &key);
    if (r < 0)
        return r;
    convert_cells(&store->keys[entry], store->clock.suspended_ns);
    return 0;
}

static int fill(struct sb_store *store, const struct sb_region *old)
{
    for (uint32_t entry = 0; entry < sb_region_entry_count(old); entry++) {
        int r = convert_key(store, old, entry);
        if (r < 0)
            return r;
    }
    sb_store_restore_end(store, sb_region_generation(old), old->header->retired_version);
    store->region.header->epoch = old->header->epoch;
    store->region.header->final_epoch = old->header->final_epoch;
    return 0;
}

static int fill_and_exchange(struct sb_replacement *replacement, struct sb_region *old,
                             const struct sb_paths *paths)
{
    int r = fill(&replacement->store, old);
    if (r < 0)
        return r;
    return sb_replacement_exchange(replacement, paths, old);
}

int sb_region_migrate(struct sb_region *old, const struct sb_paths *paths,
                      const struct snapbus_writer_options *options, struct sb_measures measures)
{
    struct sb_replacement replacement;
    int r = sb_replacement_begin(&replacement, paths, options, old->bus_id, measures);
    if (r == 0)
        r = fill_and_exchange(&replacement, old, paths);
    sb_replacement_end(&replacement);
    if (r < 0)
        return sb_fail(-r, "cannot convert %s from format 1: %s", paths->region, snapbus_error());
    return 0;
}
