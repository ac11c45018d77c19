#include "verbs/bridge/source.h"

#include <stdlib.h>

#include "base/list.h"
#include "verbs/bridge/routes.h"

enum { DELETED_KEPT = 65536 };

void source_forget(struct source *source)
{
    snapbus_snapshot_close(source->snapshot);
    sb_table_clear(&source->keys, free);
    sb_table_clear(&source->route_keys, free);
    sb_buffer_free(&source->routes);
    source->snapshot = NULL;
    source->present = NULL;
    source->deleted = NULL;
    source->deleted_count = 0;
    source->copied_bus_id = 0;
    source->floor = ++source->serial;
}

static void add_pattern(struct sb_buffer *patterns, const char *start, size_t size, const char *end)
{
    char *copy = must(malloc(size + strlen(end) + 1));
    stpcpy(mempcpy(copy, start, size), end);
    *(char **)must(sb_buffer_extend(patterns, sizeof copy)) = copy;
}

/* The exported keys, and the folder of each importer whose prefix could lead to them. */
static int open_snapshot(struct source *source)
{
    struct sb_buffer patterns = {0};
    for (size_t i = 0; i < source->filter.count; i++) {
        struct sb_pattern pattern = source->filter.patterns[i];
        add_pattern(&patterns, pattern.text, pattern.size, pattern.prefix ? "*" : "");
        for (size_t size = 0; size <= SB_MIN(pattern.size, (size_t)LINK_PREFIX_MAX); size++)
            if (sb_utf8_valid(pattern.text, size))
                add_pattern(&patterns, pattern.text, size, LINK_FOLDER "*");
    }
    size_t count = SB_LENGTH(char *, &patterns);
    int r = snapbus_snapshot_open(source->reader, SB_ARRAY(const char *, &patterns), count, NULL,
                                  &source->snapshot);
    for (size_t i = 0; i < count; i++)
        free(SB_ARRAY(char *, &patterns)[i]);
    sb_buffer_free(&patterns);
    return r;
}

static bool is_of_importer(const char *key, size_t size, const char *ending)
{
    size_t length = strlen(ending);
    return size > length && memcmp(key + size - length, ending, length) == 0 &&
           strstr(key, LINK_FOLDER);
}

static struct source_key *add_key(struct sb_table *table, const char *name, size_t size)
{
    struct source_key *key = must(calloc(1, sizeof *key + size + 1));
    memcpy(key->name, name, size);
    return must(sb_table_insert(table, &key->named, key->name, size) < 0 ? NULL : key);
}

static void note_routes(struct source *source, const struct snapbus_item *item, size_t size)
{
    struct source_key *key = (void *)sb_table_find(&source->route_keys, item->key, size);
    if (!key)
        key = add_key(&source->route_keys, item->key, size);
    key->item = item->info.flags & SNAPBUS_DELETED ? NULL : item;
    source->route_keys_serial = source->serial;
}

/* An importer commits the routes that it is sent. If equal routes counted as a change, two buses
 * that mirror each other would pass them to and fro for ever. */
static void join_routes(struct source *source)
{
    struct sb_buffer joined = {0};
    for (struct sb_named *each = sb_table_next(&source->route_keys, NULL); each;
         each = sb_table_next(&source->route_keys, each)) {
        const struct snapbus_item *item = ((struct source_key *)each)->item;
        if (!item)
            continue;
        struct routes routes = routes_in(item->value, item->info.size);
        for (struct route route; routes_next(&routes, &route);)
            routes_add_within(&joined, "", &source->filter, route);
    }
    if (joined.size != source->routes.size ||
        (joined.size && memcmp(joined.data, source->routes.data, joined.size) != 0))
        source->routes_serial = source->serial;
    sb_buffer_free(&source->routes);
    source->routes = joined;
}

/* An importer's note changes with each frame, and means nothing on another bus. */
static void note_change(struct source *source, const struct snapbus_item *item)
{
    size_t size = strlen(item->key);
    struct source_key *key = (void *)sb_table_find(&source->keys, item->key, size);
    if (key) {
        SB_LIST_REMOVE(key);
        source->deleted_count -= !key->item;
    } else if (is_of_importer(item->key, size, LINK_ROUTES)) {
        note_routes(source, item, size);
        return;
    } else if (is_of_importer(item->key, size, LINK_NOTE) ||
               !sb_filter_covers(&source->filter, sb_pattern_of_key(item->key, size))) {
        return;
    } else {
        key = add_key(&source->keys, item->key, size);
    }
    key->serial = source->serial;
    key->item = item->info.flags & SNAPBUS_DELETED ? NULL : item;
    source->deleted_count += !key->item;
    SB_LIST_PUSH(key->item ? &source->present : &source->deleted, key);
}

static void drop_old_deletions(struct source *source)
{
    if (source->deleted_count < 2 * DELETED_KEPT)
        return;
    struct source_key *last = source->deleted;
    for (size_t i = 1; i < DELETED_KEPT; i++)
        last = last->next;
    source->floor = last->next->serial;
    for (struct source_key *key = last->next, *next; key; key = next) {
        next = key->next;
        sb_table_remove(&source->keys, &key->named);
        free(key);
    }
    last->next = NULL;
    source->deleted_count = DELETED_KEPT;
}

int source_refresh(struct source *source)
{
    if (source_is_copied(source))
        return 1;
    if (source->copied_bus_id && source->copied_bus_id != source->bus_id)
        source_forget(source);
    int r = source->snapshot ? 0 : open_snapshot(source);
    if (r < 0)
        return r;
    int64_t now_ns = sb_now_ns();
    int changes = snapbus_snapshot_refresh(source->snapshot);
    if (changes == -EAGAIN)
        link_complain(snapbus_error());
    if (changes < 0)
        return changes == -EAGAIN || changes == -ENOENT ? 0 : changes;
    /* A new bus is copied once the exporter's loop has seen it too. */
    if (snapbus_snapshot_bus_id(source->snapshot) != source->bus_id) {
        source_forget(source);
        return 0;
    }
    source->copied_bus_id = source->bus_id;
    source->copied_events = source->events;
    source->copied_ns = now_ns;
    source->serial += changes > 0;
    for (int i = 0; i < changes; i++)
        note_change(source, snapbus_snapshot_change(source->snapshot, (size_t)i));
    if (changes && source->route_keys_serial == source->serial)
        join_routes(source);
    drop_old_deletions(source);
    return 1;
}
