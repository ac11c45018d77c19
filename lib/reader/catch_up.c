/* How a snapshot reaches one generation under a writer that never pauses.
 *
 * It works in rounds. A round takes the present generation, and visits each entry that may have
 * changed since the round before, copying its newest version at or below that generation. If the
 * writer has overwritten that version, the entry is lost and goes on the dirty list. A value that
 * the log holds is copied from there, in the order of the commits, and needs no visit.
 *
 * Invariant: after a round, every entry is right for `at`, or was lost. Each later change is on the
 * dirty list or in the log after `place`, unless the snapshot is `lapped`. So a round that
 * loses nothing is the last, and a failed refresh can be continued.
 *
 * A round has only the changes that were made during the one before, so rounds get shorter as long
 * as the reader copies keys faster than the writer changes them. The keys that the log names
 * most often are overwritten soonest, so they are visited first.
 */
#include "reader/catch_up.h"

#include "reader/visit.h"
#include "region/index.h"

enum {
    LEAST_ROUNDS = 4, /* a refresh gives up after these, and a second */
    HOTTEST = 32,     /* visited before the end of the log is read */
    HEAT_CLASSES = 8,
    BATCH = 16,     /* changes from the log whose members are prefetched together */
    STRETCH = 1024, /* entries between two looks at the log, so that it cannot lap a long round */
};

static const struct sb_region *region_of(const snapbus_snapshot *snapshot)
{
    return &snapshot->reader->region;
}

/* Load the generation that matters first. */
static bool has_keys_after(const snapbus_snapshot *snapshot, uint64_t generation)
{
    if (SB_UNLIKELY(snapshot->takes_only_changes))
        return true;
    return sb_atomic_load(&region_of(snapshot)->header->created_generation, relaxed) > generation;
}

/* Whether an entry may hold another key than it did at that generation. */
static bool is_new_after(const snapbus_snapshot *snapshot, uint32_t entry, uint64_t generation)
{
    const struct sb_side *sides = region_of(snapshot)->entries[entry].sides;
    return sb_atomic_load(&sides[0].since, relaxed) > generation ||
           sb_atomic_load(&sides[1].since, relaxed) > generation;
}

/* False if it is certain that the entry, at `generation`, holds no value that was put later than
 * what the snapshot leaves out. */
static bool may_be_a_change(const snapbus_snapshot *snapshot, uint32_t entry, uint64_t generation)
{
    struct sb_view view;
    struct snapbus_info info;
    if (sb_view_open(region_of(snapshot), entry, generation, &view) < 0)
        return true;
    if (!view.block)
        return false;
    if (!sb_view_newest(region_of(snapshot), &view, generation, &info))
        return true;
    return info.generation > snapshot->left_out_to ||
           !sb_cell_intact(sb_cell_of(&view.cells, info.version), info.generation) ||
           !sb_view_unchanged(&view);
}

/* Whether an entry that the members do not cover may belong to the round. */
static bool is_news(const snapbus_snapshot *snapshot, uint32_t entry, uint64_t generation)
{
    if (SB_UNLIKELY(snapshot->takes_only_changes))
        return may_be_a_change(snapshot, entry, generation);
    return !snapshot->started || is_new_after(snapshot, entry, snapshot->at);
}

/* Adds an entry to the present round, unless it is a member's and is there already. */
SB_INLINE int queue(snapbus_snapshot *snapshot, uint32_t entry)
{
    struct sb_entry_page *page = sb_entry_page(&snapshot->map, entry);
    uint64_t bit = UINT64_C(1) << entry % SB_PAGE_ENTRIES;
    if (page && (page->queued & bit))
        return 0;
    uint32_t *last = sb_buffer_extend(&snapshot->order, sizeof *last);
    if (SB_UNLIKELY(!last))
        return -ENOMEM;
    *last = entry;
    if (page)
        page->queued |= bit;
    return 0;
}

static void clear_order(snapbus_snapshot *snapshot)
{
    for (size_t i = 0; i < SB_LENGTH(uint32_t, &snapshot->order); i++) {
        struct sb_entry_page *page =
            sb_entry_page(&snapshot->map, SB_ARRAY(uint32_t, &snapshot->order)[i]);
        if (page)
            page->queued = 0;
    }
    snapshot->order.size = 0;
}

