#include "verbs/serve/answers.h"

#include "support/command.h"
#include "support/history.h"
#include "values/clients.h"
#include "values/metrics.h"
#include "values/print.h"
#include "values/status.h"

#define JSON "application/json"

enum { HISTORY_BYTES = 4 << 20, METRIC_COPY_BYTES = 4096 };

/* The keys that a request names, sorted. */
struct found {
    struct choice choice;
    struct overview overview;
    struct listing listing;
};

static int list(struct found *found, struct site *site, uint32_t flags)
{
    int r = site_look(site);
    if (r < 0)
        return r;
    r = flags & SNAPBUS_NO_VALUES ? 0 : choice_check_size(&found->choice, site);
    if (r < 0)
        return r;
    r = choice_look(&found->choice, site, flags, &found->overview);
    if (r < 0)
        return r;
    for (size_t i = 0; i < overview_change_count(&found->overview); i++)
        listing_add(&found->listing, overview_change(&found->overview, i));
    listing_sort(&found->listing);
    found->listing.wall_offset_ns = site->status.wall_offset_ns;
    found->listing.now_ns = sb_now_ns();
    return 0;
}

static int find(struct found *found, struct site *site, struct MHD_Connection *connection,
                uint32_t flags)
{
    int r = choice_read_patterns(&found->choice, site, connection);
    if (r < 0)
        return r;
    return list(found, site, flags);
}

static void forget(struct found *found)
{
    choice_deinit(&found->choice);
    listing_deinit(&found->listing);
    overview_close(&found->overview);
}

/* `text` was begun unless `result` is a failure. */
static enum MHD_Result finish(struct MHD_Connection *connection, struct found *found, int result,
                              const char *type, struct text *text)
{
    forget(found);
    if (result < 0)
        return http_fail(connection, result);
    return http_send_text(connection, type, text);
}

enum MHD_Result answer_dump(struct site *site, struct MHD_Connection *connection)
{
    struct found found = {0};
    struct text text;
    int r = find(&found, site, connection, 0);
    if (r == 0) {
        text_begin(&text);
        print_frame(text.out, &found.listing, overview_generation(&found.overview));
    }
    return finish(connection, &found, r, JSON, &text);
}

enum MHD_Result answer_keys(struct site *site, struct MHD_Connection *connection)
{
    struct found found = {0};
    struct text text;
    int r = find(&found, site, connection, SNAPBUS_NO_VALUES);
    if (r == 0) {
        text_begin(&text);
        fputc('[', text.out);
        for (size_t i = 0; i < listing_count(&found.listing); i++) {
            const char *key = listing_item(&found.listing, i)->key;
            if (i)
                fputc(',', text.out);
            print_string(text.out, key, strlen(key));
        }
        fputs("]\n", text.out);
    }
    return finish(connection, &found, r, JSON, &text);
}

static void print_history(FILE *out, const struct site *site, const struct found *found)
{
    struct snapbus_item item = *listing_item(&found->listing, 0);
    const char *name = item.key;
    size_t index = buses_find(&site->buses, &item.key);
    uint64_t bus_id = snapbus_snapshot_bus_id(found->overview.snapshots[index]);
    struct sb_buffer versions = {0};
    uint64_t most = HISTORY_BYTES / (sizeof(struct snapbus_info) + item.capacity);
    history_read(site->buses.all[index].reader, bus_id, &item, SB_MIN(most, item.depth), &versions);
    fputc('[', out);
    for (size_t i = history_count(&versions); i-- > 0;) {
        history_at(&versions, i)->key = name;
        print_slot(out, history_at(&versions, i), site->status.wall_offset_ns);
        fputs(i ? "," : "]\n", out);
    }
    history_free(&versions);
}

static int find_key(struct found *found, struct site *site, const char *key)
{
    if (!key)
        return sb_fail_constant(EINVAL, "this needs the parameter key");
    if (*key && key[strlen(key) - 1] == '*' && sb_key_check(key) < 0)
        return -EINVAL;
    int r = choice_add(&found->choice, site, key);
    if (r < 0)
        return r;
    r = list(found, site, 0);
    if (r < 0 || listing_count(&found->listing))
        return r;
    return sb_fail(ENOKEY, "there is no key '%s'", key);
}

enum MHD_Result answer_history(struct site *site, struct MHD_Connection *connection)
{
    struct found found = {0};
    struct text text;
    int r = find_key(&found, site, http_parameter(connection, "key"));
    if (r == 0) {
        text_begin(&text);
        print_history(text.out, site, &found);
    }
    return finish(connection, &found, r, JSON, &text);
}

/* A writer that is suspended must not hold up the page. */
static void print_clients(FILE *out, const struct buses *buses)
{
    struct clients clients[BUSES_MAX];
    for (size_t i = 0; i < buses->count; i++)
        clients_ask(&clients[i], buses->all[i].name, SB_TICK_NS);
    print_clients_metrics(out, clients, buses->count);
    for (size_t i = 0; i < buses->count; i++)
        sb_buffer_free(&clients[i].rows);
}

/* Copies the small values that have series, at one generation, and puts them into `all`. */
static void copy_small_values(struct found *small, struct site *site, struct listing *all)
{
    uint64_t series = 0;
    for (size_t i = 0; i < listing_count(all) && series < site->series_max; i++) {
        const struct snapbus_item *item = listing_item(all, i);
        uint64_t count = metrics_count_series(item->type);
        if (count && item->info.size <= METRIC_COPY_BYTES)
            choice_add_key(&small->choice, site, item->key);
        series += count;
    }
    list(small, site, 0);
    const struct snapbus_item **items = SB_ARRAY(const struct snapbus_item *, &all->items);
    for (size_t i = 0, next = 0; i < listing_count(all) && next < listing_count(&small->listing);
         i++) {
        if (strcmp(items[i]->key, listing_item(&small->listing, next)->key) == 0)
            items[i] = listing_item(&small->listing, next++);
    }
    all->now_ns = sb_now_ns();
}

/* Without a bus, the scrape still succeeds, and says that the bus is down. */
enum MHD_Result answer_metrics(struct site *site, struct MHD_Connection *connection)
{
    struct found found = {0};
    struct text text;
    int r = find(&found, site, connection, SNAPBUS_NO_VALUES);
    if (r < 0 && r != -ENOENT)
        return finish(connection, &found, r, NULL, NULL);
    text_begin(&text);
    print_status_metrics(text.out, site->buses.all, site->buses.count);
    print_clients(text.out, &site->buses);
    if (r == 0) {
        struct found small = {0};
        copy_small_values(&small, site, &found.listing);
        print_value_metrics(text.out, site->buses.names, &site->buses, &found.listing,
                            site->series_max);
        forget(&small);
    }
    return finish(connection, &found, 0, "text/plain; version=0.0.4; charset=utf-8", &text);
}
