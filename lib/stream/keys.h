/* The newest item of each key, as a private copy. An all-zero table is empty. */
#pragma once

#include "base/table.h"

struct sb_kept {
    struct sb_named named;
    struct snapbus_item item;
    struct snapbus_identity writer;
    uint32_t room;  /* for the value */
    bool is_marked; /* for the caller; false at first */
    _Alignas(8) char storage[];
};

/* Takes a put, or the delete of one key. */
int sb_keys_apply(struct sb_table *keys, const struct snapbus_item *item);
void sb_keys_clear(struct sb_table *keys);

static inline struct sb_kept *sb_keys_find(const struct sb_table *keys, const char *key)
{
    return (struct sb_kept *)sb_table_find(keys, key, strlen(key));
}

/* The one after `kept`, or the first for NULL. */
static inline struct sb_kept *sb_keys_next(const struct sb_table *keys, const struct sb_kept *kept)
{
    return (struct sb_kept *)sb_table_next(keys, kept ? &kept->named : NULL);
}
