#include "verbs/bridge/feed.h"

static int refresh(struct feed *feed, const struct origin *origin)
{
    if (!feed->snapshot) {
        int r = snapbus_snapshot_open(origin->reader, origin->patterns, origin->count, NULL,
                                      &feed->snapshot);
        if (r < 0)
            return r;
    }
    return snapbus_snapshot_refresh(feed->snapshot);
}

/* An importer's note changes with each frame, so two buses that mirror each other would pass their
 * notes back and forth without end. */
static bool is_exported(const char *key, const struct sb_filter *filter)
{
    size_t size = strlen(key);
    bool is_note = size > strlen(LINK_NOTE) &&
                   strcmp(key + size - strlen(LINK_NOTE), LINK_NOTE) == 0 &&
                   strstr(key, LINK_FOLDER);
    return !is_note && sb_filter_covers(filter, sb_pattern_of_key(key, size));
}

int feed_encode(struct feed *feed, const struct origin *origin, const struct sb_filter *filter)
{
    struct sb_origin mark = {origin->bus_id, 0, sb_now_ns()};
    int changes = refresh(feed, origin);
    if (changes == -EAGAIN)
        link_complain(snapbus_error());
    if (changes < 0)
        return changes == -EAGAIN || changes == -ENOENT ? 0 : changes;
    /* A new bus gets a full frame, once the exporter's loop has seen it too. */
    if (snapbus_snapshot_bus_id(feed->snapshot) != origin->bus_id)
        return 0;
    feed->is_full = feed->bus_id != origin->bus_id;
    feed->bus_id = origin->bus_id;
    feed->events = origin->events;
    if (feed->is_full)
        sb_encoder_deinit(&feed->encoder);
    mark.generation = snapbus_snapshot_generation(feed->snapshot);
    int r = sb_encoder_begin(&feed->encoder, &mark);
    size_t count = feed->is_full ? snapbus_snapshot_count(feed->snapshot) : (size_t)changes;
    bool has_items = false;
    for (size_t i = 0; r == 0 && i < count; i++) {
        const struct snapbus_item *item = feed->is_full
                                              ? snapbus_snapshot_item(feed->snapshot, i)
                                              : snapbus_snapshot_change(feed->snapshot, i);
        if (!is_exported(item->key, filter))
            continue;
        has_items = true;
        r = sb_encoder_add(&feed->encoder, item);
    }
    if (r < 0)
        return r;
    return has_items || feed->is_full;
}

void feed_deinit(struct feed *feed)
{
    snapbus_snapshot_close(feed->snapshot);
    sb_encoder_deinit(&feed->encoder);
    *feed = (struct feed){0};
}
