#include "owner/move.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "owner/commit.h"
#include "owner/replace.h"
#include "owner/restore.h"
#include "region/change.h"

int sb_host_check_move(const struct sb_host *host, struct sb_measures measures)
{
    const struct sb_region *region = &host->store->region;
    uint64_t keys = sb_atomic_load(&region->header->slots, relaxed);
    if (keys > measures.max_slots)
        return sb_fail(ENOSPC, "it has %" PRIu64 " keys, which is over %u", keys,
                       measures.max_slots);
    uint64_t used = sb_atomic_load(&region->header->used, relaxed);
    uint64_t blocks = used - sb_geometry(region->max_slots).heap_offset;
    uint64_t needed = sb_geometry(measures.max_slots).heap_offset + blocks;
    if (needed > measures.size)
        return sb_fail(ENOSPC, "it needs %" PRIu64 " bytes, which is over %" PRIu64, needed,
                       measures.size);
    return 0;
}

/* The new number of each old entry. A key keeps its number if the new region has that entry, and
 * otherwise exchanges it with a free one. So the log's deleted keys keep numbers of their own. */
struct numbers {
    uint32_t *list;
    uint32_t count;
};

static int choose_numbers(const struct sb_store *old, uint32_t max_slots, struct numbers *numbers)
{
    numbers->count = sb_region_entry_count(&old->region);
    numbers->list = calloc((size_t)numbers->count + 1, sizeof *numbers->list);
    if (!numbers->list)
        return sb_fail_memory();
    uint32_t spare = 0;
    for (uint32_t entry = 0; entry < numbers->count; entry++) {
        numbers->list[entry] = entry;
        if (entry < max_slots || !old->keys[entry].shown)
            continue;
        while (spare < max_slots && old->keys[spare].shown)
            spare++;
        if (spare == max_slots)
            return sb_fail(ENOSPC, "it has more than %u keys", max_slots);
        numbers->list[entry] = spare;
        numbers->list[spare++] = entry;
    }
    return 0;
}

static int copy_keys(struct sb_store *store, const struct sb_store *old, struct numbers numbers)
{
    for (uint32_t entry = 0; entry < numbers.count; entry++) {
        const struct sb_key_state *state = &old->keys[entry];
        if (!state->shown)
            continue;
        const struct sb_side *side = sb_entry_side(&old->region.entries[entry]);
        struct sb_old_key key = {
            sb_block_key(state->shown), sb_block_shape(&old->region, state->shown),
            sb_block_history(state->shown, state->version), sb_atomic_load(&side->since, relaxed)};
        int r = sb_store_adopt_key(store, numbers.list[entry], &key);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Returns false for a commit that is damaged. A number above the old entries is that of a key which
 * was deleted before an earlier move, and is free here too. */
static bool renumber(void *commit, uint32_t size, struct numbers numbers)
{
    struct sb_changes changes = sb_changes_in(commit, size);
    struct sb_change change;
    for (;;) {
        int r = sb_changes_next(&changes, &change);
        if (r <= 0)
            return r == 0;
        if (change.number < numbers.count)
            change.head->number_and_flags = numbers.list[change.number] << 8 | change.flags;
    }
}

/* A commit that is too large for the new log becomes a marker. */
static void append_commit(struct sb_store *store, struct sb_commit_head *commit,
                          struct numbers numbers)
{
    uint32_t size = commit->size;
    if (size > store->region.log_size / 4 || !renumber(commit, size, numbers))
        size = sizeof *commit;
    sb_log_begin(&store->log, &store->region, size);
    sb_log_add(&store->log, &store->region, commit + 1, size - sizeof *commit);
    sb_log_finish(&store->log, &store->region, commit->generation, commit->time_ns);
}

/* A log that is damaged starts again. */
static int copy_log(struct sb_store *store, const struct sb_store *old, struct numbers numbers)
{
    struct sb_log_place place;
    if (!sb_log_find_mark(&old->region, 0, &place))
        return 0;
    void *commit = malloc((size_t)old->region.log_size / 4);
    if (!commit)
        return sb_fail_memory();
    while (place.generation < old->generation) {
        uint32_t size = sb_log_size_at(&old->region, place.position);
        if (!size || sb_log_generation_at(&old->region, place.position) != place.generation + 1)
            break;
        sb_log_copy(&old->region, place.position, commit, size);
        append_commit(store, commit, numbers);
        place.position += sb_log_span(size);
        place.generation++;
    }
    free(commit);
    if (place.generation != old->generation)
        sb_log_reset(&store->log, &store->region);
    sb_commit_show(store, old->generation);
    return 0;
}

static int fill_with(struct sb_store *store, const struct sb_store *old, struct numbers numbers)
{
    int r = copy_keys(store, old, numbers);
    if (r < 0)
        return r;
    struct sb_header *header = store->region.header;
    uint64_t retired_version = sb_atomic_load(&old->region.header->retired_version, relaxed);
    sb_store_restore_end(store, old->generation, retired_version);
    sb_copy_counter(&header->created_generation, &old->region.header->created_generation);
    sb_copy_counter(&header->deleted_generation, &old->region.header->deleted_generation);
    return copy_log(store, old, numbers);
}

static int fill(struct sb_store *store, const void *old)
{
    struct numbers numbers;
    int r = choose_numbers(old, store->region.max_slots, &numbers);
    if (r == 0)
        r = fill_with(store, old, numbers);
    free(numbers.list);
    return r;
}

int sb_host_move(struct sb_host *host, struct sb_measures measures, uint64_t *bus_id)
{
    struct sb_replacement replacement = {&host->paths, &host->options, &host->store->region,
                                         measures,     .fill = fill,   .context = host->store};
    int r = sb_region_replace(&replacement);
    if (r == 0)
        *bus_id = replacement.bus_id;
    return r;
}
