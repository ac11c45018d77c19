#include "owner/store.h"

#include "region/index.h"

enum { DEFAULT_DEPTH = 4 };

bool sb_type_varies(const char *type)
{
    return strcmp(type, "bytes") == 0 || strcmp(type, "text") == 0 || strcmp(type, "json") == 0;
}

struct sb_key_state *sb_store_find(const struct sb_store *store, struct sb_pattern key)
{
    struct sb_probe probe = {.hash = sb_store_hash(store, key)};
    for (uint32_t entry; sb_index_next(&store->region, &probe, &entry);) {
        struct sb_key_state *state = &store->keys[entry];
        if (state->block && sb_pattern_covers(key, sb_block_key(state->block)))
            return state;
    }
    return NULL;
}

static void free_block(struct sb_store *store, struct sb_block *block)
{
    sb_heap_free(&store->heap, sb_region_offset(&store->region, block), sb_block_size(block));
}

void sb_store_add_name(struct sb_store *store, const struct sb_key_state *state)
{
    struct sb_key_details *details = sb_store_details(store, state);
    details->name = sb_block_key(state->block);
    sb_tree_insert(&store->names, &details->name,
                   details->spare ? details->spare : &details->branch);
}

/* The old block is still whole. */
static void set_block(struct sb_store *store, struct sb_key_state *state, struct sb_block *block)
{
    struct sb_key_details *details = sb_store_details(store, state);
    bool is_new = !state->block;
    state->block = block;
    state->cells = block ? sb_block_cells(block) : (struct sb_cells){0};
    state->mode = (state->mode & ~SB_FRESH) | (block == state->shown ? 0 : SB_FRESH);
    state->serial++;
    if (is_new)
        sb_store_add_name(store, state);
    else if (block)
        details->name.text = block->text;
    else
        details->spare = sb_tree_remove(&store->names, &details->name);
}

void sb_store_drop_fresh(struct sb_store *store, struct sb_key_state *state)
{
    struct sb_block *block = state->block;
    if (block == state->shown)
        return;
    if (!state->shown) {
        sb_index_erase(&store->region, sb_store_hash(store, sb_block_key(block)),
                       sb_store_entry(store, state));
        sb_store_free_entry(store, state);
    }
    set_block(store, state, state->shown);
    free_block(store, block);
}

void sb_store_drop_shown(struct sb_store *store, struct sb_key_state *state)
{
    struct sb_entry *entry = &store->region.entries[sb_store_entry(store, state)];
    struct sb_side *side = sb_entry_side(entry);
    sb_entry_switch(entry, sb_atomic_load(&side->block, relaxed),
                    sb_atomic_load(&side->since, relaxed));
    if (state->shown != state->block)
        free_block(store, state->shown);
    state->shown = NULL;
}

static bool has_type(struct sb_block *block, const char *type)
{
    return block && strcmp(sb_block_type(block), type) == 0;
}

static bool has_shape(struct sb_block *block, const struct sb_shape *shape)
{
    return has_type(block, shape->type) &&
           sb_atomic_load(&block->capacity, relaxed) >= shape->capacity &&
           sb_atomic_load(&block->depth, relaxed) == shape->depth &&
           (int64_t)sb_atomic_load(&block->max_age_ns, relaxed) == shape->max_age_ns;
}

/* Fills in what the handle left open, from the key's present block if it has one. */
static struct sb_shape complete(struct sb_shape shape, struct sb_block *present, uint32_t size)
{
    uint32_t capacity = present ? sb_atomic_load(&present->capacity, relaxed) : 0;
    if (!shape.type) {
        shape.type = present ? sb_block_type(present) : "bytes";
        shape.fixed_size = sb_type_varies(shape.type) ? 0 : capacity;
    }
    if (!shape.depth)
        shape.depth = present ? sb_atomic_load(&present->depth, relaxed) : DEFAULT_DEPTH;
    if (!shape.max_age_ns && present)
        shape.max_age_ns = (int64_t)sb_atomic_load(&present->max_age_ns, relaxed);
    shape.max_age_ns = SB_MAX(shape.max_age_ns, 0);
    shape.capacity = SB_MAX(shape.capacity, size);
    if (shape.fixed_size)
        shape.capacity = shape.fixed_size;
    else if (has_type(present, shape.type))
        shape.capacity = SB_MAX(shape.capacity, capacity);
    return shape;
}

static int make_block(struct sb_store *store, struct sb_pattern key, const struct sb_shape *shape,
                      uint32_t capacity, struct sb_block **made)
{
    uint32_t type_size = (uint32_t)strlen(shape->type);
    uint32_t stride = sb_cell_stride(capacity);
    uint64_t offset;
    int r = sb_heap_allocate(&store->heap,
                             sb_cells_offset(key.size, type_size) + (uint64_t)shape->depth * stride,
                             &offset);
    if (r < 0)
        return r;
    struct sb_block *block = sb_region_at(&store->region, offset);
    *made = block;
    if (!shape->fixed_size)
        capacity = stride - sb_payload_offset(capacity);
    sb_atomic_store(&block->capacity, capacity, relaxed);
    sb_atomic_store(&block->depth, shape->depth, relaxed);
    sb_atomic_store(&block->max_age_ns, (uint64_t)shape->max_age_ns, relaxed);
    sb_atomic_store(&block->key_size, key.size, relaxed);
    sb_atomic_store(&block->type_size, type_size, relaxed);
    sb_copy_text(block->text, key.text, key.size);
    memcpy(block->text + key.size + 1, shape->type, type_size + 1);
    struct sb_cells cells = sb_block_cells(block);
    for (uint32_t i = 0; i < shape->depth; i++)
        sb_cell_begin(sb_cell_of(&cells, i), 0, 0);
    return 0;
}

