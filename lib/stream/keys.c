#include "stream/keys.h"

#include <stdlib.h>

static struct sb_kept *add(struct sb_table *keys, const struct snapbus_item *item)
{
    size_t key_size = strlen(item->key);
    struct sb_kept *made =
        malloc(sizeof *made + item->info.size + key_size + strlen(item->type) + 3);
    if (!made)
        return NULL;
    char *key = made->storage + item->info.size + 1;
    char *type = stpcpy(key, item->key) + 1;
    stpcpy(type, item->type);
    made->item = (struct snapbus_item){.key = key, .type = type};
    made->room = item->info.size;
    made->is_marked = false;
    if (sb_table_insert(keys, &made->named, key, key_size) == 0)
        return made;
    free(made);
    return NULL;
}

static bool can_hold(const struct sb_kept *kept, const struct snapbus_item *item)
{
    return item->info.size <= kept->room && strcmp(kept->item.type, item->type) == 0;
}

int sb_keys_apply(struct sb_table *keys, const struct snapbus_item *item)
{
    struct sb_kept *kept = sb_keys_find(keys, item->key);
    bool is_deleted = item->info.flags & SNAPBUS_DELETED;
    if (kept && (is_deleted || !can_hold(kept, item))) {
        sb_table_remove(keys, &kept->named);
        free(kept);
        kept = NULL;
    }
    if (is_deleted)
        return 0;
    if (!kept)
        kept = add(keys, item);
    if (!kept)
        return sb_fail_memory();
    struct snapbus_item copy = *item;
    copy.key = kept->item.key;
    copy.type = kept->item.type;
    copy.value = kept->storage;
    copy.skipped = 0;
    if (item->writer)
        copy.writer = memmove(&kept->writer, item->writer, sizeof kept->writer);
    kept->item = copy;
    sb_copy_text(kept->storage, item->value, item->info.size);
    return 0;
}

void sb_keys_clear(struct sb_table *keys)
{
    sb_table_clear(keys, free);
}
