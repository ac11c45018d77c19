#include "owner/restore.h"

#include "owner/bind.h"
#include "owner/commit.h"

/* An ordinary commit, from the counters that give the key the version and generation it had. */
int sb_store_restore_key(struct sb_store *store, const struct snapbus_item *item, int64_t time_ns)
{
    struct sb_shape shape = {
        .type = item->type,
        .fixed_size = sb_type_varies(item->type) ? 0 : item->info.size,
        .capacity = item->capacity,
        .declared = item->declared_capacity,
        .ttl_ns = item->ttl_ns,
        .depth = item->depth,
        .max_age_ns = item->max_age_ns,
    };
    struct sb_pattern key = sb_pattern_of_key(item->key, strlen(item->key));
    struct sb_key_state *state;
    int r = sb_store_bind_for_put(store, key, &shape, item->info.size, &state);
    if (r < 0)
        return r;
    sb_atomic_store(&store->region.header->retired_version, item->info.version - 1, relaxed);
    store->generation = item->info.generation - 1;
    uint32_t own = store->writer;
    store->writer = item->writer ? sb_store_hold_writer(store, item->writer) : 0;
    sb_payload_write(sb_store_put(store, state, item->info.size, 0), item->value, item->info.size);
    int64_t now_ns = sb_store_now(store);
    sb_store_commit(store, SB_MIN(time_ns, now_ns));
    sb_store_release_writer(store, store->writer);
    store->writer = own;
    return 0;
}

void sb_store_restore_end(struct sb_store *store, uint64_t generation, uint64_t retired_version)
{
    struct sb_header *header = store->region.header;
    store->generation = generation;
    /* The log's commits are not in the order of their generations, so they are dropped. */
    sb_log_reset(&store->log, &store->region);
    sb_commit_show(store, generation);
    sb_atomic_store(&header->created_generation, generation, relaxed);
    sb_atomic_store(&header->deleted_generation, generation, relaxed);
    sb_atomic_store(&header->retired_version, retired_version, relaxed);
}

int sb_store_adopt_key(struct sb_store *store, uint32_t entry, const struct sb_old_key *old)
{
    struct sb_header *header = store->region.header;
    if (sb_store_find(store, old->key))
        return sb_fail(EBADMSG, "the bus is damaged: it has a key twice");
    if (entry >= sb_region_entry_count(&store->region))
        sb_atomic_store(&header->entry_count, entry + 1, relaxed);
    sb_store_free_entry(store, &store->keys[entry]);
    struct sb_key_state *state;
    int r = sb_store_bind(store, old->key, &old->shape, &state);
    if (r < 0)
        return r;
    sb_block_copy_history(state->block, old->history);
    sb_entry_switch(&store->region.entries[entry], sb_region_offset(&store->region, state->block),
                    old->since);
    state->shown = state->block;
    state->version = old->history.newest;
    state->mode = 0;
    sb_count(&header->slots, 1);
    return 0;
}
