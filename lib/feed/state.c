#include "feed/state.h"

#include "feed/events.h"

int sb_feed_refresh(snapbus_feed *feed, bool only_names)
{
    if (feed->snapshot && feed->snapshot->takes_only_names != only_names)
        sb_feed_drop_snapshot(feed);
    int r = feed->snapshot
                ? 0
                : sb_snapshot_open_like(feed->watch->snapshot, only_names, &feed->snapshot);
    if (r < 0)
        return r;
    r = sb_snapshot_refresh(feed->snapshot, NULL);
    return SB_MIN(r, 0);
}

void sb_feed_drop_snapshot(snapbus_feed *feed)
{
    snapbus_snapshot_close(feed->snapshot);
    feed->snapshot = NULL;
}

static const struct sb_member *member_at(const snapbus_snapshot *snapshot, size_t index)
{
    return sb_member_list(&snapshot->members.present)[index];
}

int sb_feed_keys_of(const snapbus_snapshot *snapshot, struct sb_feed_keys *keys)
{
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++) {
        const struct sb_view *view = &member_at(snapshot, i)->view;
        const struct snapbus_item *item = &member_at(snapshot, i)->item;
        struct sb_feed_key *key =
            sb_feed_keys_set(keys, view->entry, item->key, item->type, view->first);
        if (!key)
            return sb_fail_memory();
        sb_feed_key_set_options(key,
                                (struct snapbus_slot_options){.depth = item->depth,
                                                              .capacity = item->declared_capacity,
                                                              .max_age_ns = item->max_age_ns,
                                                              .ttl_ns = item->ttl_ns});
    }
    return 0;
}

static int add_gap(snapbus_feed *feed, uint64_t start)
{
    struct snapbus_event *event = sb_events_add(feed, SNAPBUS_EVENT_GAP, SNAPBUS_OF_STATE, NULL);
    if (!event)
        return -ENOMEM;
    event->gap_start = start;
    return 0;
}

int sb_feed_pay_debts(snapbus_feed *feed)
{
    if (feed->owes_gap && add_gap(feed, feed->gap_start) < 0)
        return -ENOMEM;
    if (feed->owes_state && !sb_events_add(feed, SNAPBUS_EVENT_STATE, SNAPBUS_OF_STATE, NULL))
        return -ENOMEM;
    feed->owes_gap = false;
    feed->owes_state = false;
    return 0;
}

/* The keys that the feed had become `old_keys`, and the snapshot's become its own. */
static int exchange_keys(snapbus_feed *feed)
{
    feed->old_keys = feed->keys;
    feed->keys = (struct sb_feed_keys){0};
    feed->given_snapshot = feed->snapshot;
    feed->snapshot = NULL;
    feed->has_leftovers = true;
    return sb_feed_keys_of(feed->given_snapshot, &feed->keys);
}

/* Also notes which keys have another type now. */
static int add_deletions(snapbus_feed *feed, uint32_t flags)
{
    const snapbus_snapshot *snapshot = feed->given_snapshot;
    for (uint32_t number = 0; number < sb_feed_keys_end(&feed->old_keys); number++) {
        const struct sb_feed_key *old = sb_feed_keys_find(&feed->old_keys, number);
        if (!old)
            continue;
        const struct sb_member *member =
            sb_members_find(&snapshot->members, old->name, strlen(old->name));
        if (member && member->position) {
            const struct sb_feed_key *key = sb_feed_keys_find(&feed->keys, member->view.entry);
            sb_feed_name_of(key)->is_retyped = strcmp(old->type, key->type) != 0;
            continue;
        }
        struct snapbus_event *event = sb_events_add(feed, SNAPBUS_EVENT_DELETE, flags, old);
        if (!event)
            return -ENOMEM;
        event->info.generation = snapshot->at;
    }
    return 0;
}

/* For each value that was written from a generation on. */
static int add_puts(snapbus_feed *feed, uint64_t from_generation, uint32_t flags)
{
    snapbus_snapshot *snapshot = feed->given_snapshot;
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++) {
        const struct snapbus_item *item = snapbus_snapshot_item(snapshot, i);
        if (item->info.generation < from_generation)
            continue;
        const struct sb_feed_key *key =
            sb_feed_keys_find(&feed->keys, member_at(snapshot, i)->view.entry);
        uint32_t retyped = sb_feed_name_of(key)->is_retyped ? SNAPBUS_RETYPED : 0;
        struct snapbus_event *event = sb_events_add(feed, SNAPBUS_EVENT_PUT, flags | retyped, key);
        if (!event)
            return -ENOMEM;
        event->value = item->value;
        event->info = item->info;
    }
    return 0;
}

static int add_differences(snapbus_feed *feed, uint32_t flags)
{
    int r = exchange_keys(feed);
    if (r < 0)
        return r;
    r = add_deletions(feed, flags);
    if (r < 0)
        return r;
    return add_puts(feed, feed->place.generation + 1, flags);
}

static int arrive(snapbus_feed *feed, int64_t time_ns)
{
    feed->place = feed->given_snapshot->reached;
    feed->task = SB_FEED_FOLLOW;
    feed->knows_keys = true;
    return sb_events_finish(feed, time_ns);
}

int sb_feed_give_state(snapbus_feed *feed)
{
    int r = sb_feed_refresh(feed, false);
    if (r < 0)
        return r;
    feed->owes_state = true;
    if (sb_feed_pay_debts(feed) < 0 || exchange_keys(feed) < 0 ||
        add_puts(feed, 0, SNAPBUS_OF_STATE) < 0)
        return sb_events_abandon(feed);
    return arrive(feed, 0);
}

/* Such a key leaves no difference. Relaxed: the snapshot has acquired its generation. */
static bool may_have_come_and_gone(const snapbus_feed *feed)
{
    const struct sb_header *header = feed->reader->region.header;
    uint64_t generation = feed->place.generation;
    if (sb_atomic_load(&header->created_generation, relaxed) <= generation ||
        sb_atomic_load(&header->deleted_generation, relaxed) <= generation)
        return false;
    return !sb_watch_connection_rules_out_deletion(&feed->watch->connection, feed->reader,
                                                   generation);
}

int sb_feed_catch_up(snapbus_feed *feed)
{
    int r = sb_feed_refresh(feed, false);
    if (r < 0)
        return r;
    if (feed->snapshot->at < feed->place.generation)
        return sb_feed_fail_ahead();
    if (add_gap(feed, feed->place.generation + 1) < 0 ||
        add_differences(feed, SNAPBUS_OF_STATE) < 0)
        return sb_events_abandon(feed);
    if (sb_events_count(feed) == 1 && !may_have_come_and_gone(feed))
        feed->events.size = 0;
    return arrive(feed, 0);
}

int sb_feed_take_marker(snapbus_feed *feed, int64_t time_ns)
{
    struct sb_log_place after = {feed->place.position + SB_LINE, feed->place.generation + 1};
    int r = sb_snapshot_open_like(feed->watch->snapshot, false, &feed->snapshot);
    if (r < 0)
        return r;
    r = sb_snapshot_refresh(feed->snapshot, &after);
    if (r < 0) {
        sb_feed_drop_snapshot(feed);
        return r;
    }
    if (add_differences(feed, 0) < 0)
        return sb_events_abandon(feed);
    return arrive(feed, time_ns);
}
