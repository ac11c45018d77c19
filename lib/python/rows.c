#include "rows.h"

#include <stdlib.h>
#include <string.h>

void forget_rows(struct table *table)
{
    free(table->places);
    *table = (struct table){table->snapshot};
}

void table_free(struct table *table)
{
    forget_rows(table);
    snapbus_snapshot_close(table->snapshot);
    free(table);
}

static struct place *place_of(const struct table *table, const struct snapbus_item *item)
{
    for (uint64_t hash = (uintptr_t)item * UINT64_C(0x9e3779b97f4a7c15) >> 32;; hash++) {
        struct place *place = &table->places[hash & table->mask];
        if (!place->item || place->item == item)
            return place;
    }
}

int64_t row_of(const struct table *table, const struct snapbus_item *item)
{
    if (!table->places || (item->info.flags & SNAPBUS_DELETED))
        return NO_ROW;
    const struct place *place = place_of(table, item);
    return place->item && place->first_version == item->info.first_version ? place->row : NO_ROW;
}

static int compare_keys(const void *one, const void *other)
{
    return strcmp(((const struct place *)one)->item->key, ((const struct place *)other)->item->key);
}

struct place *sort_rows(struct table *table)
{
    size_t count = snapbus_snapshot_count(table->snapshot);
    while (table->mask < count + count / 2)
        table->mask = 2 * table->mask + 1;
    struct place *rows = calloc(count + 1, sizeof *rows);
    table->places = rows ? calloc(table->mask + 1, sizeof *table->places) : NULL;
    if (!table->places) {
        free(rows);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        rows[i].item = snapbus_snapshot_item(table->snapshot, i);
    qsort(rows, count, sizeof *rows, compare_keys);
    for (size_t i = 0; i < count; i++)
        *place_of(table, rows[i].item) =
            (struct place){rows[i].item, rows[i].item->info.first_version, (int64_t)i};
    table->count = count;
    return rows;
}
