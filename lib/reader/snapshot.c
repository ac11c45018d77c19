#include <stdlib.h>

#include "reader/catch_up.h"
#include "reader/staleness.h"

static snapbus_snapshot *make(snapbus_reader *reader, uint32_t flags)
{
    snapbus_snapshot *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->reader = reader;
    made->with_values = !(flags & SNAPBUS_NO_VALUES);
    made->notices_stale = flags & SNAPBUS_NOTICE_STALE;
    made->stale_at_ns = INT64_MAX;
    return made;
}

int sb_snapshot_open_like(const snapbus_snapshot *other, bool only_names,
                          snapbus_snapshot **snapshot)
{
    *snapshot = NULL;
    snapbus_snapshot *made = make(other->reader, only_names ? SNAPBUS_NO_VALUES : 0);
    if (!made)
        return sb_fail_memory();
    made->takes_only_names = only_names;
    int r = sb_filter_init_text(&made->filter, other->filter.text, other->filter.text_size);
    if (r < 0)
        snapbus_snapshot_close(made);
    else
        *snapshot = made;
    return r;
}

static int choose(snapbus_snapshot *snapshot, const char *const *patterns, size_t count,
                  const char *type)
{
    int r = sb_filter_init(&snapshot->filter, patterns, count);
    if (r < 0)
        return r;
    r = type ? snapbus_type_open(type, &snapshot->type) : 0;
    if (r < 0)
        return r;
    return sb_plan_init(&snapshot->plan, snapshot->type);
}

int snapbus_snapshot_open(snapbus_reader *reader, const char *const *patterns, size_t count,
                          const struct snapbus_snapshot_options *options,
                          snapbus_snapshot **snapshot)
{
    struct snapbus_snapshot_options given;
    *snapshot = NULL;
    int r = sb_options_copy(&given, sizeof given, options);
    if (r < 0)
        return r;
    r = sb_flags_check(given.flags, SNAPBUS_NO_VALUES | SNAPBUS_NOTICE_STALE);
    if (r < 0)
        return r;
    snapbus_snapshot *made = make(reader, given.flags);
    if (!made)
        return sb_fail_memory();
    r = choose(made, patterns, count, given.type);
    if (r < 0)
        snapbus_snapshot_close(made);
    else
        *snapshot = made;
    return r;
}

void snapbus_snapshot_close(snapbus_snapshot *snapshot)
{
    if (!snapshot)
        return;
    sb_filter_deinit(&snapshot->filter);
    sb_plan_deinit(&snapshot->plan);
    snapbus_type_close(snapshot->type);
    sb_members_deinit(&snapshot->members);
    sb_buffer_free(&snapshot->dirty);
    sb_buffer_free(&snapshot->order);
    sb_entry_map_deinit(&snapshot->map);
    sb_identities_deinit(&snapshot->writers);
    free(snapshot);
}

/* In another region every key counts as deleted until it is found there. */
static void lose_members(snapbus_snapshot *snapshot)
{
    struct sb_members *members = &snapshot->members;
    while (members->present.size) {
        struct sb_member *member = sb_member_list(&members->present)[0];
        uint64_t stale_version = member->stale_version;
        sb_members_set_present(members, member, false);
        member->stale_version = stale_version;
        member->item.info.generation = 0;
    }
}

/* On another bus, a key that is found counts as changed too. */
static void forget_versions(snapbus_snapshot *snapshot)
{
    struct sb_members *members = &snapshot->members;
    for (size_t i = 0; i < sb_member_count(&members->touched); i++) {
        struct sb_member *member = sb_member_list(&members->touched)[i];
        member->shown_version = 0;
        member->stale_version = 0;
        member->item.info.generation = 0;
    }
    members->latest = 0;
    snapshot->shown = false;
}

/* A resized region does not say when a key was deleted before the resize. */
static void date_deletions(snapbus_snapshot *snapshot)
{
    const struct sb_buffer *touched = &snapshot->members.touched;
    for (size_t i = 0; i < sb_member_count(touched); i++) {
        struct sb_member *member = sb_member_list(touched)[i];
        if (!member->position && !member->item.info.generation)
            member->item.info.generation = snapshot->deleted_generation;
    }
    snapshot->was_resized = false;
}

static int attach(snapbus_snapshot *snapshot)
{
    sb_entry_map_deinit(&snapshot->map);
    int r = sb_entry_map_init(&snapshot->map, snapshot->reader->region.max_slots);
    if (r < 0)
        return r;
    lose_members(snapshot);
    snapshot->was_resized = snapshot->bus_id == snapshot->reader->region.bus_id;
    if (!snapshot->was_resized)
        forget_versions(snapshot);
    snapshot->mapping = snapshot->reader->mapping;
    snapshot->bus_id = snapshot->reader->region.bus_id;
    sb_identities_use_bus(&snapshot->writers, snapshot->bus_id);
    snapshot->time_offset_ns = sb_reader_time_offset_ns(snapshot->reader);
    /* A process that locks its memory wants no page fault in a refresh. */
    if (snapshot->reader->region.locks)
        sb_region_fetch_log(&snapshot->reader->region, false);
    snapshot->dirty.size = 0;
    snapshot->started = false;
    return 0;
}

