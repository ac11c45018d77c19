/* Starting on a region: check it, undo or finish the last writer's commit, rebuild what is private.
 *
 * Nothing is written until every slot has passed the check. No step changes what readers see, and
 * each can be done twice. So if this writer dies here, its successor can start again.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "owner/commit.h"
#include "region/index.h"

static bool has_sound_text(const struct sb_view *view)
{
    return strnlen(view->block->key, view->key_size + 1) == view->key_size &&
           strnlen(view->type, view->type_size + 1) == view->type_size;
}

static bool load_entry(struct sb_store *store, uint32_t entry)
{
    struct sb_view view;
    struct snapbus_info info;
    if (sb_view_open(&store->region, entry, store->generation, &view) < 0)
        return false;
    if (!view.block)
        return true;
    if (!has_sound_text(&view) ||
        !sb_view_newest(&store->region, &view, store->generation, &info) ||
        info.version < view.first || info.version >> 62)
        return false;
    store->keys[entry] = (struct sb_key_state){
        .cells = view.cells, .block = view.block, .shown = view.block, .version = info.version};
    if (sb_tree_find(&store->names, sb_block_key(view.block)))
        return false;
    sb_store_add_name(store, &store->keys[entry]);
    return true;
}

/* A block or a type that is in use. */
struct extent {
    uint64_t offset;
    uint64_t size;
};

static int by_offset(const void *left, const void *right)
{
    uint64_t a = ((const struct extent *)left)->offset;
    uint64_t b = ((const struct extent *)right)->offset;
    return (a > b) - (a < b);
}

static bool is_type(const struct sb_store *store, struct extent extent)
{
    const struct sb_stored_type *type = sb_region_at(&store->region, extent.offset);
    return !sb_atomic_load(&type->zero, relaxed);
}

/* `last_type` spares most keys a second extent. */
static int list_extents(const struct sb_store *store, struct sb_block *block, uint32_t *last_type,
                        struct sb_buffer *extents)
{
    const struct sb_region *region = &store->region;
    uint32_t type = sb_atomic_load(&block->type, relaxed);
    uint32_t text_size = sb_atomic_load(&sb_stored_type(region, type)->size, relaxed);
    struct extent both[] = {{sb_region_offset(region, block), sb_block_size(block)},
                            {sb_type_offset(region, type), sb_stored_type_size(text_size)}};
    if (!is_type(store, both[1]))
        return -EBADMSG;
    size_t size = type == *last_type ? sizeof *both : sizeof both;
    *last_type = type;
    return sb_buffer_append(extents, both, size);
}

/* Sorts them, and leaves each type there once. Returns false if any two overlap. */
static bool sort_extents(const struct sb_store *store, struct sb_buffer *extents)
{
    struct extent *list = SB_ARRAY(struct extent, extents);
    size_t count = SB_LENGTH(struct extent, extents);
    if (!count)
        return true;
    qsort(list, count, sizeof *list, by_offset);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (list[i].offset == list[last].offset && is_type(store, list[i]))
            continue;
        if (list[last].offset + list[last].size > list[i].offset)
            return false;
        list[++last] = list[i];
    }
    extents->size = (last + 1) * sizeof *list;
    return true;
}

/* Lists what is in use in the heap. -EBADMSG sets no message. */
static int load_entries(struct sb_store *store, struct sb_buffer *extents)
{
    uint32_t last_type = 0;
    if (sb_atomic_load(&store->region.header->entry_count, relaxed) > store->region.max_slots)
        return -EBADMSG;
    for (uint32_t entry = sb_region_entry_count(&store->region); entry--;) {
        struct sb_key_state *state = &store->keys[entry];
        if (!load_entry(store, entry))
            return -EBADMSG;
        if (!state->block) {
            sb_store_free_entry(store, state);
            continue;
        }
        int r = list_extents(store, state->block, &last_type, extents);
        if (r < 0)
            return r;
    }
    return sort_extents(store, extents) ? 0 : -EBADMSG;
}

/* The last writer has died after the commit point of one small put, and may not have filled its
 * cell. Every other commit has its cells filled before that point. */
static void redo_put(struct sb_store *store)
{
    struct sb_region *region = &store->region;
    uint64_t start = store->log.newest;
    struct sb_change_head head;
    sb_log_copy(region, start + sizeof(struct sb_commit_head), &head, sizeof head);
    uint32_t entry = head.number_and_flags >> 8;
    if ((head.number_and_flags & UINT8_MAX) != SB_CHANGE_HAS_VALUE ||
        entry >= sb_region_entry_count(region) ||
        sb_log_size_at(region, start) != SB_ONE_PUT_HEADS + sb_round_up(head.size, 8))
        return;
    struct sb_key_state *state = &store->keys[entry];
    if (!state->block || head.version != state->version + 1 || head.size > state->cells.capacity)
        return;
    struct sb_cell *cell = sb_cell_of(&state->cells, ++state->version);
    sb_cell_begin(cell, head.version, head.size, sb_log_writer_at(region, start));
    sb_log_copy(region, start + SB_ONE_PUT_HEADS, sb_cell_payload(&state->cells, cell), head.size);
    sb_cell_pend(cell, store->generation, head.time_ns);
    sb_commit_head(state->block, head.version);
}

/* Shows all readers a commit that only feeds could see. */
static void finish_commit(struct sb_store *store, bool has_sound_log)
{
    if (has_sound_log)
        sb_log_mend(&store->log, &store->region);
    else
        sb_log_reset(&store->log, &store->region);
    if (store->generation != sb_region_generation(&store->region))
        redo_put(store);
    sb_commit_show(store, store->generation);
}

/* Every entry gets a new incarnation, since the last writer may have died between a change and its
 * own raising. That goes for an empty one too: a reader may still be in the block that it had. */
