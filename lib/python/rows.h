/* A table's snapshot, and the row of each of its keys. Nothing here needs the GIL. */
#pragma once

#include <snapbus.h>

enum { NO_ROW = -1 };

struct place {
    const struct snapbus_item *item; /* only to compare: it may be gone */
    uint64_t first_version;          /* which changes with the key's type */
    int64_t row;
};

struct table {
    snapbus_snapshot *snapshot;
    struct place *places; /* a hash table of mask + 1; NULL if there are no rows */
    size_t mask;
    size_t count;
};

/* Gives each key of the snapshot a row, in a table that has none. Returns the rows in order, for
 * the caller to free, or NULL if there is no memory. */
struct place *sort_rows(struct table *table);

/* NO_ROW for a key that has come, gone or changed its type since the rows were sorted. */
int64_t row_of(const struct table *table, const struct snapbus_item *item);

void forget_rows(struct table *table);

/* Also closes the snapshot. */
void table_free(struct table *table);