/* Every cell gets its version, even without its value: that tells a reader who polls for an old
 * version that there are newer ones. */
static void copy_history(struct sb_block *to, struct sb_block *from, uint64_t head)
{
    struct sb_cells new_cells = sb_block_cells(to);
    struct sb_cells old_cells = sb_block_cells(from);
    uint64_t first = sb_atomic_load(&from->first, relaxed);
    sb_atomic_store(&to->first, first, relaxed);
    sb_atomic_store(&to->head, head, relaxed);
    for (uint64_t age = 0; age <= new_cells.mask && age <= head - first; age++) {
        struct sb_cell *cell = sb_cell_of(&new_cells, head - age);
        const struct sb_cell *old = sb_cell_of(&old_cells, head - age);
        uint64_t stamp = sb_atomic_load(&old->stamp, relaxed);
        uint32_t size = sb_atomic_load(&old->size, relaxed);
        sb_cell_begin(cell, head - age, size);
        if (!stamp || sb_atomic_load(&old->version, relaxed) != head - age ||
            size > SB_MIN(old_cells.capacity, new_cells.capacity))
            continue;
        sb_payload_write(sb_cell_payload(&new_cells, cell), sb_cell_payload(&old_cells, old), size);
        sb_atomic_store(&cell->time_ns, sb_atomic_load(&old->time_ns, relaxed), relaxed);
        sb_atomic_store(&cell->stamp, stamp, relaxed);
    }
}

/* Moves a key with its history to another block. */
static void move_shown(struct sb_store *store, struct sb_key_state *state, struct sb_block *block)
{
    struct sb_entry *entry = &store->region.entries[sb_store_entry(store, state)];
    struct sb_block *old = state->shown;
    sb_store_drop_fresh(store, state);
    copy_history(block, old, state->version);
    sb_entry_switch(entry, sb_region_offset(&store->region, block),
                    sb_atomic_load(&sb_entry_side(entry)->since, relaxed));
    state->shown = block;
    set_block(store, state, block);
    free_block(store, old);
}

static struct sb_key_state *take_entry(struct sb_store *store, struct sb_pattern key)
{
    uint32_t entry = store->free_entry - 1;
    if (store->free_entry) {
        store->free_entry = (uint32_t)store->keys[entry].version;
    } else {
        entry = sb_region_entry_count(&store->region);
        sb_count(&store->region.header->entry_count, 1);
    }
    sb_index_insert(&store->region, sb_store_hash(store, key), entry);
    store->keys[entry].lookup = (struct sb_watch_lookup){0};
    return &store->keys[entry];
}

/* A value that outgrows its slot will probably do so again, so it gets 1.5 times the old capacity.
 */
static int make_roomy_block(struct sb_store *store, struct sb_pattern key,
                            const struct sb_shape *shape, struct sb_block *present,
                            struct sb_block **made)
{
    uint32_t had = has_type(present, shape->type) ? sb_atomic_load(&present->capacity, relaxed) : 0;
    uint32_t roomy = SB_MIN(had + had / 2, (uint32_t)SNAPBUS_VALUE_MAX);
    if (shape->capacity > had && roomy > shape->capacity &&
        make_block(store, key, shape, roomy, made) == 0)
        return 0;
    return make_block(store, key, shape, shape->capacity, made);
}

/* A handle without a type keeps that of a value that is staged, or else the shown one. */
static bool keeps_shown_type(const struct sb_key_state *state, const struct sb_shape *wanted)
{
    if (wanted->type)
        return has_type(state->shown, wanted->type);
    return state->shown && !(state->mode & SB_PUT);
}

int sb_store_bind(struct sb_store *store, struct sb_pattern key, const struct sb_shape *wanted,
                  uint32_t size, struct sb_key_state **bound)
{
    struct sb_key_state *state = sb_store_find(store, key);
    *bound = state;
    struct sb_block *present = NULL;
    if (state) {
        if (keeps_shown_type(state, wanted))
            sb_store_drop_fresh(store, state);
        present = state->block;
    } else if (!store->free_entry &&
               sb_region_entry_count(&store->region) == store->region.max_slots) {
        return sb_fail(ENOSPC, "no slot for '%s': the bus is at its limit of %u slots", key.text,
                       store->region.max_slots);
    }
    struct sb_shape shape = complete(*wanted, present, size);
    if (has_shape(present, &shape))
        return 0;

    struct sb_block *block;
    int r = make_roomy_block(store, key, &shape, present, &block);
    if (r < 0)
        return sb_fail(-r, "no room for '%s': %s", key.text, snapbus_error());
    if (!state)
        state = take_entry(store, key);
    *bound = state;
    if (has_type(state->shown, shape.type)) {
        move_shown(store, state, block);
        return 0;
    }
    struct sb_block *replaced = state->block;
    set_block(store, state, block);
    if (replaced != state->shown)
        free_block(store, replaced);
    return 0;
}
