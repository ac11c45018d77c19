/* A private hash table of things that have a key. All zero is empty. */
#pragma once

#include "base/names.h"

/* Part of the thing, which also owns the key. */
struct sb_named {
    struct sb_named *next;
    const char *key;
    uint32_t key_size;
    uint32_t hash;
};

struct sb_table {
    struct sb_named **buckets;
    size_t size;
    size_t count;
};

struct sb_named *sb_table_find(const struct sb_table *table, const char *key, size_t size);
int sb_table_insert(struct sb_table *table, struct sb_named *named, const char *key, size_t size);
void sb_table_remove(struct sb_table *table, struct sb_named *named);

/* The thing after `named`, or the first for NULL. */
struct sb_named *sb_table_next(const struct sb_table *table, const struct sb_named *named);

/* Passes each thing to `release`, and leaves the table empty. With NULL it touches no thing. */
void sb_table_clear(struct sb_table *table, void (*release)(void *named));