/* A walk through the log. It passes over the keys that did not match at the generation `known`. */
struct walk {
    snapbus_snapshot *snapshot;
    uint64_t known;
    bool has_new_keys;
    uint64_t start;
    size_t count;
    struct sb_logged_change batch[BATCH];
};

SB_INLINE bool matters(const struct walk *walk, uint32_t entry)
{
    return sb_entry_map_get(&walk->snapshot->map, entry) ||
           (walk->has_new_keys && (walk->snapshot->takes_only_changes ||
                                   is_new_after(walk->snapshot, entry, walk->known)));
}

static int take_batch(struct walk *walk)
{
    size_t left = sb_take_from_log(walk->snapshot, walk->start, walk->batch, walk->count);
    walk->count = 0;
    int r = 0;
    for (size_t i = 0; r == 0 && i < left; i++)
        r = queue(walk->snapshot, walk->batch[i].entry);
    return r;
}

SB_INLINE int take_or_queue(void *context, struct sb_logged_change change)
{
    struct walk *walk = context;
    if (!matters(walk, change.entry))
        return 0;
    if (!walk->snapshot->with_values)
        return queue(walk->snapshot, change.entry);
    walk->batch[walk->count++] = change;
    return walk->count == BATCH ? take_batch(walk) : 0;
}

SB_INLINE int mark_if_it_matters(void *context, struct sb_logged_change change)
{
    struct walk *walk = context;
    return matters(walk, change.entry) ? sb_mark_dirty(walk->snapshot, change.entry) : 0;
}

/* Takes the commits after `place`, up to a generation. */
SB_INLINE int read_log(snapbus_snapshot *snapshot, uint64_t generation, uint64_t known,
                       sb_log_visitor *take)
{
    struct walk walk = {snapshot, known, has_keys_after(snapshot, known), snapshot->place.position};
    int r = sb_log_walk(region_of(snapshot), &snapshot->place, generation, take, &walk);
    if (r == 0 && walk.count)
        r = take_batch(&walk);
    snapshot->lapped |= r == SB_LOG_LOST;
    return SB_MIN(r, 0);
}

static int drain_log(snapbus_snapshot *snapshot, uint64_t known)
{
    if (snapshot->lapped)
        return 0;
    return read_log(snapshot, sb_region_generation(region_of(snapshot)), known, mark_if_it_matters);
}

static unsigned heat_class(const snapbus_snapshot *snapshot, uint32_t entry)
{
    const struct sb_entry_page *page = sb_entry_page(&snapshot->map, entry);
    unsigned heat = page ? page->heat[entry % SB_PAGE_ENTRIES] : 0;
    return (unsigned)__builtin_clz(heat | 1) - (32 - HEAT_CLASSES);
}

