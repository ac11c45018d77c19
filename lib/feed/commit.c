#include "feed/commit.h"

#include "feed/events.h"

/* A value in a history can be missed because its block moves. */
enum { MOST_TRIES = 8 };

int sb_feed_copy_commit(snapbus_feed *feed, uint64_t position, uint32_t size)
{
    const struct sb_region *region = &feed->reader->region;
    feed->commit.size = 0;
    int r = sb_buffer_reserve(&feed->commit, (size_t)size + 1);
    if (r < 0)
        return r;
    sb_log_copy(region, position, feed->commit.data, size);
    return sb_log_holds(region, position) ? 0 : SB_FEED_LAPPED;
}

/* So that a damaged commit changes nothing. */
static bool is_sound(const snapbus_feed *feed, uint32_t size)
{
    struct sb_changes changes = sb_changes_in(feed->commit.data, size);
    struct sb_change change;
    int r = 1;
    while (r > 0)
        r = sb_changes_next(&changes, &change);
    return r == 0;
}

/* Returns 1 after a whole copy, 0 if the version has gone, and -EAGAIN if the block has moved. */
static int try_history(const snapbus_feed *feed, uint32_t entry, const struct snapbus_info *wanted,
                       void *to)
{
    const struct sb_region *region = &feed->reader->region;
    struct sb_view view;
    struct snapbus_info info;
    if (entry >= region->max_slots)
        return 0;
    int r = sb_view_open(region, entry, wanted->generation, &view);
    if (r < 0)
        return r == -EAGAIN ? r : 0;
    if (!view.block)
        return 0;
    bool is_there =
        sb_cell_open(region, &view.cells, wanted->version, wanted->generation, &info) == SB_FOUND &&
        info.generation == wanted->generation && info.size == wanted->size;
    if (!is_there)
        return sb_view_intact(&view) ? 0 : -EAGAIN;
    const struct sb_cell *cell = sb_cell_of(&view.cells, wanted->version);
    sb_payload_copy(to, sb_cell_payload(&view.cells, cell), info.size);
    bool is_intact = sb_cell_intact(cell, info.generation);
    if (!sb_view_unchanged(&view))
        return -EAGAIN;
    return is_intact;
}

/* Appends the value to `values`, and returns 1; or returns 0 if the history has lost it. */
static int copy_from_history(snapbus_feed *feed, uint32_t entry, const struct snapbus_info *wanted)
{
    size_t span = (size_t)sb_round_up((uint64_t)wanted->size + 1, 8);
    int r = sb_buffer_reserve(&feed->values, span);
    if (r < 0)
        return r;
    r = -EAGAIN;
    for (int tries = 0; r == -EAGAIN && tries < MOST_TRIES; tries++)
        r = try_history(feed, entry, wanted, feed->values.data + feed->values.size);
    if (r <= 0)
        return 0;
    feed->values.size += span;
    return 1;
}

/* Brings the number's key to what it is after a change that is no deletion. Gives the event's
 * flags. */
static int take_description(snapbus_feed *feed, const struct sb_change *change, uint32_t *flags)
{
    struct sb_feed_key *key = sb_feed_keys_find(&feed->keys, change->number);
    if (*change->new_type && sb_feed_covers(feed, change->key)) {
        key = sb_feed_keys_set(&feed->keys, change->number, change->key, change->new_type,
                               change->head->version);
        if (!key)
            return -ENOMEM;
    }
    if (key)
        sb_feed_key_set_options(key, sb_described_options(change->description));
    if (*change->old_type && strcmp(change->old_type, change->new_type) != 0)
        *flags = SNAPBUS_RETYPED;
    return 0;
}

/* A value from a history is NULL until all of those are copied, since `values` can move. */
static int take_value(snapbus_feed *feed, const struct sb_change *change,
                      const struct sb_feed_key *key, struct snapbus_event *event)
{
    event->info.size = change->head->size;
    event->value = change->value;
    if (SB_UNLIKELY(key->max_age_ns))
        sb_reader_judge_age(feed->reader, change->head->time_ns, key->max_age_ns, &event->info);
    int has_value = change->value ? 1 : copy_from_history(feed, change->number, &event->info);
    if (has_value)
        return SB_MIN(has_value, 0);
    event->kind = SNAPBUS_EVENT_GAP;
    event->gap_start = event->info.generation;
    return 0;
}

static int take_change(snapbus_feed *feed, const struct sb_change *change)
{
    bool deletes = change->flags & SB_CHANGE_DELETES;
    uint32_t flags = 0;
    if (SB_UNLIKELY(change->description) && !deletes && take_description(feed, change, &flags) < 0)
        return -ENOMEM;
    const struct sb_feed_key *key = sb_feed_keys_find(&feed->keys, change->number);
    if (!key)
        return 0;
    struct snapbus_event *event =
        sb_events_add(feed, deletes ? SNAPBUS_EVENT_DELETE : SNAPBUS_EVENT_PUT, flags, key);
    if (!event)
        return -ENOMEM;
    event->info.version = change->head->version;
    event->info.generation = feed->place.generation + 1;
    event->info.writer = ((const struct sb_commit_head *)(void *)feed->commit.data)->writer;
    event->info.time_ns = sb_reader_local_time(feed->reader, change->head->time_ns);
    if (!deletes)
        return take_value(feed, change, key, event);
    sb_feed_keys_remove(&feed->keys, change->number);
    return 0;
}

/* The zero after a value in the commit can fall on the next change's head, which is read by now. */
static void end_values(const snapbus_feed *feed)
{
    size_t offset = 0;
    for (size_t i = 0; i < sb_events_count(feed); i++) {
        struct snapbus_event *event = &sb_events_list(feed)[i];
        if (event->kind != SNAPBUS_EVENT_PUT)
            continue;
        if (!event->value) {
            event->value = feed->values.data + offset;
            offset += (size_t)sb_round_up((uint64_t)event->info.size + 1, 8);
        }
        ((char *)event->value)[event->info.size] = '\0';
    }
}

int sb_feed_take_commit(snapbus_feed *feed, uint32_t size)
{
    int r = sb_feed_copy_commit(feed, feed->place.position, size);
    if (r < 0)
        return r;
    if (!is_sound(feed, size))
        return SB_FEED_LAPPED;
    struct sb_changes changes = sb_changes_in(feed->commit.data, size);
    struct sb_change change;
    while (sb_changes_next(&changes, &change) > 0)
        if (take_change(feed, &change) < 0)
            return sb_events_abandon(feed);
    end_values(feed);
    const struct sb_commit_head *head = (const void *)feed->commit.data;
    feed->place.position += sb_log_span(size);
    feed->place.generation++;
    return sb_events_finish(feed, sb_reader_local_time(feed->reader, head->time_ns));
}