/* After a suspend, every value is that much older. */
static void read_clock(snapbus_snapshot *snapshot)
{
    const snapbus_reader *reader = snapshot->reader;
    if (snapshot->has_ages) {
        int64_t bus_time_ns = sb_bus_time_ns(reader->space);
        snapshot->now_ns = sb_now_ns();
        if (sb_time_add(bus_time_ns, snapshot->time_offset_ns) > snapshot->now_ns + SB_MILLISECOND)
            sb_reader_check_for_suspend(reader);
    }
    int64_t change_ns =
        sb_time_subtract(sb_reader_time_offset_ns(reader), snapshot->time_offset_ns);
    if (SB_LIKELY(!change_ns))
        return;
    for (size_t i = 0; i < sb_member_count(&snapshot->members.present); i++) {
        struct snapbus_info *info = &sb_member_list(&snapshot->members.present)[i]->item.info;
        info->time_ns = sb_time_convert(info->time_ns, change_ns);
    }
    snapshot->time_offset_ns = sb_time_add(snapshot->time_offset_ns, change_ns);
    snapshot->stale_at_ns = 0;
}

int sb_snapshot_refresh(snapbus_snapshot *snapshot, const struct sb_log_place *place)
{
    snapshot->valid = false;
    sb_members_begin(&snapshot->members);
    int r = sb_reader_check(snapshot->reader);
    if (r < 0)
        return r;
    if (snapshot->mapping != snapshot->reader->mapping)
        r = attach(snapshot);
    if (r < 0)
        return r;
    r = place ? sb_snapshot_try_at(snapshot, *place) : sb_snapshot_catch_up(snapshot);
    if (r < 0)
        return r;

    uint64_t deleted =
        sb_atomic_load(&snapshot->reader->region.header->deleted_generation, relaxed);
    snapshot->deleted_generation = SB_MIN(deleted, snapshot->at);
    if (SB_UNLIKELY(snapshot->was_resized))
        date_deletions(snapshot);
    read_clock(snapshot);
    if (SB_UNLIKELY(snapshot->notices_stale))
        sb_snapshot_notice_stale(snapshot);
    sb_members_settle(&snapshot->members);
    bool is_everything = sb_filter_is_everything(&snapshot->filter);
    snapshot->generation = is_everything ? snapshot->at : snapshot->members.latest;
    snapshot->counts_skipped = snapshot->shown;
    snapshot->valid = true;
    snapshot->shown = true;
    return (int)sb_member_count(&snapshot->members.touched);
}

int snapbus_snapshot_refresh(snapbus_snapshot *snapshot)
{
    for (;;) {
        int r = sb_snapshot_refresh(snapshot, NULL);
        if (SB_LIKELY(r >= 0) || !sb_reader_moves_on(snapshot->reader, &r))
            return r;
    }
}

void sb_snapshot_forget_keys(snapbus_snapshot *snapshot)
{
    const struct sb_buffer *present = &snapshot->members.present;
    for (size_t i = 0; i < sb_member_count(present); i++)
        sb_entry_map_set(&snapshot->map, sb_member_list(present)[i]->view.entry, NULL);
    sb_members_deinit(&snapshot->members);
    snapshot->members = (struct sb_members){0};
    sb_snapshot_forget_dirty(snapshot);
    sb_buffer_free(&snapshot->order);
    snapshot->takes_only_changes = true;
    snapshot->left_out_to = snapshot->at;
}

uint64_t snapbus_snapshot_generation(const snapbus_snapshot *snapshot)
{
    return snapshot->valid ? snapshot->generation : 0;
}

uint64_t snapbus_snapshot_bus_id(const snapbus_snapshot *snapshot)
{
    return snapshot->valid ? snapshot->bus_id : 0;
}

uint64_t snapbus_snapshot_bus_generation(const snapbus_snapshot *snapshot)
{
    return snapshot->valid ? snapshot->at : 0;
}

uint64_t snapbus_snapshot_deleted_generation(const snapbus_snapshot *snapshot)
{
    return snapshot->valid ? snapshot->deleted_generation : 0;
}

size_t snapbus_snapshot_count(const snapbus_snapshot *snapshot)
{
    if (snapshot->valid)
        return sb_member_count(&snapshot->members.present);
    return 0;
}

/* What a refresh need not touch is worked out when the item is asked for. */
static const struct snapbus_item *show(snapbus_snapshot *snapshot, struct sb_member *member)
{
    struct snapbus_item *item = &member->item;
    item->skipped = 0;
    item->writer = NULL;
    if (!member->position)
        return item;
    item->writer = sb_identities_find(&snapshot->writers, snapshot->reader, item->info.writer);
    item->info.flags = sb_staleness(item->info.time_ns, item->max_age_ns, snapshot->now_ns);
    if (snapshot->counts_skipped)
        item->skipped = sb_members_skipped(&snapshot->members, member);
    return item;
}

static const struct snapbus_item *show_at(snapbus_snapshot *snapshot, const struct sb_buffer *list,
                                          size_t index)
{
    if (!snapshot->valid || index >= sb_member_count(list))
        return NULL;
    return show(snapshot, sb_member_list(list)[index]);
}

const struct snapbus_item *snapbus_snapshot_item(snapbus_snapshot *snapshot, size_t index)
{
    return show_at(snapshot, &snapshot->members.present, index);
}

const struct snapbus_item *snapbus_snapshot_change(snapbus_snapshot *snapshot, size_t index)
{
    return show_at(snapshot, &snapshot->members.touched, index);
}

const struct snapbus_item *snapbus_snapshot_find(snapbus_snapshot *snapshot, const char *key)
{
    struct sb_member *member = sb_members_find(&snapshot->members, key, strlen(key));
    if (snapshot->valid && member && member->position)
        return show(snapshot, member);
    return NULL;
}

int snapbus_snapshot_take(snapbus_snapshot *snapshot, const char *key, void **value)
{
    struct sb_member *member = sb_members_find(&snapshot->members, key, strlen(key));
    *value = NULL;
    if (!snapshot->valid || !member || !member->position || !member->item.value)
        return sb_fail_constant(ENOENT, "the snapshot has no value for that key");
    *value = sb_member_give_value(member);
    return *value ? 0 : sb_fail_memory();
}