/* Moves the dirty list to `order`, the hottest first. */
static int sort_by_heat(snapbus_snapshot *snapshot)
{
    const uint32_t *dirty = SB_ARRAY(uint32_t, &snapshot->dirty);
    size_t count = SB_LENGTH(uint32_t, &snapshot->dirty);
    if (!count)
        return 0;
    uint32_t *order = sb_buffer_extend(&snapshot->order, snapshot->dirty.size);
    if (!order)
        return -ENOMEM;
    uint32_t starts[HEAT_CLASSES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[heat_class(snapshot, dirty[i]) + 1]++;
    for (int i = 1; i < HEAT_CLASSES; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++)
        order[starts[heat_class(snapshot, dirty[i])]++] = dirty[i];
    for (size_t i = 0; i < count; i++) {
        struct sb_entry_page *page = sb_entry_page(&snapshot->map, dirty[i]);
        if (!page)
            continue;
        page->heat[dirty[i] % SB_PAGE_ENTRIES] = 0;
        page->queued |= UINT64_C(1) << dirty[i] % SB_PAGE_ENTRIES;
    }
    snapshot->dirty.size = 0;
    return 0;
}

/* Visits `order` from an index on. The round has taken its own commits from the log. */
static int visit_order(snapbus_snapshot *snapshot, size_t from, uint64_t generation)
{
    size_t count = SB_LENGTH(uint32_t, &snapshot->order);
    int r = 0;
    for (size_t i = from; r == 0 && i < count; i += STRETCH) {
        if (i > from && snapshot->started)
            r = drain_log(snapshot, snapshot->at);
        if (r == 0)
            r = sb_visit(snapshot, SB_ARRAY(uint32_t, &snapshot->order) + i,
                         SB_MIN(count - i, (size_t)STRETCH), generation);
    }
    return r;
}

/* The index shows the present and not the generation. A key that it has lost since was deleted, so
 * one more round, which starts after that, puts it right. */
static int visit_by_name(snapbus_snapshot *snapshot, uint64_t generation)
{
    const struct sb_region *region = region_of(snapshot);
    int r = 0;
    for (size_t i = 0; r == 0 && i < snapshot->filter.count; i++) {
        struct sb_pattern key = snapshot->filter.patterns[i];
        struct sb_probe probe = {.hash = sb_key_hash(region->bus_id, key.text, key.size)};
        for (uint32_t entry; r == 0 && sb_index_next(region, &probe, &entry);)
            r = sb_visit(snapshot, &entry, 1, generation);
    }
    /* Pairs with the release fence in flip(), which comes before the index drops a key. */
    sb_fence(acquire);
    if (sb_region_generation(region) != generation &&
        sb_atomic_load(&region->header->deleted_generation, relaxed) > generation)
        snapshot->incomplete = true;
    return r;
}

/* Visits each entry that may have got a new key since the last round. */
static int visit_new_entries(snapbus_snapshot *snapshot, uint64_t generation)
{
    uint32_t count = sb_region_entry_count(region_of(snapshot));
    int r = 0;
    for (uint32_t from = 0; r == 0 && from < count; from += STRETCH) {
        uint32_t entries[STRETCH];
        size_t found = 0;
        for (uint32_t entry = from; entry < SB_MIN(from + STRETCH, count); entry++)
            if (is_news(snapshot, entry, generation))
                entries[found++] = entry;
        if (from && snapshot->started)
            r = drain_log(snapshot, snapshot->at);
        if (r == 0)
            r = sb_visit(snapshot, entries, found, generation);
    }
    return r;
}

/* Completes a round without the log. */
static int sweep(snapbus_snapshot *snapshot, uint64_t generation)
{
    const struct sb_buffer *present = &snapshot->members.present;
    clear_order(snapshot);
    uint32_t *order = sb_buffer_extend(&snapshot->order, sb_member_count(present) * sizeof *order);
    if (!order)
        return -ENOMEM;
    for (size_t i = 0; i < sb_member_count(present); i++)
        order[i] = sb_member_list(present)[i]->view.entry;
    int r = visit_order(snapshot, 0, generation);
    if (r < 0 || (snapshot->started && !has_keys_after(snapshot, snapshot->at)))
        return r;
    if (snapshot->filter.has_prefix)
        return visit_new_entries(snapshot, generation);
    return visit_by_name(snapshot, generation);
}

/* It counts a change for each cache line of the log. */
static bool sweep_is_cheaper(const snapbus_snapshot *snapshot)
{
    uint64_t newest = sb_atomic_load(&region_of(snapshot)->header->log_newest, relaxed);
    uint64_t changes = (newest - SB_MIN(newest, snapshot->place.position)) / SB_LINE;
    if (!snapshot->filter.has_prefix)
        return changes > 8 * (uint64_t)snapshot->filter.count;
    return changes > 8 * (uint64_t)sb_member_count(&snapshot->members.present) &&
           !has_keys_after(snapshot, snapshot->at);
}

/* After a round that has lost entries: learns from the log which ones are hot. */
static int measure_heat(snapbus_snapshot *snapshot)
{
    const struct sb_region *region = region_of(snapshot);
    int r = drain_log(snapshot, snapshot->at);
    if (r < 0 || !snapshot->lapped)
        return r;
    uint64_t newest = sb_log_present(region).position;
    uint64_t recent = newest - SB_MIN(newest, region->log_size / 4);
    if (!sb_log_find_mark(region, recent, &snapshot->place))
        return 0;
    return read_log(snapshot, sb_region_generation(region), UINT64_MAX, mark_if_it_matters);
}

/* Visits all that may have changed up to `present`. */
static int visit_changes(snapbus_snapshot *snapshot, struct sb_log_place present)
{
    uint64_t generation = present.generation;
    size_t hottest = SB_MIN(SB_LENGTH(uint32_t, &snapshot->order), (size_t)HOTTEST);
    int r = sb_visit(snapshot, SB_ARRAY(uint32_t, &snapshot->order), hottest, generation);
    if (r < 0)
        return r;
    r = snapshot->lapped ? 0 : read_log(snapshot, generation, snapshot->at, take_or_queue);
    if (r < 0)
        return r;
    bool must_sweep = snapshot->lapped;
    if (must_sweep)
        snapshot->place = present;
    snapshot->lapped = false;
    r = visit_order(snapshot, hottest, generation);
    if (r < 0 || !must_sweep)
        return r;
    return sweep(snapshot, generation);
}

static int begin_round(snapbus_snapshot *snapshot)
{
    int r = 0;
    if (snapshot->incomplete && snapshot->started)
        r = measure_heat(snapshot);
    else if (!snapshot->started || sweep_is_cheaper(snapshot))
        snapshot->lapped = true;
    snapshot->round++;
    snapshot->incomplete = false;
    if (r < 0)
        return r;
    return sort_by_heat(snapshot);
}

/* A `place` of NULL means the present. */
static int run_round(snapbus_snapshot *snapshot, const struct sb_log_place *place)
{
    int r = begin_round(snapshot);
    struct sb_log_place present = place ? *place : sb_log_present(region_of(snapshot));
    if (r == 0)
        r = visit_changes(snapshot, present);
    clear_order(snapshot);
    snapshot->at = present.generation;
    snapshot->reached = present;
    snapshot->started = r == 0;
    return r;
}

int sb_snapshot_try_at(snapbus_snapshot *snapshot, struct sb_log_place place)
{
    int r = run_round(snapshot, &place);
    if (r == 0 && snapshot->incomplete)
        return sb_fail_constant(EAGAIN, "the bus has gone on from that generation");
    return r;
}

int sb_snapshot_catch_up(snapbus_snapshot *snapshot)
{
    const struct sb_region *region = region_of(snapshot);
    if (snapshot->started && !snapshot->incomplete && snapshot->at == sb_region_generation(region))
        return 0;
    int64_t deadline_ns = 0;
    uint64_t generation = 0;
    for (unsigned rounds = 1;; rounds++) {
        int r = run_round(snapshot, NULL);
        if (r < 0)
            return r;
        if (!snapshot->incomplete)
            return sb_buffer_reserve(&snapshot->order, snapshot->dirty.capacity);
        if (rounds == 1) {
            deadline_ns = sb_now_ns() + SB_SECOND;
            generation = sb_region_generation(region);
        } else if (rounds >= LEAST_ROUNDS && sb_now_ns() > deadline_ns) {
            break;
        }
    }
    if (generation == sb_region_generation(region))
        return sb_reader_fail_damaged(snapshot->reader);
    return sb_fail_constant(EAGAIN, "the writer outran this snapshot for a second: give the "
                                    "hottest keys a greater depth");
}

void sb_snapshot_skip_to(snapbus_snapshot *snapshot, struct sb_log_place place)
{
    if (!snapshot->valid || snapshot->mapping != snapshot->reader->mapping ||
        place.generation <= snapshot->at)
        return;
    snapshot->place = place;
    snapshot->lapped = false;
    snapshot->at = place.generation;
}

void sb_snapshot_forget_dirty(snapbus_snapshot *snapshot)
{
    for (size_t i = 0; i < SB_LENGTH(uint32_t, &snapshot->dirty); i++) {
        uint32_t entry = SB_ARRAY(uint32_t, &snapshot->dirty)[i];
        struct sb_entry_page *page = sb_entry_page(&snapshot->map, entry);
        if (page)
            page->heat[entry % SB_PAGE_ENTRIES] = 0;
    }
    sb_buffer_free(&snapshot->dirty);
    snapshot->place = snapshot->reached;
}

struct allowance {
    const struct sb_region *region;
    uint64_t bytes;
};

static int spend(void *context, struct sb_logged_change change)
{
    struct allowance *allowance = context;
    uint64_t size = sb_atomic_load(sb_log_word(allowance->region, change.position), relaxed) >> 32;
    size += sizeof(struct sb_member);
    if (size > allowance->bytes)
        return -EMSGSIZE;
    allowance->bytes -= size;
    return 0;
}

bool sb_snapshot_has_few_changes(const snapbus_snapshot *snapshot, uint64_t bytes)
{
    const struct sb_region *region = region_of(snapshot);
    struct sb_log_place place = snapshot->place;
    return snapshot->started && !snapshot->lapped && !snapshot->incomplete &&
           sb_log_walk(region, &place, sb_region_generation(region), spend,
                       &(struct allowance){region, bytes}) == 0;
}
