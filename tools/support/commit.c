#include "support/commit.h"

#include <string.h>

#include "support/command.h"

enum { KEPT_BYTES = 16 << 20 };

struct place {
    size_t key;
    size_t type;
    size_t value;
    struct snapbus_identity writer;
};

static size_t copy(struct commit *commit, const void *data, size_t size)
{
    size_t offset = commit->copies.size;
    memcpy(must(sb_buffer_extend(&commit->copies, size)), data, size);
    return offset;
}

/* Neighbours often have one type, which can be long. */
static size_t copy_type(struct commit *commit, const char *type)
{
    if (commit->copied) {
        size_t last = SB_ARRAY(struct place, &commit->places)[commit->copied - 1].type;
        if (strcmp((const char *)commit->copies.data + last, type) == 0)
            return last;
    }
    return copy(commit, type, strlen(type) + 1);
}

void commit_add(struct commit *commit, const struct snapbus_item *item, bool is_last)
{
    *(struct snapbus_item *)must(sb_buffer_extend(&commit->items, sizeof *item)) = *item;
    if (is_last)
        return;
    struct place place = {copy(commit, item->key, strlen(item->key) + 1)};
    place.type = copy_type(commit, item->type ? item->type : "");
    place.value = item->value ? copy(commit, item->value, item->info.size) : 0;
    if (item->writer)
        place.writer = *item->writer;
    *(struct place *)must(sb_buffer_extend(&commit->places, sizeof place)) = place;
    commit->copied++;
}

struct snapbus_item *commit_items(struct commit *commit)
{
    struct snapbus_item *items = SB_ARRAY(struct snapbus_item, &commit->items);
    const char *copies = (const char *)commit->copies.data;
    for (size_t i = 0; i < commit->copied; i++) {
        const struct place *place = &SB_ARRAY(struct place, &commit->places)[i];
        items[i].key = copies + place->key;
        items[i].type = copies + place->type;
        items[i].value = copies + place->value;
        if (items[i].writer)
            items[i].writer = &place->writer;
    }
    return items;
}

void commit_clear(struct commit *commit)
{
    if (commit->copies.capacity + commit->items.capacity > KEPT_BYTES)
        commit_deinit(commit);
    commit->items.size = 0;
    commit->copies.size = 0;
    commit->places.size = 0;
    commit->copied = 0;
}

void commit_deinit(struct commit *commit)
{
    sb_buffer_free(&commit->items);
    sb_buffer_free(&commit->copies);
    sb_buffer_free(&commit->places);
}
