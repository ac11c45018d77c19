#include "owner/move.h"

#include <stdlib.h>
#include <sys/statvfs.h>

#include "owner/bind.h"
#include "owner/commit.h"
#include "owner/restore.h"
#include "owner/room.h"
#include "region/change.h"
#include "region/index.h"

static uint64_t bytes_of_blocks(const struct sb_region *region)
{
    uint64_t used = sb_atomic_load(&region->header->used, relaxed);
    return used - sb_geometry(region->max_slots).heap_offset;
}

/* It is quick, and may pass what the copy then refuses. */
static int check_fit(const struct sb_region *region, struct sb_measures measures)
{
    uint64_t keys = sb_atomic_load(&region->header->slots, relaxed);
    if (keys > measures.max_slots)
        return sb_fail(ENOSPC, "it has %" PRIu64 " keys, which is over %u", keys,
                       measures.max_slots);
    uint64_t needed = sb_geometry(measures.max_slots).heap_offset + bytes_of_blocks(region);
    if (needed > measures.size)
        return sb_fail(ENOSPC, "it needs %" PRIu64 " bytes, which is over %" PRIu64, needed,
                       measures.size);
    return 0;
}

/* A copy that fills the file system would make the bus refuse commits meanwhile. */
static int check_space(const struct sb_host *host, struct sb_measures measures)
{
    struct statvfs system;
    if (fstatvfs(host->fd, &system) < 0 || !system.f_blocks)
        return 0;
    uint64_t free_bytes = (uint64_t)system.f_bavail * system.f_frsize;
    uint64_t needed = sb_size_on_top(measures.log_size) +
                      sb_geometry(measures.max_slots).heap_offset +
                      bytes_of_blocks(&host->store->region);
    if (needed > free_bytes)
        return sb_fail(ENOSPC, "its copy needs %" PRIu64 " bytes in %s, which has %" PRIu64 " free",
                       needed, host->paths.directory, free_bytes);
    return 0;
}

int sb_move_begin(struct sb_replacement *move, const struct sb_host *host,
                  struct sb_measures measures)
{
    const struct sb_region *region = &host->store->region;
    *move = (struct sb_replacement){.fd = -1};
    int r = check_fit(region, measures);
    if (r < 0)
        return r;
    r = check_space(host, measures);
    if (r < 0)
        return r;
    return sb_replacement_begin(move, &host->paths, &host->options, region->bus_id, measures);
}

