#include "feed/events.h"

/* A state's events are not worth keeping room for. */
enum { KEPT_BYTES = 1 << 20 };

void sb_events_clear(snapbus_feed *feed)
{
    if (feed->given_snapshot && feed->events.capacity > KEPT_BYTES)
        sb_buffer_free(&feed->events);
    feed->events.size = 0;
    feed->values.size = 0;
    snapbus_snapshot_close(feed->given_snapshot);
    feed->given_snapshot = NULL;
    if (feed->old_keys.pages.size)
        sb_feed_keys_deinit(&feed->old_keys);
    sb_feed_keys_sweep(&feed->keys);
    feed->has_leftovers = false;
}

struct snapbus_event *sb_events_add(snapbus_feed *feed, enum snapbus_event_kind kind,
                                    uint32_t flags, const struct sb_feed_key *key)
{
    feed->has_leftovers = true;
    struct snapbus_event *event = sb_buffer_extend(&feed->events, sizeof *event);
    if (!event)
        return NULL;
    *event = (struct snapbus_event){kind, flags};
    if (!key)
        return event;
    event->key = key->name;
    event->type = key->type;
    event->info.first_version = key->first_version;
    event->info.flags = kind == SNAPBUS_EVENT_DELETE ? SNAPBUS_DELETED : 0;
    event->options = &sb_feed_name_of(key)->options;
    return event;
}

int sb_events_finish(snapbus_feed *feed, int64_t time_ns)
{
    struct snapbus_event *list = sb_events_list(feed);
    size_t count = sb_events_count(feed);
    if (!count)
        return 0;
    for (size_t i = 0; i < count; i++) {
        list[i].bus_id = feed->bus_id;
        list[i].generation = feed->place.generation;
        list[i].time_ns = time_ns;
        list[i].writer = sb_identities_find(&feed->writers, feed->reader, list[i].info.writer);
        if (SB_UNLIKELY(list[i].kind == SNAPBUS_EVENT_GAP && list[i].gap_start))
            sb_count(&feed->report->lost, (int64_t)(list[i].generation + 1 - list[i].gap_start));
    }
    list[count - 1].flags |= SNAPBUS_ENDS_COMMIT;
    feed->next = list;
    feed->end = list + count;
    return 1;
}

int sb_events_abandon(snapbus_feed *feed)
{
    sb_events_clear(feed);
    feed->task = SB_FEED_GIVE_STATE;
    feed->knows_keys = false;
    feed->owes_gap = true;
    feed->gap_start = feed->place.generation + 1;
    return sb_fail_memory();
}
