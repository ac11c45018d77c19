#include "feed/keys.h"

#include <stdlib.h>

struct sb_feed_type {
    struct sb_named named;
    size_t users;
    char text[];
};

static struct sb_feed_type *hold_type(struct sb_feed_keys *keys, const char *text)
{
    size_t size = strlen(text);
    struct sb_feed_type *type = (struct sb_feed_type *)sb_table_find(&keys->types, text, size);
    if (type) {
        type->users++;
        return type;
    }
    type = malloc(sizeof *type + size + 1);
    if (!type)
        return NULL;
    type->users = 1;
    sb_copy_text(type->text, text, size);
    if (sb_table_insert(&keys->types, &type->named, type->text, size) < 0) {
        free(type);
        return NULL;
    }
    return type;
}

static void release_type(struct sb_feed_keys *keys, struct sb_feed_type *type)
{
    if (--type->users)
        return;
    sb_table_remove(&keys->types, &type->named);
    free(type);
}

static struct sb_feed_key *make_place(struct sb_feed_keys *keys, uint32_t number)
{
    while (number >= sb_feed_keys_end(keys))
        if (sb_buffer_append(&keys->pages, &(struct sb_feed_key *){NULL},
                             sizeof(struct sb_feed_key *)) < 0)
            return NULL;
    struct sb_feed_key **page =
        &SB_ARRAY(struct sb_feed_key *, &keys->pages)[number / SB_FEED_PAGE_KEYS];
    if (!*page) {
        size_t size = SB_FEED_PAGE_KEYS * sizeof **page;
        *page = aligned_alloc(SB_LINE, size);
        if (!*page)
            return NULL;
        memset(*page, 0, size);
    }
    return &(*page)[number % SB_FEED_PAGE_KEYS];
}

struct sb_feed_key *sb_feed_keys_set(struct sb_feed_keys *keys, uint32_t number, const char *name,
                                     const char *type, uint64_t first_version)
{
    struct sb_feed_key *key = make_place(keys, number);
    size_t size = strlen(name);
    struct sb_feed_name *made = key ? calloc(1, sizeof *made + size + 1) : NULL;
    if (!made)
        return NULL;
    made->type = hold_type(keys, type);
    if (!made->type) {
        free(made);
        return NULL;
    }
    sb_copy_text(made->text, name, size);
    sb_feed_keys_remove(keys, number);
    *key = (struct sb_feed_key){made->text, made->type->text, first_version};
    return key;
}

void sb_feed_key_set_options(struct sb_feed_key *key, struct snapbus_slot_options options)
{
    options.struct_size = sizeof options;
    sb_feed_name_of(key)->options = options;
    key->max_age_ns = options.max_age_ns;
}

void sb_feed_keys_remove(struct sb_feed_keys *keys, uint32_t number)
{
    struct sb_feed_key *key = sb_feed_keys_find(keys, number);
    if (!key)
        return;
    struct sb_feed_name *name = sb_feed_name_of(key);
    name->next_removed = keys->removed;
    keys->removed = name;
    key->name = NULL;
}

void sb_feed_keys_sweep(struct sb_feed_keys *keys)
{
    while (keys->removed) {
        struct sb_feed_name *name = keys->removed;
        keys->removed = name->next_removed;
        release_type(keys, name->type);
        free(name);
    }
}

void sb_feed_keys_deinit(struct sb_feed_keys *keys)
{
    for (uint32_t number = 0; number < sb_feed_keys_end(keys); number++)
        sb_feed_keys_remove(keys, number);
    sb_feed_keys_sweep(keys);
    for (size_t i = 0; i < SB_LENGTH(struct sb_feed_key *, &keys->pages); i++)
        free(SB_ARRAY(struct sb_feed_key *, &keys->pages)[i]);
    sb_buffer_free(&keys->pages);
    sb_table_clear(&keys->types, NULL);
    *keys = (struct sb_feed_keys){0};
}
