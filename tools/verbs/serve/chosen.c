#include "verbs/serve/chosen.h"

#include <stdlib.h>

#include "values/identity.h"
#include "values/print.h"
#include "verbs/serve/budget.h"

static void drop_copy(struct chosen *chosen)
{
    free(chosen->type);
    chosen->type = NULL;
}

void chosen_close(struct chosen *chosen)
{
    drop_copy(chosen);
    snapbus_watch_close(chosen->watch);
    sb_buffer_free(&chosen->value);
    budget_claim(&chosen->held, 0);
    free(chosen->key);
    *chosen = (struct chosen){0};
}

void chosen_choose(struct chosen *chosen, const struct site *site, const char *key)
{
    if (!chosen->key || strcmp(chosen->key, key) != 0) {
        chosen_close(chosen);
        chosen->key = must(strdup(key));
    }
    size_t bus;
    const char *own = site_locate(site, key, &bus);
    if (own && !chosen->watch)
        snapbus_watch_open(site->buses.all[bus].reader, &own, 1, NULL, &chosen->watch);
    /* Only a wait brings a watch to a new writer. */
    if (chosen->watch)
        snapbus_watch_wait(chosen->watch, 0);
}

static int make_room(struct chosen *chosen, const struct snapbus_item *item)
{
    if (item->info.size > REQUEST_BYTES_MAX)
        return sb_fail(E2BIG, "this value takes %s, and the page shows at most 64 MiB",
                       sb_format_size(item->info.size).text);
    size_t room = SB_MIN(SB_MAX(item->capacity, item->info.size), REQUEST_BYTES_MAX);
    if (room < chosen->value.size)
        return 0;
    int r = budget_claim(&chosen->held, room);
    if (r < 0)
        return r;
    must(sb_buffer_extend(&chosen->value, room + 1 - chosen->value.size));
    return 0;
}

/* Takes the value of that time if the history has it, and otherwise the newest. */
static int read_value(struct chosen *chosen, snapbus_key *key, int64_t time_ns)
{
    struct sb_buffer *value = &chosen->value;
    struct snapbus_info *info = &chosen->item.info;
    if (time_ns && snapbus_read_at(key, time_ns, value->data, value->size, info) == 0)
        return 0;
    return snapbus_read(key, value->data, value->size, info);
}

static bool is_in_history(const struct named_bus *bus, const char *name, int64_t time_ns)
{
    snapbus_key *key;
    if (snapbus_key_open(bus->reader, name, NULL, &key) < 0)
        return false;
    int r = snapbus_read_at(key, time_ns, &(char){0}, 0, &(struct snapbus_info){0});
    snapbus_key_close(key);
    return r == 0 || r == -EMSGSIZE;
}

static int copy(struct chosen *chosen, const struct named_bus *bus, const struct snapbus_item *item,
                int64_t time_ns)
{
    drop_copy(chosen);
    int r = make_room(chosen, item);
    if (r < 0)
        return r;
    snapbus_key *key;
    if (snapbus_key_open(bus->reader, item->key, item->type, &key) < 0)
        return -EAGAIN;
    chosen->item = *item;
    r = read_value(chosen, key, time_ns);
    snapbus_key_close(key);
    if (r < 0)
        return -EAGAIN;
    chosen->bus_id = bus->status.bus_id;
    chosen->type = must(strdup(item->type));
    chosen->item.key = chosen->key;
    chosen->item.type = chosen->type;
    chosen->item.value = chosen->value.data;
    bool is_known = snapbus_identify(bus->reader, chosen->item.info.writer, &chosen->writer) == 0;
    chosen->item.writer = is_known ? &chosen->writer : NULL;
    return 0;
}

/* -EAGAIN: the key has changed under the copy, so the next question will do. */
static int update(struct chosen *chosen, const struct site *site, const struct overview *present,
                  int64_t until_us)
{
    size_t index;
    const char *own = site_locate(site, chosen->key, &index);
    if (!own)
        return sb_fail_constant(EACCES, "the server does not show this key");
    const struct named_bus *bus = &site->buses.all[index];
    int64_t time_ns = until_us ? until_us * 1000 - site->status.wall_offset_ns : 0;
    bool is_same_pause = until_us == chosen->until_us;
    chosen->until_us = until_us;
    if (until_us && chosen->type && (is_same_pause || !is_in_history(bus, own, time_ns)))
        return 0;
    const struct snapbus_item *item = site_find(site, present, chosen->key);
    if (!item) {
        drop_copy(chosen);
        return sb_fail_constant(ENOKEY, "this key has no value");
    }
    if (!until_us && chosen->type && chosen->bus_id == bus->status.bus_id &&
        chosen->item.info.version == item->info.version)
        return 0;
    return copy(chosen, bus, item, time_ns);
}

void print_facts(FILE *out, const struct site *site, const struct snapbus_item *item)
{
    fprintf(out, "\"version\":%" PRIu64 ",\"size\":%u,\"time\":%" PRId64 ",\"maxAge\":%" PRId64,
            item->info.version, item->info.size,
            wall_us(item->info.time_ns, site->status.wall_offset_ns),
            (item->max_age_ns + 999) / 1000);
}

void chosen_print(struct chosen *chosen, const struct site *site, const struct overview *present,
                  const struct chosen_question *question, struct reply *reply)
{
    FILE *out = reply->json.out;
    int r = update(chosen, site, present, question->until_us);
    if (r == -EAGAIN)
        return;
    if (r < 0) {
        fputs(",\"value\":{\"refusal\":", out);
        print_string(out, snapbus_error(), strlen(snapbus_error()));
        fputc('}', out);
        return;
    }
    char tag[40];
    snprintf(tag, sizeof tag, "%" PRIx64 ":%" PRIx64, chosen->bus_id, chosen->item.info.version);
    if (strcmp(tag, question->shown) == 0)
        return;
    fprintf(out, ",\"value\":{\"tag\":\"%s\",\"type\":", tag);
    print_string(out, chosen->type, strlen(chosen->type));
    fputc(',', out);
    print_facts(out, site, &chosen->item);
    if (chosen->item.writer) {
        fputs(",\"writer\":{", out);
        print_identity_fields(out, chosen->item.writer);
        fputc('}', out);
    }
    outline_print(reply, &chosen->item, question->limits);
    fputc('}', out);
}
