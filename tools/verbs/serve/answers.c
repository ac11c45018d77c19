#include "verbs/serve/answers.h"

#include "support/command.h"
#include "support/history.h"
#include "values/metrics.h"
#include "values/print.h"
#include "values/status.h"

#define JSON "application/json"

enum { HISTORY_BYTES = 4 << 20 };

/* The keys that a request names, sorted. */
struct found {
    snapbus_snapshot *snapshot; /* NULL if none of them is shown */
    struct listing listing;
};

enum copying { COPY_NO_VALUES, COPY_WITHIN_LIMIT, COPY_ANY_SIZE };

static int find(struct found *found, struct site *site, struct MHD_Connection *connection,
                const char *parameter, enum copying copying)
{
    struct choice choice = {0};
    *found = (struct found){0};
    int r = choice_read(&choice, site, connection, parameter);
    if (r == 0 && !choice.given)
        r = choice_add(&choice, site, "*");
    if (r == 0)
        r = site_look(site);
    if (r == 0 && copying == COPY_WITHIN_LIMIT)
        r = choice_check_size(&choice, site);
    if (r == 0)
        r = choice_open_snapshot(&choice, site, copying == COPY_NO_VALUES ? SNAPBUS_NO_VALUES : 0,
                                 &found->snapshot);
    if (found->snapshot)
        r = snapbus_snapshot_refresh(found->snapshot);
    for (int i = 0; i < r; i++)
        listing_add(&found->listing, snapbus_snapshot_item(found->snapshot, (size_t)i));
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
    snapbus_snapshot_close(found->snapshot);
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
        print_frame(text.out, &found.listing,
                    found.snapshot ? snapbus_snapshot_generation(found.snapshot) : 0);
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

static void print_history(FILE *out, const struct site *site, uint64_t bus_id,
                          const struct snapbus_item *item)
{
    struct sb_buffer versions = {0};
    uint64_t most = HISTORY_BYTES / (sizeof(struct snapbus_info) + item->capacity);
    history_read(site->reader, bus_id, item, SB_MIN(most, item->depth), &versions);
    fputc('[', out);
    for (size_t i = history_count(&versions); i-- > 0;) {
        print_slot(out, &history_at(&versions, i)->item, site->status.wall_offset_ns);
        fputs(i ? "," : "]\n", out);
    }
    history_free(&versions);
}

enum MHD_Result answer_history(struct site *site, struct MHD_Connection *connection)
{
    struct found found = {0};
    struct text text;
    const char *key = http_parameter(connection, "key");
    int r = key ? sb_key_check(key) : sb_fail_constant(EINVAL, "this needs the parameter key");
    if (r >= 0)
        r = find(&found, site, connection, "key", COPY_WITHIN_LIMIT);
    const struct snapbus_item *item = NULL;
    if (r == 0 && found.snapshot)
        item = snapbus_snapshot_find(found.snapshot, key);
    if (item) {
        text_begin(&text);
        print_history(text.out, site, snapbus_snapshot_bus_id(found.snapshot), item);
    } else if (r == 0) {
        r = sb_fail(ENOKEY, "there is no key '%s'", key);
    }
    return finish(connection, &found, r, JSON, &text);
}

/* Without a bus, the scrape still succeeds, and says that the bus is down. */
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
        print_status_metrics(text.out, site->bus, has_bus ? &site->status : NULL);
        if (has_bus)
            print_value_metrics(text.out, site->bus, &found.listing, site->series_max);
    }
    return finish(connection, &found, r, "text/plain; version=0.0.4; charset=utf-8", &text);
}