uint64_t sb_move_length(const struct sb_replacement *move, const struct sb_host *host)
{
    return move->store.region.heap_offset + bytes_of_blocks(&host->store->region);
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

struct copy {
    struct sb_store *store;
    const struct sb_store *old;
    struct numbers numbers;
    uint32_t last_type; /* in the old region: that of the last block */
};

static int copy_block(struct copy *copy, struct sb_block *old, struct sb_block **block)
{
    struct sb_store *store = copy->store;
    uint32_t type = sb_atomic_load(&old->type, relaxed);
    int r = 0;
    if (type == copy->last_type)
        sb_types_hold(&store->types, store->types.held);
    else
        r = sb_store_hold_type(store, NULL, sb_block_type(&copy->old->region, old));
    if (r < 0)
        return r;
    copy->last_type = type;
    uint64_t size = sb_block_size(old);
    uint64_t offset;
    r = sb_store_allocate(store, size, NULL, &offset);
    if (r < 0)
        return r;
    *block = memcpy(sb_region_at(&store->region, offset), old, (size_t)size);
    sb_atomic_store(&(*block)->type, store->types.held, relaxed);
    return 0;
}

static int copy_key(struct copy *copy, uint32_t old_entry)
{
    struct sb_store *store = copy->store;
    const struct sb_key_state *old = &copy->old->keys[old_entry];
    uint32_t entry = copy->numbers.list[old_entry];
    uint64_t hash = sb_store_hash(store, sb_block_key(old->shown));
    __builtin_prefetch(&store->region.buckets[hash & store->region.bucket_mask], 1);
    struct sb_block *block;
    int r = copy_block(copy, old->shown, &block);
    if (r < 0)
        return r;
    store->keys[entry] = (struct sb_key_state){.cells = sb_block_cells(block),
                                               .block = block,
                                               .shown = block,
                                               .version = old->version,
                                               .mode = old->mode};
    store->details[entry].name = sb_block_key(block);
    const struct sb_side *side = sb_entry_side(&copy->old->region.entries[old_entry]);
    sb_entry_switch(&store->region.entries[entry], sb_region_offset(&store->region, block),
                    sb_atomic_load(&side->since, relaxed));
    sb_index_insert(&store->region, hash, entry);
    return 0;
}

static struct sb_pattern *twin_of(void *context, struct sb_pattern *leaf, struct sb_branch **branch)
{
    const struct copy *copy = context;
    uint32_t entry = copy->numbers.list[(struct sb_key_details *)leaf - copy->old->details];
    *branch = &copy->store->details[entry].branch;
    return &copy->store->details[entry].name;
}

static int copy_keys(struct sb_store *store, const struct sb_store *old, struct numbers numbers)
{
    struct copy copy = {store, old, numbers};
    uint32_t count = SB_MIN(numbers.count, store->region.max_slots);
    sb_atomic_store(&store->region.header->entry_count, count, relaxed);
    int r = sb_store_lock_entries(store, count);
    for (uint32_t entry = 0; r == 0 && entry < numbers.count; entry++)
        if (old->keys[entry].shown)
            r = copy_key(&copy, entry);
    if (r < 0)
        return r;
    for (uint32_t entry = count; entry--;)
        if (!store->keys[entry].block)
            sb_store_free_entry(store, &store->keys[entry]);
    sb_tree_copy(&store->names, &old->names, twin_of, &copy);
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
    sb_log_finish(&store->log, &store->region, *commit);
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

/* What a replacement does not copy, because it belongs to the writer that goes on. */
static void copy_counters(struct sb_header *to, const struct sb_header *from)
{
    sb_copy_counter(&to->writer_release, &from->writer_release);
    sb_atomic_store(&to->writer_pid, sb_atomic_load(&from->writer_pid, relaxed), relaxed);
    sb_copy_counter(&to->epoch, &from->epoch);
    sb_copy_counter(&to->lock_inode, &from->lock_inode);
    sb_copy_counter(&to->unmarked_epoch, &from->unmarked_epoch);
    sb_copy_counter(&to->takeovers, &from->takeovers);
    sb_copy_counter(&to->suspended_ns, &from->suspended_ns);
    sb_copy_counter(&to->created_generation, &from->created_generation);
    sb_copy_counter(&to->deleted_generation, &from->deleted_generation);
    sb_copy_counter(&to->slots, &from->slots);
    sb_copy_counter(&to->watches, &from->watches);
    sb_copy_counter(&to->watch_serial, &from->watch_serial);
    sb_copy_counter(&to->producers, &from->producers);
    sb_copy_counter(&to->save_error, &from->save_error);
    sb_copy_counter(&to->save_heartbeat, &from->save_heartbeat);
    sb_copy_counter(&to->final_epoch, &from->final_epoch);
}

static int fill_with(struct sb_store *store, const struct sb_store *old, struct numbers numbers)
{
    int r = copy_keys(store, old, numbers);
    if (r < 0)
        return r;
    uint64_t retired_version = sb_atomic_load(&old->region.header->retired_version, relaxed);
    sb_store_restore_end(store, old->generation, retired_version);
    copy_counters(store->region.header, old->region.header);
    memcpy(store->region.writers, old->region.writers, SB_WRITERS_SIZE);
    return copy_log(store, old, numbers);
}

static int fill(struct sb_store *store, const struct sb_store *old)
{
    int r = check_fit(&old->region, sb_region_measures(&store->region));
    if (r < 0)
        return r;
    struct numbers numbers;
    r = choose_numbers(old, store->region.max_slots, &numbers);
    if (r == 0)
        r = fill_with(store, old, numbers);
    free(numbers.list);
    return r;
}

/* Whichever region has the bus's name shows whether the writer lives, at every moment. */
static int exchange_files(struct sb_replacement *move, struct sb_host *host)
{
    struct sb_region *old = &host->store->region;
    struct sb_region *made = &move->store.region;
    if (!host->announced)
        return sb_replacement_exchange(move, &host->paths, old);
    sb_liveness_extend(&host->liveness, made);
    int r = sb_replacement_exchange(move, &host->paths, old);
    if (r < 0)
        sb_liveness_leave(&host->liveness, made, old);
    else
        sb_liveness_leave(&host->liveness, old, made);
    return r;
}

/* Gives a store the region of another, with all that describes it. The rest stays in place. */
static void take_region(struct sb_store *store, const struct sb_store *from)
{
    store->region = from->region;
    store->log = from->log;
    store->keys = from->keys;
    store->details = from->details;
    store->staged = from->staged;
    store->names = from->names;
    store->free_entry = from->free_entry;
    store->locked_entries = from->locked_entries;
    store->search_at_ns = 0;
    store->heap = from->heap;
    store->heap.region = &store->region;
    store->types = from->types;
    store->types.heap = &store->heap;
}

int sb_move_finish(struct sb_replacement *move, struct sb_host *host)
{
    struct sb_store *store = host->store;
    int r = fill(&move->store, store);
    if (r < 0)
        return r;
    r = exchange_files(move, host);
    if (r < 0)
        return r;
    struct sb_store old = *store;
    take_region(store, &move->store);
    take_region(&move->store, &old);
    int old_fd = host->fd;
    host->fd = move->fd;
    move->fd = old_fd;
    sb_commit_clock_share(&store->clock, &store->region.header->suspended_ns);
    sb_store_await_feeds(store);
    host->registry.header = store->region.header;
    /* A watch that slept until now has slept through all of the old log. */
    sb_registry_wake_all(&host->registry, (struct sb_ringing){old.generation + 1, old.log.end});
    return 0;
}
