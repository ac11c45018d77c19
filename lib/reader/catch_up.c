/* How a snapshot reaches one generation under a writer that never pauses.
 *
 * It works in rounds. A round takes the present generation, and visits each entry that may have
 * changed since the round before, copying its newest version at or below that generation. If the
 * writer has overwritten that version, the entry is lost and stays on the dirty list.
 *
 * Invariant: after a round, every entry is either on the dirty list or right for `at`. So a round
 * that loses nothing is the last, and a failed refresh can be continued.
 *
 * A round has only the changes that were made during the one before, so rounds get shorter as long
 * as the reader copies keys faster than the writer changes them. The keys that the journal names
 * most often are overwritten soonest, so they are visited first.
 */
#include "reader/snapshot.h"

#include "region/index.h"
#include "region/journal.h"

enum {
    LEAST_ROUNDS = 64, /* a refresh gives up after these, and a second */
    HOTTEST = 32,      /* visited before the end of the journal is read */
    HEAT_CLASSES = 16,
    BATCH = 16, /* entries whose cache misses overlap */
};

/* The outcome of a visit that the writer overtook. */
enum { LOST = -EAGAIN };

/* The outcomes of a round, beside a failure. */
enum { ROUND_COMPLETE, ROUND_AGAIN };

static int mark_dirty(snapbus_snapshot *snapshot, uint32_t entry)
{
    if (!snapshot->entries[entry].heat) {
        uint32_t *listed = sb_buffer_extend(&snapshot->dirty, sizeof *listed);
        if (!listed)
            return -ENOMEM;
        *listed = entry;
    }
    snapshot->entries[entry].heat++;
    return 0;
}

/* The entry of `view` does not hold the member that it held before, if any. */
static void untrack_member(snapbus_snapshot *snapshot, const struct sb_view *view)
{
    struct sb_tracked_entry *tracked = &snapshot->entries[view->entry];
    struct sb_member *member = tracked->member;
    if (!member)
        return;
    sb_members_set_present(&snapshot->members, member, false);
    member->item.info.generation =
        sb_view_deleted_by(&snapshot->reader->region, view, member->view.since);
    tracked->member = NULL;
}

static int track_member(snapbus_snapshot *snapshot, const struct sb_view *view,
                        struct sb_pattern key)
{
    struct sb_tracked_entry *tracked = &snapshot->entries[view->entry];
    struct sb_member *member = sb_members_take(&snapshot->members, key, key.text + key.size + 1,
                                               snapshot->with_values ? view->cells.capacity : 0);
    if (!member)
        return sb_fail_memory();
    if (tracked->member != member) {
        untrack_member(snapshot, view);
        if (member->position) {
            /* The key was deleted and created again, and its old entry has not been visited yet. */
            snapshot->entries[member->view.entry].member = NULL;
            snapshot->entries[member->view.entry].known = 0;
        }
    }
    sb_members_set_present(&snapshot->members, member, true);
    tracked->member = member;
    tracked->block = view->block;
    member->view = *view;
    member->item.max_age_ns = view->max_age_ns;
    member->item.capacity = view->cells.capacity;
    member->item.depth = view->cells.mask + 1;
    snapshot->has_ages |= view->max_age_ns != 0;
    return 0;
}

/* Finds out which key an entry held at a generation. */
SB_NOINLINE static int identify(snapbus_snapshot *snapshot, uint32_t entry, uint64_t at)
{
    struct sb_tracked_entry *tracked = &snapshot->entries[entry];
    struct sb_view view;
    tracked->known = 0;
    int r = sb_view_open(&snapshot->reader->region, entry, at, &view);
    if (r < 0) {
        if (r != -EAGAIN)
            return sb_reader_fail_damaged(snapshot->reader);
        return LOST;
    }

    struct sb_pattern key = sb_pattern_of_key(snapshot->text, view.key_size);
    bool matches = false;
    if (view.block) {
        char *type = snapshot->text + view.key_size + 1;
        sb_copy_text(snapshot->text, view.block->text, view.key_size);
        matches = sb_filter_covers(&snapshot->filter, key);
        if (matches)
            sb_copy_text(type, sb_view_type(&view), view.type_size);
        if (!sb_view_intact(&view))
            return LOST;
    }
    if (!matches)
        untrack_member(snapshot, &view);
    else
        r = track_member(snapshot, &view, key);
    if (r < 0)
        return r;
    tracked->known = view.reusable ? view.incarnation + 1 : 0;
    return 0;
}

