#include "feed/past.h"

#include "feed/commit.h"
#include "feed/events.h"
#include "feed/state.h"

/* The keys as they were at an earlier place. */
struct past {
    snapbus_feed *feed;
    struct sb_feed_keys keys;
    struct sb_buffer is_known; /* a bit for each number whose first description has been taken */
};

/* Returns whether this is the first description of the number. */
static int note_known(struct past *past, uint32_t number)
{
    size_t size = number / 8 + 1;
    if (size > past->is_known.size) {
        size_t more = size - past->is_known.size;
        void *added = sb_buffer_extend(&past->is_known, more);
        if (!added)
            return -ENOMEM;
        memset(added, 0, more);
    }
    uint8_t *bits = &past->is_known.data[number / 8];
    bool is_first = !(*bits >> number % 8 & 1);
    *bits |= (uint8_t)(1U << number % 8);
    return is_first;
}

static int undo_change(struct past *past, const struct sb_change *change)
{
    if (!change->description || !*change->key)
        return 0;
    int is_first = note_known(past, change->number);
    if (is_first <= 0)
        return is_first;
    sb_feed_keys_remove(&past->keys, change->number);
    if (!*change->old_type || !sb_feed_covers(past->feed, change->key))
        return 0;
    struct sb_feed_key *key = sb_feed_keys_set(&past->keys, change->number, change->key,
                                               change->old_type, change->description->old_first);
    if (!key)
        return sb_fail_memory();
    sb_feed_key_set_options(key, sb_described_options(change->description));
    return 0;
}

static int undo_commit(struct past *past, uint64_t position, uint32_t size)
{
    int r = sb_feed_copy_commit(past->feed, position, size);
    if (r < 0)
        return r;
    struct sb_changes changes = sb_changes_in(past->feed->commit.data, size);
    struct sb_change change;
    for (;;) {
        r = sb_changes_next(&changes, &change);
        if (r <= 0)
            return r < 0 ? SB_FEED_LAPPED : 0;
        r = undo_change(past, &change);
        if (r < 0)
            return r;
    }
}

/* The size of the commit after a place, or 0 if the log has something else there. */
static uint32_t size_after(const struct sb_region *region, struct sb_log_place place)
{
    if (sb_log_generation_at(region, place.position) != place.generation + 1)
        return 0;
    return sb_log_size_at(region, place.position);
}

static int undo_commits(struct past *past, struct sb_log_place place)
{
    const snapbus_snapshot *present = past->feed->snapshot;
    int r = sb_feed_keys_of(present, &past->keys);
    if (r < 0)
        return r;
    while (place.generation < present->at) {
        uint32_t size = size_after(&past->feed->reader->region, place);
        if (size <= sizeof(struct sb_commit_head))
            return SB_FEED_LAPPED;
        r = undo_commit(past, place.position, size);
        if (r < 0)
            return r;
        place = (struct sb_log_place){place.position + sb_log_span(size), place.generation + 1};
    }
    return 0;
}

/* The place is not after the snapshot's. */
static int start_at(snapbus_feed *feed, struct sb_log_place place)
{
    struct past past = {feed};
    int r = undo_commits(&past, place);
    sb_buffer_free(&past.is_known);
    if (r < 0) {
        sb_feed_keys_deinit(&past.keys);
        return r;
    }
    sb_feed_keys_deinit(&feed->keys);
    feed->keys = past.keys;
    feed->place = place;
    return 0;
}

/* Moves a place beyond the last marker before a generation. */
static void pass_markers(const struct sb_region *region, uint64_t generation,
                         struct sb_log_place *place)
{
    for (struct sb_log_place at = *place; at.generation < generation;) {
        uint32_t size = size_after(region, at);
        if (!size)
            return;
        at = (struct sb_log_place){at.position + sb_log_span(size), at.generation + 1};
        if (size == sizeof(struct sb_commit_head))
            *place = at;
    }
}

/* The writer may be overwriting the oldest part. So each try starts a part later. */
static int start_at_oldest(snapbus_feed *feed)
{
    const struct sb_region *region = &feed->reader->region;
    struct sb_log_place present = feed->snapshot->reached;
    struct sb_log_place place;
    for (uint64_t from = 0;
         sb_log_find_mark(region, from, &place) && place.generation < present.generation;) {
        from = place.position + 1;
        pass_markers(region, present.generation, &place);
        int r = start_at(feed, place);
        if (r != SB_FEED_LAPPED)
            return r;
    }
    return start_at(feed, present);
}

/* The caller may have had a commit that snapshots do not show yet. */
static int start_after_snapshot(snapbus_feed *feed)
{
    const struct sb_region *region = &feed->reader->region;
    struct sb_log_place place;
    if (feed->place.generation != feed->snapshot->at + 1 ||
        !sb_log_seek(region, feed->snapshot->at, &place))
        return SB_FEED_LAPPED;
    uint32_t size = size_after(region, place);
    if (size <= sizeof(struct sb_commit_head))
        return size ? sb_feed_fail_ahead() : SB_FEED_LAPPED;
    int r = start_at(feed, place);
    if (r < 0)
        return r;
    r = sb_feed_take_commit(feed, size);
    feed->next = feed->end;
    sb_events_clear(feed);
    return SB_MIN(r, 0);
}

static int start_after_generation(snapbus_feed *feed)
{
    struct sb_log_place place = feed->snapshot->reached;
    uint64_t generation = feed->place.generation;
    if (generation > place.generation)
        return start_after_snapshot(feed);
    if (generation < place.generation && !sb_log_seek(&feed->reader->region, generation, &place))
        return SB_FEED_LAPPED;
    return start_at(feed, place);
}

static void choose_gap(snapbus_feed *feed, uint64_t present_generation)
{
    bool has_been = feed->place.generation <= present_generation;
    if (feed->knows_keys && has_been) {
        feed->task = SB_FEED_CATCH_UP;
        return;
    }
    feed->task = SB_FEED_GIVE_STATE;
    if (feed->owes_state)
        return;
    feed->owes_gap = true;
    feed->gap_start = has_been ? feed->place.generation + 1 : 0;
}

static int start(snapbus_feed *feed)
{
    if (feed->task == SB_FEED_FIND_NOW)
        return start_at(feed, feed->snapshot->reached);
    if (feed->task == SB_FEED_FIND_OLDEST)
        return start_at_oldest(feed);
    return start_after_generation(feed);
}

int sb_feed_find_place(snapbus_feed *feed)
{
    int r = sb_feed_refresh(feed, true);
    if (r < 0)
        return r;
    r = start(feed);
    if (r == SB_FEED_LAPPED)
        choose_gap(feed, feed->snapshot->at);
    sb_feed_drop_snapshot(feed);
    if (r < 0)
        return r == SB_FEED_LAPPED ? 0 : r;
    feed->task = SB_FEED_FOLLOW;
    feed->knows_keys = true;
    if (sb_feed_pay_debts(feed) < 0)
        return sb_events_abandon(feed);
    return sb_events_finish(feed, 0);
}
