#include "verbs/serve/slot_cache.h"

#include <stdlib.h>

#include "support/terminal.h"

struct cached {
    struct sb_named named;
    struct snapbus_info info;
    uint64_t skipped;
    size_t size;
    char text[]; /* and then the key */
};

static struct cached *make(const struct snapbus_item *item, int64_t wall_offset_ns)
{
    print_slot(scratch(), item, wall_offset_ns);
    const char *text = scratch_text();
    size_t size = strlen(text);
    struct cached *made = must(malloc(sizeof *made + size + strlen(item->key) + 1));
    *made = (struct cached){.info = item->info, .skipped = item->skipped, .size = size};
    stpcpy(mempcpy(made->text, text, size), item->key);
    return made;
}

void slot_cache_print(struct sb_table *cache, FILE *out, const struct snapbus_item *item,
                      int64_t wall_offset_ns)
{
    size_t key_size = strlen(item->key);
    struct cached *cached = (struct cached *)sb_table_find(cache, item->key, key_size);
    if (cached && (memcmp(&cached->info, &item->info, sizeof item->info) != 0 ||
                   cached->skipped != item->skipped)) {
        sb_table_remove(cache, &cached->named);
        free(cached);
        cached = NULL;
    }
    if (!cached) {
        cached = make(item, wall_offset_ns);
        const char *key = cached->text + cached->size;
        must(sb_table_insert(cache, &cached->named, key, key_size) < 0 ? NULL : cached);
    }
    fwrite_unlocked(cached->text, 1, cached->size, out);
}

void slot_cache_clear(struct sb_table *cache)
{
    sb_table_clear(cache, free);
}
