#include "verbs/serve/pages.h"

#include <stdlib.h>

#include "support/terminal.h"
#include "values/print.h"
#include "verbs/serve/chosen.h"
#include "verbs/serve/plots.h"

#define IDLE_NS (3 * SB_SECOND)
#define NAMES_INTERVAL_NS (100 * SB_MILLISECOND)

enum { GLANCED_BYTES = 4096, GLANCED_COLUMNS = 60, ID_MAX = 40 };

struct page {
    char id[ID_MAX + 1]; /* the page draws another whenever it may have missed a reply */
    int64_t asked_ns;
    struct chosen chosen;
    struct plots plots;
};

struct question {
    const char *id;
    const char *key;
    int wants_value;
    struct chosen_question value;
    json_t *glances; /* the keys in sight */
    json_t *series;
};

static int read_question(struct question *question, json_t *json)
{
    json_int_t until_us;
    json_int_t rows;
    json_int_t length;
    if (json_unpack(json, "{ss ss sb ss sI sI sI so so}", "id", &question->id, "key",
                    &question->key, "wantsValue", &question->wants_value, "shown",
                    &question->value.shown, "until", &until_us, "rows", &rows, "length", &length,
                    "glances", &question->glances, "series", &question->series) < 0 ||
        strlen(question->id) > ID_MAX || until_us < 0 || until_us > INT64_MAX / 2000)
        return sb_fail_constant(EINVAL, "this route is the page's own: load the page again");
    question->value.until_us = until_us;
    question->value.limits = (struct outline_limits){(size_t)rows, (size_t)length};
    if (json_array_size(question->series) > SERIES_MAX)
        return sb_fail(E2BIG, "a page plots at most %d fields", SERIES_MAX);
    if (json_array_size(question->glances) > REQUEST_PATTERNS_MAX)
        return sb_fail(E2BIG, "a page has at most %d keys in sight", REQUEST_PATTERNS_MAX);
    return 0;
}

static struct page *find_page(struct pages *pages, const char *id)
{
    for (size_t i = 0; i < pages->count; i++)
        if (strcmp(pages->all[i]->id, id) == 0)
            return pages->all[i];
    if (pages->count == PAGES_MAX) {
        sb_error_format(EUSERS, "the server is at its limit of %d pages", PAGES_MAX);
        return NULL;
    }
    struct page *page = must(calloc(1, sizeof *page));
    stpcpy(page->id, id);
    pages->all[pages->count++] = page;
    return page;
}

void pages_forget_idle(struct pages *pages, int64_t now_ns)
{
    for (size_t i = pages->count; i-- > 0;) {
        struct page *page = pages->all[i];
        if (page->asked_ns > now_ns - IDLE_NS)
            continue;
        chosen_close(&page->chosen);
        plots_close(&page->plots);
        free(page);
        pages->all[i] = pages->all[--pages->count];
    }
    if (pages->count)
        return;
    overview_close(&pages->names);
    pages->names.buses = NULL;
}

static size_t count_keys(const struct overview *overview)
{
    size_t count = 0;
    for (size_t i = 0; i < overview->buses->count; i++)
        if (overview->snapshots[i])
            count += snapbus_snapshot_count(overview->snapshots[i]);
    return count;
}

/* On a bus with very many busy keys it looks less often, and so takes a tenth of a core at most. */
static void look_at_names(struct pages *pages, const struct site *site)
{
    int64_t start_ns = sb_now_ns();
    bool is_first = !pages->names.buses;
    if (is_first)
        overview_open(&pages->names, &site->buses, SNAPBUS_NO_VALUES);
    else if (start_ns < pages->names_due_ns)
        return;
    overview_refresh(&pages->names);
    bool has_changed = is_first || count_keys(&pages->names) != pages->name_count;
    for (size_t i = 0; i < overview_change_count(&pages->names) && !has_changed; i++)
        has_changed = overview_change(&pages->names, i)->info.flags & SNAPBUS_DELETED;
    if (has_changed)
        pages->names_changed_ns = sb_clock_ns(CLOCK_REALTIME);
    pages->name_count = count_keys(&pages->names);
    int64_t rest_ns = is_first ? 0 : 10 * (sb_now_ns() - start_ns);
    pages->names_due_ns = start_ns + SB_MAX(rest_ns, NAMES_INTERVAL_NS);
}

static const char *writer_state(const struct site *site, bool has_bus)
{
    if (!has_bus)
        return "no bus";
    if (site->status.flags & SNAPBUS_ALIVE)
        return "writer alive";
    return site->status.flags & SNAPBUS_CRASHED ? "writer dead" : "writer stopped";
}

