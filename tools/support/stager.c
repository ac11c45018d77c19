#include "support/stager.h"

#include <stdlib.h>

#include "support/command.h"
#include "support/terminal.h"

struct staged {
    struct sb_named named;
    snapbus_slot *slot;
    uint64_t version; /* that of the item, at its source */
    int64_t time_ns;  /* the same; INT64_MAX while the bus may have any */
    char *type;
    struct snapbus_slot_options options;
    char key[];
};

static void free_staged(void *named)
{
    struct staged *staged = named;
    snapbus_slot_close(staged->slot);
    free(staged->type);
    free(staged);
}

static struct staged *find(const struct stager *stager, const char *key)
{
    return (struct staged *)sb_table_find(&stager->keys, key, strlen(key));
}

static struct staged *remember(struct stager *stager, const char *key)
{
    size_t size = strlen(key);
    struct staged *made = must(calloc(1, sizeof *made + size + 1));
    memcpy(made->key, key, size + 1);
    made->time_ns = INT64_MAX;
    return must(sb_table_insert(&stager->keys, &made->named, made->key, size) < 0 ? NULL : made);
}

static int declare(struct stager *stager, struct staged *staged, const struct snapbus_item *item)
{
    struct snapbus_slot_options options = {sizeof options, item->depth};
    options.max_age_ns = item->max_age_ns ? item->max_age_ns : SNAPBUS_FOREVER;
    if (stager->copies_capacity)
        options.capacity = item->declared_capacity;
    if (stager->copies_ttl)
        options.ttl_ns = item->ttl_ns ? item->ttl_ns : SNAPBUS_FOREVER;
    if (staged->slot && strcmp(staged->type, item->type) == 0 &&
        memcmp(&staged->options, &options, sizeof options) == 0)
        return 0;
    stager->last.serial += staged->slot != NULL;
    snapbus_slot_close(staged->slot);
    free(staged->type);
    staged->type = must(strdup(item->type));
    staged->options = options;
    return snapbus_declare(stager->writer, staged->key, item->type, &options, &staged->slot);
}

static int delete_key(struct stager *stager, struct staged *staged, const char *key)
{
    int r = snapbus_delete(stager->writer, key);
    if (staged) {
        stager->last.serial++;
        sb_table_remove(&stager->keys, &staged->named);
        free_staged(staged);
    }
    return r;
}

static int put(struct stager *stager, struct staged *staged, const struct snapbus_item *item,
               int64_t time_ns)
{
    bool may_go_back = item->info.time_ns && item->info.time_ns < staged->time_ns;
    staged->version = item->info.version;
    staged->time_ns = item->info.time_ns;
    /* Otherwise an older value would take the time of the one that the key has. */
    int r = may_go_back ? snapbus_delete(stager->writer, staged->key) : 0;
    if (r < 0)
        return r;
    r = snapbus_set_time(stager->writer, time_ns ? time_ns : INT64_MAX);
    if (r < 0)
        return r;
    return snapbus_stage(staged->slot, item->value, item->info.size);
}

int stager_add(struct stager *stager, const char *key, const struct snapbus_item *item,
               int64_t time_ns)
{
    struct staged *staged = find(stager, key);
    if (item->info.flags & SNAPBUS_DELETED)
        return delete_key(stager, staged, key);
    if (!staged)
        staged = remember(stager, key);
    int r = declare(stager, staged, item);
    if (r < 0)
        return r;
    stager->last.pointer = staged;
    return put(stager, staged, item, time_ns);
}

int stager_repeat(struct stager *stager, const struct sb_memo *memo,
                  const struct snapbus_item *item, int64_t time_ns)
{
    if (!memo->pointer || memo->serial != stager->last.serial)
        return 0;
    int r = put(stager, memo->pointer, item, time_ns);
    return r < 0 ? r : 1;
}

void stager_adopt(struct stager *stager, const char *key, const struct snapbus_item *item)
{
    struct staged *staged = find(stager, key);
    if (!staged)
        staged = remember(stager, key);
    staged->version = item->info.version;
    staged->time_ns = item->info.time_ns;
}

uint64_t stager_version(const struct stager *stager, const char *key)
{
    const struct staged *staged = find(stager, key);
    return staged ? staged->version : 0;
}

void stager_forget(struct stager *stager)
{
    stager->last.serial++;
    sb_table_clear(&stager->keys, free_staged);
}

int stager_delete_all(struct stager *stager)
{
    int r = 0;
    for (const struct sb_named *each = sb_table_next(&stager->keys, NULL); r == 0 && each;
         each = sb_table_next(&stager->keys, each))
        r = snapbus_delete(stager->writer, each->key);
    stager_forget(stager);
    return r;
}

void stager_report_ephemeral(size_t count)
{
    if (count)
        sb_log("left out %s: such a key goes with its claim", count_text(count, "ephemeral key"));
}
