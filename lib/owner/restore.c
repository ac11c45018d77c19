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
        .notes = {item->declared_capacity, item->ttl_ns},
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
    sb_payload_write(sb_store_put(store, state, item->info.size, 0), item->value, item->info.size);
    int64_t now_ns = sb_store_now(store);
    sb_store_commit(store, SB_MIN(time_ns, now_ns));
    return 0;
}

void sb_store_restore_end(struct sb_store *store, uint64_t generation, uint64_t retired_version)
{
    struct sb_header *header = store->region.header;
    store->generation = generation;
    sb_commit_point(store, generation);
    sb_atomic_store(&header->created_generation, generation, relaxed);
    sb_atomic_store(&header->deleted_generation, generation, relaxed);
    sb_atomic_store(&header->retired_version, retired_version, relaxed);
    /* The journal's records are not in the order of their generations, so they are dropped. */
    sb_atomic_store(&header->journal_end, 0, relaxed);
}

static int copy_key(struct sb_store *store, const struct sb_key_state *from, uint64_t since)
{
    struct sb_shape shape = sb_block_shape(from->shown);
    struct sb_key_state *state;
    int r = sb_store_bind(store, sb_block_key(from->shown), &shape, &state);
    if (r < 0)
        return r;
    sb_block_copy_history(state->block, from->shown, from->version);
    sb_entry_switch(&store->region.entries[sb_store_entry(store, state)],
                    sb_region_offset(&store->region, state->block), since);
    state->shown = state->block;
    state->version = from->version;
    state->mode = 0;
    sb_count(&store->region.header->slots, 1);
    return 0;
}

int sb_store_copy(struct sb_store *store, const struct sb_store *from)
{
    const struct sb_region *region = &from->region;
    for (uint32_t entry = 0; entry < sb_region_entry_count(region); entry++) {
        uint64_t since = sb_atomic_load(&sb_entry_side(&region->entries[entry])->since, relaxed);
        int r = from->keys[entry].shown ? copy_key(store, &from->keys[entry], since) : 0;
        if (r < 0)
            return r;
    }
    sb_store_restore_end(store, from->generation,
                         sb_atomic_load(&region->header->retired_version, relaxed));
    return 0;
}
