#include "verbs/serve/plots.h"

#include <stdlib.h>

#include "support/history.h"
#include "values/listing.h"
#include "verbs/serve/budget.h"

#define DRAIN_NS (20 * SB_MILLISECOND) /* of one reply, so that other clients get their turns */

enum { HISTORY_BYTES = 16 << 20 };

/* The series of one bus, for one reply. */
struct group {
    struct series *all[SERIES_MAX];
    const char *keys[SERIES_MAX];
    size_t count;
    struct sampler *sampler;
};

static void close_feed(struct plot_feed *each)
{
    snapbus_feed_close(each->feed);
    free(each->fields);
    *each = (struct plot_feed){0};
}

void plots_close(struct plots *plots)
{
    for (size_t i = 0; i < BUSES_MAX; i++)
        close_feed(&plots->feeds[i]);
    budget_claim(&plots->held, 0);
}

/* Gives the versions up to the generation at which the feed starts. */
static void take_history(const struct group *group, struct series *series, snapbus_reader *reader,
                         const struct snapbus_item *item, uint64_t generation)
{
    struct sb_buffer versions = {0};
    uint64_t most = HISTORY_BYTES / (sizeof *item + item->capacity);
    history_read(reader, series->place.bus_id, item, SB_MIN(most, item->depth), &versions);
    for (size_t i = history_count(&versions); i-- > 0;)
        if (history_at(&versions, i)->info.generation <= generation)
            series_put(series, group->sampler, history_at(&versions, i), false);
    history_free(&versions);
}

static int take_past(const struct group *group, snapbus_reader *reader, snapbus_feed *feed,
                     snapbus_snapshot *snapshot)
{
    uint64_t bus_id;
    uint64_t generation;
    int r = snapbus_feed_position(feed, &bus_id, &generation);
    if (r < 0)
        return r;
    r = snapbus_snapshot_refresh(snapshot);
    if (r < 0)
        return r;
    if (snapbus_snapshot_bus_id(snapshot) != bus_id)
        return -EAGAIN;
    for (size_t i = 0; i < group->count; i++) {
        struct series *series = group->all[i];
        const struct snapbus_item *item = snapbus_snapshot_find(snapshot, series->key);
        series_enter_bus(series, bus_id);
        series->place.is_missing = !item;
        if (item && item->info.generation > series->place.generation)
            take_history(group, series, reader, item, generation);
    }
    return 0;
}

static snapbus_feed *open_feed(const struct group *group, snapbus_reader *reader)
{
    struct snapbus_feed_options options = {sizeof options, .from = SNAPBUS_FROM_OLDEST};
    snapbus_feed *feed;
    if (snapbus_feed_open(reader, group->keys, group->count, &options, &feed) < 0)
        return NULL;
    snapbus_snapshot *snapshot = NULL;
    if (snapbus_snapshot_open(reader, group->keys, group->count, NULL, &snapshot) < 0 ||
        take_past(group, reader, feed, snapshot) < 0) {
        snapbus_feed_close(feed);
        feed = NULL;
    }
    snapbus_snapshot_close(snapshot);
    return feed;
}

static char *fields_of(const struct group *group)
{
    struct text text;
    text_begin(&text);
    for (size_t i = 0; i < group->count; i++)
        fprintf(text.out, "%zu %s%s\n", strlen(group->keys[i]), group->keys[i],
                group->all[i]->field);
    fputc('\0', text.out);
    text_end(&text);
    return text.data;
}

/* The old feed stays until the new one is there, so that a producer never sees its viewer leave. */
static void renew(struct plot_feed *each, const struct group *group, snapbus_reader *reader)
{
    char *fields = fields_of(group);
    bool serves = each->feed && !each->has_gap && strcmp(each->fields, fields) == 0;
    for (size_t i = 0; i < group->count; i++)
        serves &= group->all[i]->place.bus_id != 0;
    if (serves) {
        free(fields);
        return;
    }
    snapbus_feed *feed = open_feed(group, reader);
    close_feed(each);
    *each = (struct plot_feed){feed, fields};
}