static int copy_value(snapbus_snapshot *snapshot, struct sb_member *member, uint64_t at)
{
    const struct sb_view *view = &member->view;
    struct snapbus_item *item = &member->item;
    struct snapbus_info info;
    /* Relaxed: the head is at least as new as the generation that was acquired. */
    if (item->info.version && sb_atomic_load(&view->block->head, relaxed) == item->info.version)
        return sb_view_intact(view) ? 0 : LOST;
    if (!sb_view_newest(&snapshot->reader->region, view, at, &info))
        return LOST;
    if (info.version == item->info.version)
        return sb_view_intact(view) ? 0 : LOST;

    const struct sb_cell *cell = sb_cell_of(&view->cells, info.version);
    sb_members_touch(&snapshot->members, member);
    item->info.version = 0;
    if (snapshot->with_values) {
        if (SB_UNLIKELY(info.size >= member->room) && sb_member_make_room(member, info.size) < 0)
            return -ENOMEM;
        sb_payload_copy((void *)item->value, sb_cell_payload(&view->cells, cell), info.size);
        ((char *)item->value)[info.size] = '\0';
    } else {
        item->value = NULL;
    }
    if (!sb_cell_intact(cell, info.generation) || !sb_view_unchanged(view))
        return LOST;
    item->info = sb_reader_describe(snapshot->reader, view, &info);
    return 0;
}

static int visit(snapbus_snapshot *snapshot, uint32_t entry, uint64_t generation)
{
    struct sb_tracked_entry *tracked = &snapshot->entries[entry];
    if (tracked->visited == snapshot->round)
        return 0;
    tracked->visited = snapshot->round;
    uint64_t at = snapshot->takes_newest ? SB_NEWEST : generation;
    /* Relaxed: as new as the generation that was acquired, and checked again after a copy. */
    uint64_t incarnation =
        sb_atomic_load(&snapshot->reader->region.entries[entry].incarnation, relaxed);
    int r = SB_LIKELY(tracked->known == incarnation + 1) ? 0 : identify(snapshot, entry, at);
    if (r == 0 && tracked->member)
        r = copy_value(snapshot, tracked->member, at);
    if (r != LOST)
        return r;
    return mark_dirty(snapshot, entry);
}

/* Each stage asks for the lines whose addresses the stage before it has brought in. */
static void prefetch(const snapbus_snapshot *snapshot, const uint32_t *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct sb_tracked_entry *tracked = &snapshot->entries[entries[i]];
        __builtin_prefetch(&snapshot->reader->region.entries[entries[i]]);
        if (!tracked->member)
            continue;
        __builtin_prefetch(tracked->block);
        for (size_t at = 0; at < sizeof *tracked->member + 2 * (size_t)SB_LINE; at += SB_LINE)
            __builtin_prefetch((const char *)tracked->member + at, 1);
    }
    for (size_t i = 0; i < count; i++) {
        const struct sb_tracked_entry *tracked = &snapshot->entries[entries[i]];
        if (!tracked->member)
            continue;
        const char *cell = (const char *)sb_cell_of(&tracked->member->view.cells,
                                                    sb_atomic_load(&tracked->block->head, relaxed));
        __builtin_prefetch(cell);
        __builtin_prefetch(cell + SB_LINE);
    }
}

static int visit_range(snapbus_snapshot *snapshot, size_t from, size_t to, uint64_t generation)
{
    const uint32_t *order = SB_ARRAY(uint32_t, &snapshot->order);
    size_t end = SB_MIN(to, SB_LENGTH(uint32_t, &snapshot->order));
    int r = 0;
    for (size_t i = from; r == 0 && i < end; i++) {
        if ((i - from) % BATCH == 0)
            prefetch(snapshot, order + i, SB_MIN(end - i, (size_t)BATCH));
        r = visit(snapshot, order[i], generation);
    }
    return r;
}

