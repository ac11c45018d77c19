/* Versions as rows of CSV, with a column for each field of any of them. */
#pragma once

#include "stream/playback.h"

/* All zero is empty. */
struct csv {
    struct sb_table types;   /* each with its cells, in the order of their columns */
    struct sb_table columns; /* by name */
    struct sb_buffer order;  /* pointers to the columns */
};

/* Adds the columns that an item needs. Every item comes here before the head is printed. */
int csv_add_columns(struct csv *csv, const struct snapbus_item *item);
void csv_print_head(const struct csv *csv);

/* `since_ns` is the time of the item's frame, from the start of the recording. */
int csv_print_row(const struct csv *csv, const struct snapbus_item *item, int64_t since_ns);
void csv_print_gap(const struct csv *csv, const struct sb_gap *gap, int64_t date_ns,
                   int64_t since_ns);
void csv_deinit(struct csv *csv);
