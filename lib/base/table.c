#include "base/table.h"

#include <stdlib.h>

static struct sb_named **bucket_of(const struct sb_table *table, uint32_t hash)
{
    return &table->buckets[hash & (table->size - 1)];
}

static void push(struct sb_table *table, struct sb_named *named)
{
    struct sb_named **bucket = bucket_of(table, named->hash);
    named->next = *bucket;
    *bucket = named;
}

static int grow(struct sb_table *table)
{
    struct sb_table larger = {.size = table->size ? 4 * table->size : 16, .count = table->count};
    larger.buckets = calloc(larger.size, sizeof(struct sb_named *));
    if (!larger.buckets)
        return sb_fail_memory();
    for (size_t i = 0; i < table->size; i++) {
        for (struct sb_named *named = table->buckets[i], *next; named; named = next) {
            next = named->next;
            push(&larger, named);
        }
    }
    free(table->buckets);
    *table = larger;
    return 0;
}

struct sb_named *sb_table_find(const struct sb_table *table, const char *key, size_t size)
{
    if (!table->count)
        return NULL;
    uint32_t hash = (uint32_t)sb_key_hash(0, key, size);
    struct sb_named *named = *bucket_of(table, hash);
    while (named &&
           (named->hash != hash || named->key_size != size || memcmp(named->key, key, size) != 0))
        named = named->next;
    return named;
}

int sb_table_insert(struct sb_table *table, struct sb_named *named, const char *key, size_t size)
{
    if (table->count == table->size / 2 && grow(table) < 0)
        return -ENOMEM;
    *named = (struct sb_named){NULL, key, (uint32_t)size, (uint32_t)sb_key_hash(0, key, size)};
    push(table, named);
    table->count++;
    return 0;
}

void sb_table_remove(struct sb_table *table, struct sb_named *named)
{
    struct sb_named **place = bucket_of(table, named->hash);
    while (*place != named)
        place = &(*place)->next;
    *place = named->next;
    table->count--;
}

struct sb_named *sb_table_next(const struct sb_table *table, const struct sb_named *named)
{
    if (named && named->next)
        return named->next;
    for (size_t i = named ? (named->hash & (table->size - 1)) + 1 : 0; i < table->size; i++)
        if (table->buckets[i])
            return table->buckets[i];
    return NULL;
}

void sb_table_clear(struct sb_table *table, void (*release)(void *named))
{
    for (struct sb_named *named = sb_table_next(table, NULL), *next; release && named;
         named = next) {
        next = sb_table_next(table, named);
        release(named);
    }
    free(table->buckets);
    *table = (struct sb_table){0};
}
