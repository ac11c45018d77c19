#include "reader/visit.h"

/* The outcome of a visit that the writer overtook. */
enum { LOST = -EAGAIN };

/* How many entries ahead each stage of prefetching runs. */
enum { STAGE = 8 };

int sb_mark_dirty(snapbus_snapshot *snapshot, uint32_t entry)
{
    struct sb_entry_page *page = sb_entry_page(&snapshot->map, entry);
    uint8_t *heat = page ? &page->heat[entry % SB_PAGE_ENTRIES] : &(uint8_t){0};
    if (!*heat && sb_buffer_append(&snapshot->dirty, &entry, sizeof entry) < 0)
        return -ENOMEM;
    *heat += *heat < UINT8_MAX;
    return 0;
}

/* The entry of `view` does not hold the member that it held before, if any. */
static void untrack_member(snapbus_snapshot *snapshot, const struct sb_view *view)
{
    struct sb_member *member = sb_entry_map_get(&snapshot->map, view->entry);
    if (!member)
        return;
    sb_members_set_present(&snapshot->members, member, false);
    member->item.info.generation =
        sb_view_deleted_by(&snapshot->reader->region, view, member->view.since);
    sb_entry_map_set(&snapshot->map, view->entry, NULL);
}

/* Takes now all the memory that the key's values can need, so that no later refresh does. */
static int reserve(snapbus_snapshot *snapshot, struct sb_member *member, size_t capacity)
{
    size_t list_size = snapshot->members.table.count * sizeof(uint32_t);
    int r = snapshot->with_values && member->room ? sb_member_make_room(member, capacity) : 0;
    if (r == 0 && snapshot->dirty.capacity <= list_size)
        r = sb_buffer_reserve(&snapshot->dirty, list_size);
    return r;
}

/* What a view leaves out, because reads do not need it. */
struct options {
    uint32_t declared;
    int64_t ttl_ns;
    bool is_ephemeral;
};

static int track_member(snapbus_snapshot *snapshot, struct sb_view *view, struct sb_pattern key,
                        struct options options)
{
    const char *type = key.text + key.size + 1;
    snapshot->planned = NULL;
    if (snapshot->type && sb_plan_make(&snapshot->plan, type, view->type_size, &view->most) < 0) {
        sb_explain_type(&snapshot->plan, key.text, type, view->type_size);
        return -EPROTOTYPE;
    }
    snapshot->planned = view->type;
    if (snapshot->type)
        type = snapbus_type_text(snapshot->type);
    size_t capacity = snapshot->with_values ? view->cells.capacity : 0;
    if (view->most != SB_CONVERTS)
        capacity = SB_MIN(capacity, view->most);
    struct sb_member *member = sb_members_take(&snapshot->members, key, type, capacity);
    if (!member)
        return sb_fail_memory();
    if (sb_entry_map_get(&snapshot->map, view->entry) != member)
        untrack_member(snapshot, view);
    /* The key may have been deleted and created again, and its old entry not been visited yet. */
    if (member->position)
        sb_entry_map_set(&snapshot->map, member->view.entry, NULL);
    int r = reserve(snapshot, member, capacity);
    if (r == 0)
        r = sb_entry_map_set(&snapshot->map, view->entry, member);
    sb_members_set_present(&snapshot->members, member, r == 0);
    member->view = *view;
    member->item.max_age_ns = view->max_age_ns;
    member->item.capacity = view->cells.capacity;
    member->item.depth = view->cells.mask + 1;
    member->item.declared_capacity = options.declared;
    member->item.ttl_ns = options.ttl_ns;
    member->item.claim_flags = options.is_ephemeral ? SNAPBUS_EPHEMERAL : 0;
    snapshot->has_ages |= view->max_age_ns != 0;
    return r;
}

/* Finds out which key an entry held at a generation. */
SB_NOINLINE static int identify(snapbus_snapshot *snapshot, uint32_t entry, uint64_t at)
{
    struct sb_view view;
    int r = sb_view_open(&snapshot->reader->region, entry, at, &view);
    if (r == -EAGAIN)
        return LOST;
    if (r < 0)
        return sb_reader_fail_damaged(snapshot->reader);

    struct sb_pattern key = sb_pattern_of_key(snapshot->text, view.key_size);
    struct options options = {0};
    bool matches = false;
    if (view.block) {
        char *type = sb_copy_text(snapshot->text, view.block->key, view.key_size) + 1;
        matches = sb_filter_covers(&snapshot->filter, key);
        if (matches)
            sb_copy_text(type, view.type, view.type_size);
        uint32_t declared = sb_atomic_load(&view.block->declared, relaxed);
        options = (struct options){SB_MIN(declared, view.cells.capacity),
                                   sb_block_ttl_ns(view.block), sb_block_is_ephemeral(view.block)};
        if (!sb_view_intact(&view))
            return LOST;
    }
    if (matches)
        return track_member(snapshot, &view, key, options);
    untrack_member(snapshot, &view);
    return 0;
}