/* A small value is read by itself, and a large one is not copied at all. */
static void print_glance(FILE *out, const struct site *site, size_t bus, struct snapbus_item item)
{
    _Alignas(8) char value[GLANCED_BYTES];
    struct snapbus_info info;
    snapbus_key *key = NULL;
    if (item.info.size <= sizeof value &&
        snapbus_key_open(site->buses.all[bus].reader, item.key, item.type, &key) == 0 &&
        snapbus_read(key, value, sizeof value, &info) == 0) {
        item.value = value;
        item.info = info;
    }
    snapbus_key_close(key);
    fputc('{', out);
    print_facts(out, site, &item);
    if (item.value) {
        print_plain(scratch(), &item, GLANCED_COLUMNS);
        char *whole = must(strdup(scratch_text()));
        bool is_text = strcmp(item.type, "text") == 0 || strncmp(item.type, "char[", 5) == 0;
        print_cut(scratch(), whole, GLANCED_COLUMNS);
        free(whole);
        const char *text = scratch_text();
        fprintf(out, ",\"isText\":%s,\"text\":", is_text ? "true" : "false");
        print_string(out, text, strlen(text));
    }
    fputc('}', out);
}

static const char *text_of(const json_t *json)
{
    return json_is_string(json) ? json_string_value(json) : "";
}

static void print_glances(FILE *out, const struct site *site, const struct overview *present,
                          const json_t *keys)
{
    fputs(",\"glances\":[", out);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = text_of(json_array_get(keys, i));
        const struct snapbus_item *item = site_find(site, present, key);
        if (i)
            fputc(',', out);
        if (item)
            print_glance(out, site, buses_find(&site->buses, &key), *item);
        else
            fputs("null", out);
    }
    fputc(']', out);
}

/* The keys that the question names, without their values. */
static int look_at_keys(const struct site *site, const struct question *question,
                        struct overview *present)
{
    struct choice choice = {0};
    choice_add_key(&choice, site, question->key);
    for (size_t i = 0; i < json_array_size(question->glances); i++)
        choice_add_key(&choice, site, text_of(json_array_get(question->glances, i)));
    for (size_t i = 0; i < json_array_size(question->series); i++) {
        const json_t *series = json_array_get(question->series, i);
        choice_add_key(&choice, site, text_of(json_array_get(series, 0)));
    }
    int r = choice_look(&choice, site, SNAPBUS_NO_VALUES, present);
    choice_deinit(&choice);
    return r == -ENOENT ? 0 : r;
}

/* A reply is the bytes, then the JSON, and then the size of the JSON in four bytes. */
static enum MHD_Result send_reply(struct MHD_Connection *connection, struct reply *reply)
{
    fputc('}', reply->json.out);
    text_end(&reply->json);
    uint32_t size = (uint32_t)reply->json.size;
    fwrite(reply->json.data, 1, size, reply->bytes.out);
    fwrite(&size, sizeof size, 1, reply->bytes.out);
    free(reply->json.data);
    return http_send_text(connection, "application/octet-stream", &reply->bytes);
}

static enum MHD_Result answer(struct pages *pages, struct site *site,
                              struct MHD_Connection *connection, const struct question *question)
{
    struct page *page = find_page(pages, question->id);
    if (!page)
        return http_fail(connection, -EUSERS);
    page->asked_ns = sb_now_ns();
    int64_t now_us = sb_clock_ns(CLOCK_REALTIME) / 1000;
    int found = site_look(site);
    if (found < 0 && found != -ENOENT)
        return http_fail(connection, found);
    look_at_names(pages, site);
    chosen_choose(&page->chosen, site, question->key);
    struct overview present;
    int r = look_at_keys(site, question, &present);
    if (r < 0) {
        overview_close(&present);
        return http_fail(connection, r);
    }
    struct reply reply;
    text_begin(&reply.json);
    text_begin(&reply.bytes);
    fprintf(reply.json.out,
            "{\"bus\":\"%s\",\"busId\":\"%" PRIx64 "\",\"state\":\"%s\",\"generation\":%" PRIu64
            ",\"now\":%" PRId64 ",\"names\":\"%" PRId64 "\"",
            site->buses.names, site->status.bus_id, writer_state(site, found == 0),
            site->status.generation, now_us, pages->names_changed_ns);
    print_glances(reply.json.out, site, &present, question->glances);
    if (question->wants_value)
        chosen_print(&page->chosen, site, &present, &question->value, &reply);
    plots_print(&page->plots, site, &present, question->series, &reply);
    overview_close(&present);
    return send_reply(connection, &reply);
}

enum MHD_Result pages_answer(struct pages *pages, struct site *site,
                             struct MHD_Connection *connection, const struct sb_buffer *body)
{
    json_t *json = json_loadb((const char *)body->data, body->size, 0, NULL);
    struct question question = {0};
    int r = read_question(&question, json);
    enum MHD_Result result =
        r < 0 ? http_fail(connection, r) : answer(pages, site, connection, &question);
    json_decref(json);
    return result;
}
