#include "verbs/serve/answers.h"

#include "support/command.h"
#include "support/history.h"
#include "values/clients.h"
#include "values/metrics.h"
#include "values/print.h"
#include "values/status.h"

#define JSON "application/json"

enum { HISTORY_BYTES = 4 << 20 };

/* The keys that a request names, sorted. */
struct found {
    struct overview overview;
    struct listing listing;
};

enum copying { COPY_NO_VALUES, COPY_WITHIN_LIMIT, COPY_ANY_SIZE };

static int find(struct found *found, struct site *site, struct MHD_Connection *connection,
                const char *parameter, enum copying copying)
{
    struct choice choice = {0};
    *found = (struct found){{&site->buses}};
    int r = choice_read(&choice, site, connection, parameter);
    if (r == 0 && !choice.given)
        r = choice_add(&choice, site, "*");
    if (r == 0)
        r = site_look(site);
    if (r == 0 && copying == COPY_WITHIN_LIMIT)
        r = choice_check_size(&choice, site);
    if (r == 0)
        r = choice_open_overview(&choice, site, copying == COPY_NO_VALUES ? SNAPBUS_NO_VALUES : 0,
                                 &found->overview);
    if (r == 0)
        r = overview_refresh(&found->overview);
    for (size_t i = 0; r > 0 && i < overview_change_count(&found->overview); i++)
        listing_add(&found->listing, overview_change(&found->overview, i));
    listing_sort(&found->listing);
    found->listing.wall_offset_ns = site->status.wall_offset_ns;
    found->listing.now_ns = sb_now_ns();
    choice_deinit(&choice);
    return SB_MIN(r, 0);
}

/* `text` was begun unless `result` is a failure. */
static enum MHD_Result finish(struct MHD_Connection *connection, struct found *found, int result,
                              const char *type, struct text *text)
{
    listing_deinit(&found->listing);
    overview_close(&found->overview);
    if (result < 0)
        return http_fail(connection, result);
    return http_send_text(connection, type, text);
}

enum MHD_Result answer_dump(struct site *site, struct MHD_Connection *connection)
{
    struct found found;
    struct text text;
    int r = find(&found, site, connection, "pattern", COPY_WITHIN_LIMIT);
    if (r == 0) {
        text_begin(&text);
        print_frame(text.out, &found.listing, overview_generation(&found.overview));
    }
    return finish(connection, &found, r, JSON, &text);
}

enum MHD_Result answer_keys(struct site *site, struct MHD_Connection *connection)
{
    struct found found;
    struct text text;
    int r = find(&found, site, connection, "pattern", COPY_NO_VALUES);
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

enum MHD_Result answer_history(struct site *site, struct MHD_Connection *connection)
{
    struct found found = {0};
    struct text text;
    const char *key = http_parameter(connection, "key");
    int r = key ? 0 : sb_fail_constant(EINVAL, "this needs the parameter key");
    if (key && *key && key[strlen(key) - 1] == '*')
        r = sb_key_check(key);
    if (r == 0)
        r = find(&found, site, connection, "key", COPY_WITHIN_LIMIT);
    if (r == 0 && listing_count(&found.listing)) {
        text_begin(&text);
        print_history(text.out, site, &found);
    } else if (r == 0) {
        r = sb_fail(ENOKEY, "there is no key '%s'", key);
    }
    return finish(connection, &found, r, JSON, &text);
}

/* Without a bus, the scrape still succeeds, and says that the bus is down. */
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

enum MHD_Result answer_metrics(struct site *site, struct MHD_Connection *connection)
{
    struct found found;
    struct text text;
    int r = find(&found, site, connection, "pattern", COPY_ANY_SIZE);
    bool has_bus = r == 0;
    if (r == -ENOENT)
        r = 0;
    if (r == 0) {
        text_begin(&text);
        print_status_metrics(text.out, site->buses.all, site->buses.count);
        print_clients(text.out, &site->buses);
        if (has_bus)
            print_value_metrics(text.out, site->buses.names, buses_have_prefixes(&site->buses),
                                &found.listing, site->series_max);
    }
    return finish(connection, &found, r, "text/plain; version=0.0.4; charset=utf-8", &text);
}