/* A value that is lost shows when the next version does not follow. */
static void take_event(const struct group *group, const struct snapbus_event *event)
{
    struct snapbus_item item = item_of_event(event);
    for (size_t i = 0; i < group->count; i++) {
        if (strcmp(group->keys[i], event->key) != 0)
            continue;
        if (event->kind == SNAPBUS_EVENT_PUT)
            series_put(group->all[i], group->sampler, &item, event->flags & SNAPBUS_RETYPED);
        else if (event->kind == SNAPBUS_EVENT_DELETE)
            series_delete(group->all[i], group->sampler, event);
    }
}

static void drain(struct plot_feed *each, const struct group *group)
{
    int64_t until_ns = sb_now_ns() + DRAIN_NS;
    const struct snapbus_event *event;
    int r;
    while ((r = snapbus_feed_next(each->feed, &event, 0)) > 0) {
        if (!event->key || event->bus_id != group->all[0]->place.bus_id)
            break;
        take_event(group, event);
        if (sb_now_ns() > until_ns)
            return;
    }
    each->has_gap = r != 0;
    for (size_t i = 0; r == 0 && i < group->count; i++)
        series_catch_up(group->all[i], group->sampler);
}

static void follow_bus(struct plot_feed *each, const struct named_bus *bus,
                       const struct group *group)
{
    if (!group->count || !bus->is_there) {
        close_feed(each);
        return;
    }
    /* By itself a feed looks for a new bus only now and then. */
    each->has_gap |= group->all[0]->place.bus_id != bus->status.bus_id;
    renew(each, group, bus->reader);
    if (each->feed)
        drain(each, group);
}

static const char *text_at(const json_t *list, size_t index)
{
    const char *text = json_string_value(json_array_get(list, index));
    return text ? text : "";
}

/* A feed copies whole values, so `bytes` adds up those of the plotted keys. */
static void read_series(struct series *series, const struct site *site,
                        const struct overview *present, const json_t *wanted, uint64_t *bytes)
{
    series->key = site_locate(site, text_at(wanted, 0), &series->bus);
    series->field = text_at(wanted, 1);
    series_read_place(series, text_at(wanted, 2));
    const struct snapbus_item *item = site_find(site, present, text_at(wanted, 0));
    uint64_t size = item ? item->info.size : 0;
    if (!series->key)
        series->refusal = "not served";
    else if (*bytes + size > REQUEST_BYTES_MAX)
        series->refusal = "over the limit of 64 MiB";
    else
        *bytes += size;
}

static void print_series(FILE *out, const struct series *all, size_t count)
{
    fputs(",\"series\":[", out);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ",{\"place\":" : "{\"place\":", out);
        series_print_place(out, &all[i]);
        fprintf(out, ",\"current\":%s,\"refusal\":\"%s\"}", all[i].is_current ? "true" : "false",
                all[i].refusal ? all[i].refusal : "");
    }
    fputc(']', out);
}

void plots_print(struct plots *plots, const struct site *site, const struct overview *present,
                 const json_t *wanted, struct reply *reply)
{
    size_t count = json_array_size(wanted);
    struct series *all = must(calloc(count + 1, sizeof *all));
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        all[i].index = i;
        read_series(&all[i], site, present, json_array_get(wanted, i), &bytes);
    }
    bool has_room = budget_claim(&plots->held, bytes) == 0;
    struct sampler sampler = {reply, site->status.wall_offset_ns};
    size_t start = reply_align(reply);
    fputs(",\"forms\":[", reply->json.out);
    for (size_t bus = 0; bus < site->buses.count; bus++) {
        struct group group = {.sampler = &sampler};
        for (size_t i = 0; has_room && i < count; i++) {
            if (all[i].refusal || all[i].bus != bus)
                continue;
            group.keys[group.count] = all[i].key;
            group.all[group.count++] = &all[i];
        }
        follow_bus(&plots->feeds[bus], &site->buses.all[bus], &group);
    }
    fprintf(reply->json.out, "],\"samples\":{\"start\":%zu,\"count\":%zu}", start, sampler.samples);
    print_series(reply->json.out, all, count);
    free(all);
}