static void mend_entry(struct sb_entry *entry, uint64_t generation)
{
    if (sb_atomic_load(&sb_entry_side(entry)->since, relaxed) > generation)
        sb_entry_switch_back(entry);
    struct sb_side *side = sb_entry_side(entry);
    sb_entry_switch(entry, sb_atomic_load(&side->block, relaxed),
                    sb_atomic_load(&side->since, relaxed));
}

/* The head goes back before the stamp is wiped, so that it always leads to a value. */
static void mend_cells(const struct sb_key_state *state, uint64_t generation)
{
    struct sb_cell *newest = sb_cell_of(&state->cells, state->version);
    struct sb_cell *next = sb_cell_of(&state->cells, state->version + 1);
    if (sb_atomic_load(&state->block->head, relaxed) != state->version)
        sb_commit_head(state->block, state->version);
    /* Release: pairs with the acquire load in sb_cell_open(), whose caller then finds the head.
     * Not in the weak-memory check: it only saves that caller a retry. */
    if (sb_atomic_load(&next->stamp, relaxed) >> 1 > generation)
        sb_atomic_store(&next->stamp, 0, release);
    uint64_t stamp = sb_atomic_load(&newest->stamp, relaxed);
    if (stamp & SB_PENDING)
        sb_cell_confirm(newest, stamp >> 1);
}

static bool hash_of(void *context, uint32_t entry, uint64_t *hash)
{
    const struct sb_store *store = context;
    if (entry >= sb_region_entry_count(&store->region) || !store->keys[entry].block)
        return false;
    *hash = sb_store_hash(store, sb_block_key(store->keys[entry].block));
    return true;
}

static int rebuild_heap(struct sb_store *store, int fd, const struct sb_buffer *extents)
{
    int r = sb_heap_init(&store->heap, &store->region, fd);
    if (r < 0)
        return r;
    store->types.heap = &store->heap;
    for (size_t i = 0; i < SB_LENGTH(struct extent, extents); i++) {
        struct extent extent = SB_ARRAY(struct extent, extents)[i];
        sb_heap_adopt(&store->heap, extent.offset, extent.size);
        if (is_type(store, extent))
            sb_types_adopt(&store->types, extent.offset);
    }
    return 0;
}

/* Returns the number of keys. */
static uint32_t mend_slots(struct sb_store *store)
{
    struct sb_region *region = &store->region;
    uint32_t slots = 0;
    for (uint32_t entry = 0; entry < sb_region_entry_count(region); entry++) {
        const struct sb_key_state *state = &store->keys[entry];
        mend_entry(&region->entries[entry], store->generation);
        if (!state->block)
            continue;
        mend_cells(state, store->generation);
        slots++;
    }
    sb_atomic_store(&region->header->slots, slots, relaxed);
    return slots;
}

static void count_users_of_types(struct sb_store *store)
{
    for (uint32_t entry = 0; entry < sb_region_entry_count(&store->region); entry++)
        if (store->keys[entry].block)
            sb_types_hold(&store->types, sb_atomic_load(&store->keys[entry].block->type, relaxed));
}

/* The heap's lists go into the free space, so that is rebuilt once no entry leads there. */
static int recover(struct sb_store *store, int fd, const char *path, struct sb_buffer *extents)
{
    struct sb_region *region = &store->region;
    uint64_t logged = sb_log_find_end(&store->log, region);
    bool has_sound_log = logged != UINT64_MAX;
    store->generation = has_sound_log ? logged : sb_region_generation(region);
    int r = load_entries(store, extents);
    if (r == -EBADMSG)
        return sb_fail(EBADMSG, "%s is damaged: a slot is impossible", path);
    if (r < 0)
        return r;
    sb_count(&region->header->takeovers, 1);
    sb_commit_clock_share(&store->clock, &region->header->suspended_ns);
    finish_commit(store, has_sound_log);
    uint32_t slots = mend_slots(store);
    r = rebuild_heap(store, fd, extents);
    if (r < 0)
        return r;
    count_users_of_types(store);
    r = sb_index_mend(region, hash_of, store);
    if (r >= 0 && (uint32_t)r != slots)
        return sb_fail(EBADMSG, "%s is damaged: its index lacks keys", path);
    return SB_MIN(r, 0);
}

static size_t tables_size(const struct sb_store *store)
{
    size_t an_entry = sizeof *store->keys + sizeof *store->details + sizeof *store->staged;
    return store->region.max_slots * an_entry;
}

int sb_store_init(struct sb_store *store, int fd, const char *path)
{
    struct sb_region *region = &store->region;
    sb_commit_clock_init(&store->clock);
    store->keys = sb_map_sparse(tables_size(store), PROT_READ | PROT_WRITE, -1);
    if (!store->keys)
        return sb_fail_mapping("the writer's tables");
    store->details = (void *)(store->keys + region->max_slots);
    store->staged = (void *)(store->details + region->max_slots);
    /* Only a saving: without it the first commit to each page takes the fault. */
    madvise(region->header, (size_t)sb_atomic_load(&region->header->backed, relaxed),
            MADV_POPULATE_WRITE);
    int r = sb_region_lock(region);
    if (r < 0)
        return r;
    r = sb_store_lock_entries(store, sb_region_entry_count(region));
    if (r < 0)
        return r;
    sb_region_fetch_log(region, true);
    struct sb_buffer extents = {0};
    r = recover(store, fd, path, &extents);
    sb_buffer_free(&extents);
    return r;
}

void sb_store_deinit(struct sb_store *store)
{
    if (store->keys)
        munmap(store->keys, tables_size(store));
    sb_heap_deinit(&store->heap);
    sb_region_unmap(&store->region);
}