/* Keys of several types take turns with the one plan. A type whose place another has taken comes
 * through track_member() first. */
static bool plan_for(snapbus_snapshot *snapshot, const struct sb_view *view)
{
    if (snapshot->planned == view->type)
        return true;
    bool is_made = sb_plan_make(&snapshot->plan, view->type, view->type_size, &(uint32_t){0}) == 0;
    snapshot->planned = is_made && sb_view_intact(view) ? view->type : NULL;
    return snapshot->planned;
}

/* Returns the new size. */
SB_NOINLINE static int convert_value(snapbus_snapshot *snapshot, struct sb_member *member,
                                     const struct snapbus_info *info)
{
    const struct sb_view *view = &member->view;
    const struct sb_cell *cell = sb_cell_of(&view->cells, info->version);
    if (!plan_for(snapshot, view))
        return LOST;
    for (;;) {
        char *value = (char *)member->item.value;
        size_t room = snapshot->with_values && value ? member->room : 0;
        int size = sb_plan_convert(&snapshot->plan, sb_cell_payload(&view->cells, cell), info->size,
                                   value, room);
        if (!sb_cell_intact(cell, info->generation) || !sb_view_unchanged(view))
            return LOST;
        if (size < 0)
            return sb_fail(EBADMSG, "'%s': %s", member->item.key, snapbus_error());
        if (!snapshot->with_values)
            return size;
        if ((size_t)size < room) {
            value[size] = '\0';
            return size;
        }
        if (sb_member_make_room(member, (size_t)size) < 0)
            return -ENOMEM;
    }
}

/* Returns the size. */
SB_INLINE int copy_bytes(const snapbus_snapshot *snapshot, struct sb_member *member,
                         const struct snapbus_info *info)
{
    const struct sb_view *view = &member->view;
    const struct sb_cell *cell = sb_cell_of(&view->cells, info->version);
    uint32_t size = SB_MIN(info->size, view->most);
    if (SB_UNLIKELY(snapshot->with_values && size >= member->room) &&
        sb_member_make_room(member, size) < 0)
        return -ENOMEM;
    if (SB_LIKELY(snapshot->with_values)) {
        char *value = (char *)member->item.value;
        sb_payload_copy(value, sb_cell_payload(&view->cells, cell), size);
        value[size] = '\0';
    }
    if (SB_UNLIKELY(!sb_cell_intact(cell, info->generation) || !sb_view_unchanged(view)))
        return LOST;
    return (int)size;
}

SB_INLINE int copy_value(snapbus_snapshot *snapshot, struct sb_member *member, uint64_t at)
{
    const struct sb_view *view = &member->view;
    struct snapbus_item *item = &member->item;
    struct snapbus_info info;
    /* Relaxed: the head is at least as new as the generation that was acquired. */
    if (item->info.version && sb_atomic_load(&view->block->head, relaxed) == item->info.version)
        return sb_view_intact(view) ? 0 : LOST;
    if (SB_UNLIKELY(!sb_view_newest(&snapshot->reader->region, view, at, &info)))
        return LOST;
    if (SB_UNLIKELY(info.version == item->info.version))
        return sb_view_intact(view) ? 0 : LOST;

    sb_members_touch(&snapshot->members, member);
    item->info.version = 0;
    if (SB_UNLIKELY(!snapshot->with_values))
        item->value = NULL;
    int size = SB_UNLIKELY(view->most == SB_CONVERTS) ? convert_value(snapshot, member, &info)
                                                      : copy_bytes(snapshot, member, &info);
    if (SB_UNLIKELY(size < 0))
        return size;
    info.size = (uint32_t)size;
    sb_reader_describe(snapshot->time_offset_ns, view, &info, &item->info);
    snapshot->members.latest = SB_MAX(snapshot->members.latest, info.generation);
    return 0;
}

SB_INLINE int visit(snapbus_snapshot *snapshot, uint32_t entry, uint64_t at)
{
    struct sb_member *member = sb_entry_map_get(&snapshot->map, entry);
    if (SB_UNLIKELY(member && member->visited_in == snapshot->round))
        return 0;
    /* The incarnation is as new as the generation that was acquired, and is checked again after a
     * copy. */
    if (SB_UNLIKELY(!member || !member->view.reusable || !sb_view_unchanged(&member->view))) {
        int r = identify(snapshot, entry, at);
        member = sb_entry_map_get(&snapshot->map, entry);
        if (r < 0 || !member)
            return r;
    }
    member->visited_in = snapshot->round;
    if (SB_UNLIKELY(snapshot->takes_only_names))
        return 0;
    return copy_value(snapshot, member, at);
}