static unsigned heat_class(const snapbus_snapshot *snapshot, uint32_t entry)
{
    unsigned bits = 31 - (unsigned)__builtin_clz(snapshot->entries[entry].heat);
    return HEAT_CLASSES - 1 - SB_MIN(bits, HEAT_CLASSES - 1U);
}

/* Moves the dirty list to `order`. */
static int sort_by_heat(snapbus_snapshot *snapshot)
{
    const uint32_t *dirty = SB_ARRAY(uint32_t, &snapshot->dirty);
    size_t count = SB_LENGTH(uint32_t, &snapshot->dirty);
    snapshot->order.size = 0;
    uint32_t *order = sb_buffer_extend(&snapshot->order, snapshot->dirty.size);
    if (!order)
        return -ENOMEM;
    uint32_t starts[HEAT_CLASSES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[heat_class(snapshot, dirty[i]) + 1]++;
    for (int i = 1; i < HEAT_CLASSES; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++) {
        order[starts[heat_class(snapshot, dirty[i])]++] = dirty[i];
        snapshot->entries[dirty[i]].heat = 0;
    }
    snapshot->dirty.size = 0;
    return 0;
}

/* Takes the records from `position` up to a generation: to the dirty list, or with `late` to the
 * end of the present round. Returns 1 if the journal has lapped them. */
static int read_journal(snapbus_snapshot *snapshot, uint64_t generation, bool late)
{
    const struct sb_region *region = &snapshot->reader->region;
    uint64_t start = snapshot->position;
    uint64_t end = sb_journal_end(region);
    if (end - start > region->journal_mask)
        return 1;
    uint32_t entry;
    for (; snapshot->position != end &&
           sb_journal_read(region, snapshot->position, generation, &entry);
         snapshot->position++) {
        if (entry >= region->max_slots)
            return sb_reader_fail_damaged(snapshot->reader);
        __builtin_prefetch(&snapshot->entries[entry], 1);
        __builtin_prefetch(&region->entries[entry]);
        int r = late ? sb_buffer_append(&snapshot->order, &entry, sizeof entry)
                     : mark_dirty(snapshot, entry);
        if (r < 0)
            return r;
    }
    return sb_journal_lapped(region, start);
}

/* The index shows the present and not the generation. A key that it has lost since was deleted, so
 * one more round, which starts after that, puts it right. */
static int visit_by_name(snapbus_snapshot *snapshot, uint64_t generation)
{
    const struct sb_region *region = &snapshot->reader->region;
    int r = 0;
    for (size_t i = 0; r == 0 && i < snapshot->filter.count; i++) {
        struct sb_pattern key = snapshot->filter.patterns[i];
        struct sb_probe probe = {.hash = sb_key_hash(region->bus_id, key.text, key.size)};
        for (uint32_t entry; r == 0 && sb_index_next(region, &probe, &entry);)
            r = visit(snapshot, entry, generation);
    }
    /* Pairs with the release fence in sb_entry_switch(), which comes before the index drops a key.
     */
    sb_fence(acquire);
    if (r < 0)
        return r;
    if (sb_region_generation(region) == generation)
        return ROUND_COMPLETE;
    uint64_t deleted = sb_atomic_load(&region->header->deleted_generation, relaxed);
    return deleted > generation ? ROUND_AGAIN : ROUND_COMPLETE;
}

/* Whether there may be keys that the snapshot has never looked at. */
static bool may_have_new_keys(const snapbus_snapshot *snapshot)
{
    const struct sb_header *header = snapshot->reader->region.header;
    return !snapshot->started ||
           sb_atomic_load(&header->created_generation, relaxed) > snapshot->at;
}

static bool sweep_is_cheaper(const snapbus_snapshot *snapshot)
{
    uint64_t records = sb_journal_end(&snapshot->reader->region) - snapshot->position;
    if (!snapshot->filter.has_prefix)
        return records > 8 * (uint64_t)snapshot->filter.count;
    return records > 8 * (uint64_t)sb_member_count(&snapshot->members.present) &&
           !may_have_new_keys(snapshot);
}

/* Completes a round without the journal. */
static int sweep(snapbus_snapshot *snapshot, uint64_t generation)
{
    const struct sb_region *region = &snapshot->reader->region;
    bool search = may_have_new_keys(snapshot);
    bool everywhere = search && snapshot->filter.has_prefix;
    size_t count =
        everywhere ? sb_region_entry_count(region) : sb_member_count(&snapshot->members.present);
    snapshot->order.size = 0;
    uint32_t *order = sb_buffer_extend(&snapshot->order, count * sizeof *order);
    if (!order)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++)
        order[i] = everywhere ? i : sb_member_list(&snapshot->members.present)[i]->view.entry;
    int r = visit_range(snapshot, 0, count, generation);
    if (r == 0 && search && !everywhere)
        return visit_by_name(snapshot, generation);
    return r;
}

