#include "support/history.h"

#include <stdlib.h>
#include <string.h>

#include "support/command.h"

/* What lies behind the item of an older version. */
struct older {
    struct snapbus_identity writer;
    _Alignas(8) char value[];
};

/* Appends a copy of an item, with `room` bytes behind it. */
static struct snapbus_item *history_add(struct sb_buffer *versions, const struct snapbus_item *item,
                                        size_t room)
{
    struct snapbus_item *copy = must(malloc(sizeof *copy + room));
    *copy = *item;
    copy->skipped = 0;
    *(void **)must(sb_buffer_extend(versions, sizeof(void *))) = copy;
    return copy;
}

static void history_drop_from(struct sb_buffer *versions, size_t count)
{
    while (history_count(versions) > count) {
        free(history_at(versions, history_count(versions) - 1));
        versions->size -= sizeof(void *);
    }
}

/* Appends the versions between the cursor and the item, from the last gap on, the oldest first.
 * Returns whether they reach the item. */
static bool read_up_to(const snapbus_reader *reader, snapbus_key *key, struct snapbus_cursor cursor,
                       const struct snapbus_item *item, struct sb_buffer *versions)
{
    size_t start = history_count(versions);
    uint64_t bus_id = cursor.bus_id;
    struct sb_buffer value = {0};
    must(sb_buffer_extend(&value, item->info.size));
    while (cursor.version + 1 < item->info.version) {
        struct snapbus_info info;
        cursor.lost = 0;
        int r = snapbus_read_next(key, &cursor, value.data, value.capacity, &info);
        if (r == -EMSGSIZE) {
            must(sb_buffer_extend(&value, info.size));
            continue;
        }
        if (r <= 0 || cursor.bus_id != bus_id || info.version >= item->info.version)
            break;
        if (cursor.lost)
            history_drop_from(versions, start);
        struct snapbus_item *older = history_add(versions, item, sizeof(struct older) + info.size);
        struct older *own = (void *)(older + 1);
        older->value = memcpy(own->value, value.data, info.size);
        bool is_known = snapbus_identify(reader, info.writer, &own->writer) == 0;
        older->writer = is_known ? &own->writer : NULL;
        older->info = info;
    }
    sb_buffer_free(&value);
    return cursor.bus_id == bus_id && cursor.version + 1 == item->info.version;
}

static void reverse_from(struct sb_buffer *versions, size_t start)
{
    struct snapbus_item **list = SB_ARRAY(struct snapbus_item *, versions);
    for (size_t low = start, high = history_count(versions); low + 1 < high; low++, high--) {
        struct snapbus_item *kept = list[low];
        list[low] = list[high - 1];
        list[high - 1] = kept;
    }
}

uint64_t history_read(snapbus_reader *reader, uint64_t bus_id, const struct snapbus_item *item,
                      uint64_t most, struct sb_buffer *versions)
{
    history_add(versions, item, 0);
    snapbus_key *key;
    if (!most || snapbus_key_open(reader, item->key, item->type, &key) < 0)
        return 0;
    size_t start = history_count(versions);
    most = SB_MIN(most, item->info.version - item->info.first_version);
    struct snapbus_cursor cursor = {.version = item->info.version - most - 1, .bus_id = bus_id};
    if (!read_up_to(reader, key, cursor, item, versions))
        history_drop_from(versions, start);
    snapbus_key_close(key);
    reverse_from(versions, start);
    return history_count(versions) - start;
}

void history_free(struct sb_buffer *versions)
{
    history_drop_from(versions, 0);
    sb_buffer_free(versions);
}