SB_INLINE void prefetch_member(const snapbus_snapshot *snapshot, uint32_t entry)
{
    const char *member = (const char *)sb_entry_map_get(&snapshot->map, entry);
    __builtin_prefetch(&snapshot->reader->region.entries[entry]);
    size_t from = offsetof(struct sb_member, item.value);
    for (size_t at = from; member && at < sizeof(struct sb_member) + 2 * (size_t)SB_LINE;
         at += SB_LINE)
        __builtin_prefetch(member + at, 1);
}

/* The next version is the likeliest one, and its cell's address needs no load from the region. */
SB_INLINE void prefetch_block(const snapbus_snapshot *snapshot, uint32_t entry)
{
    const struct sb_member *member = sb_entry_map_get(&snapshot->map, entry);
    if (SB_UNLIKELY(!member)) {
        const struct sb_region *region = &snapshot->reader->region;
        uint64_t block = sb_atomic_load(&sb_entry_side(&region->entries[entry])->block, relaxed);
        __builtin_prefetch(sb_region_at(region, SB_MIN(block, region->length)));
        return;
    }
    const char *cell = (const char *)sb_cell_of(&member->view.cells, member->item.info.version + 1);
    __builtin_prefetch(member->view.block);
    __builtin_prefetch(cell);
    __builtin_prefetch(cell + SB_LINE);
}

int sb_visit(snapbus_snapshot *snapshot, const uint32_t *entries, size_t count, uint64_t generation)
{
    uint64_t at = snapshot->takes_newest ? SB_NEWEST : generation;
    for (size_t i = 0; i < SB_MIN(count, 2 * (size_t)STAGE); i++)
        prefetch_member(snapshot, entries[i]);
    for (size_t i = 0; i < SB_MIN(count, (size_t)STAGE); i++)
        prefetch_block(snapshot, entries[i]);
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * (size_t)STAGE < count)
            prefetch_member(snapshot, entries[i + 2 * (size_t)STAGE]);
        if (i + STAGE < count)
            prefetch_block(snapshot, entries[i + STAGE]);
        int r = visit(snapshot, entries[i], at);
        if (SB_UNLIKELY(r == LOST)) {
            snapshot->incomplete = true;
            r = sb_mark_dirty(snapshot, entries[i]);
        }
        if (SB_UNLIKELY(r < 0))
            return r;
    }
    return 0;
}

SB_INLINE bool take_from_log(snapbus_snapshot *snapshot, uint64_t walk_start,
                             struct sb_logged_change change)
{
    const struct sb_region *region = &snapshot->reader->region;
    struct sb_member *member = sb_entry_map_get(&snapshot->map, change.entry);
    if (!member || !member->view.reusable || member->view.most == SB_CONVERTS ||
        !sb_view_unchanged(&member->view))
        return false;
    uint64_t word = sb_atomic_load(sb_log_word(region, change.position), relaxed);
    uint64_t start = change.position + sizeof(struct sb_change_head);
    struct snapbus_info info = {
        .version = sb_atomic_load(sb_log_word(region, change.position + 8), relaxed),
        .generation = change.generation,
        .time_ns = (int64_t)sb_atomic_load(sb_log_word(region, change.position + 16), relaxed),
        .size = SB_MIN((uint32_t)(word >> 32), member->view.most),
        .writer = change.writer,
    };
    struct snapbus_item *item = &member->item;
    bool wraps = (start & (region->log_size - 1)) + info.size > region->log_size;
    if ((word & UINT8_MAX) != SB_CHANGE_HAS_VALUE || info.size > SB_SHORT_SIZE || wraps ||
        info.size >= member->room || !item->info.version || info.version <= item->info.version)
        return false;
    sb_members_touch(&snapshot->members, member);
    item->info.version = 0;
    char *value = (char *)item->value;
    sb_payload_copy(value, sb_log_at(region, start), info.size);
    value[info.size] = '\0';
    if (SB_UNLIKELY(!sb_log_holds(region, walk_start))) {
        /* The copy is spoilt, and this round may have visited the key already. */
        snapshot->incomplete = true;
        snapshot->lapped = true;
        return false;
    }
    sb_reader_describe(snapshot->time_offset_ns, &member->view, &info, &item->info);
    snapshot->members.latest = SB_MAX(snapshot->members.latest, info.generation);
    return true;
}

size_t sb_take_from_log(snapbus_snapshot *snapshot, uint64_t start,
                        struct sb_logged_change *changes, size_t count)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        prefetch_member(snapshot, changes[i].entry);
    for (size_t i = 0; i < count; i++)
        if (!take_from_log(snapshot, start, changes[i]))
            changes[left++] = changes[i];
    return left;
}