static void next_round(snapbus_snapshot *snapshot)
{
    if (++snapshot->round)
        return;
    for (uint32_t i = 0; i < snapshot->reader->region.max_slots; i++)
        snapshot->entries[i].visited = 0;
    snapshot->round = 1;
}

static int run_round(snapbus_snapshot *snapshot, bool first)
{
    const struct sb_region *region = &snapshot->reader->region;
    next_round(snapshot);
    int lapped = 1;
    if (snapshot->started && !(first && sweep_is_cheaper(snapshot)))
        lapped = read_journal(snapshot, sb_region_generation(region), false);
    if (lapped > 0 && !first) {
        /* The latest records still tell which keys are hot. */
        uint64_t end = sb_journal_end(region);
        snapshot->position = end - SB_MIN(end, (uint64_t)region->journal_mask / 2);
        read_journal(snapshot, sb_region_generation(region), false);
    }
    if (lapped < 0)
        return lapped;
    int r = sort_by_heat(snapshot);
    if (r < 0)
        return r;

    uint64_t generation = sb_region_generation(region);
    r = visit_range(snapshot, 0, HOTTEST, generation);
    if (r < 0)
        return r;
    size_t visited = SB_MIN(SB_LENGTH(uint32_t, &snapshot->order), (size_t)HOTTEST);
    if (!lapped) {
        lapped = read_journal(snapshot, generation, true);
        if (lapped < 0)
            return lapped;
    }
    if (lapped)
        snapshot->position = sb_journal_seek(region, generation);
    r = visit_range(snapshot, visited, SIZE_MAX, generation);
    if (r < 0)
        return r;
    if (lapped) {
        r = sweep(snapshot, generation);
        if (r < 0)
            return r;
    }
    snapshot->at = generation;
    snapshot->started = true;
    return snapshot->dirty.size ? ROUND_AGAIN : r;
}

int sb_snapshot_catch_up(snapbus_snapshot *snapshot)
{
    const struct sb_region *region = &snapshot->reader->region;
    if (snapshot->started && !snapshot->dirty.size && snapshot->at == sb_region_generation(region))
        return 0;
    int64_t deadline_ns = 0;
    uint64_t generation = 0;
    for (unsigned rounds = 0;; rounds++) {
        int r = run_round(snapshot, rounds == 0);
        if (r < 0)
            snapshot->started = false;
        if (r != ROUND_AGAIN)
            return r;
        if (rounds == LEAST_ROUNDS) {
            deadline_ns = sb_now_ns() + SB_SECOND;
            generation = snapshot->at;
        } else if (rounds > LEAST_ROUNDS && sb_now_ns() > deadline_ns) {
            break;
        }
    }
    if (generation == sb_region_generation(region))
        return sb_reader_fail_damaged(snapshot->reader);
    return sb_fail_constant(EAGAIN, "the writer outran this snapshot for a second: give the "
                                    "hottest keys a greater depth");
}
