#include "verbs/record/past.h"

int past_take(struct past *past, const struct named_bus *bus, const snapbus_feed *feed)
{
    if (snapbus_feed_position(feed, &(uint64_t){0}, &past->generation) < 0)
        return sb_fail(EAGAIN,
                       "cannot find the start of the log of bus '%s', whose writer is too "
                       "fast: give the hottest keys a greater depth",
                       bus->name);
    int r = snapbus_snapshot_open(bus->reader, bus->command.operands, bus->command.count, NULL,
                                  &past->snapshot);
    if (r < 0)
        return r;
    r = snapbus_snapshot_refresh(past->snapshot);
    return SB_MIN(r, 0);
}

static int take_item(struct recorder *recorder, const struct named_bus *bus,
                     const struct snapbus_item *item)
{
    struct snapbus_slot_options options = {sizeof options, item->depth, item->declared_capacity,
                                           item->max_age_ns};
    struct snapbus_event put = {SNAPBUS_EVENT_PUT, SNAPBUS_OF_STATE, bus_key(bus, item->key),
                                item->type,        item->value,      item->info,
                                &options};
    return recorder_take(recorder, bus, &put);
}

int past_record(struct past *past, struct recorder *recorder, const struct named_bus *bus,
                int64_t time_ns)
{
    if (!past->snapshot)
        return 0;
    for (size_t i = 0; i < snapbus_snapshot_count(past->snapshot); i++) {
        const struct snapbus_item *item = snapbus_snapshot_item(past->snapshot, i);
        int r = item->info.generation <= past->generation ? take_item(recorder, bus, item) : 0;
        if (r < 0)
            return r;
    }
    past_forget(past);
    struct snapbus_event end = {SNAPBUS_EVENT_STATE, SNAPBUS_OF_STATE | SNAPBUS_ENDS_COMMIT,
                                .generation = past->generation, .time_ns = time_ns};
    return recorder_take(recorder, bus, &end);
}

void past_forget(struct past *past)
{
    snapbus_snapshot_close(past->snapshot);
    past->snapshot = NULL;
}
