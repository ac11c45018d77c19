/* Items as JSON, and as a table on standard output. */
#pragma once

#include <stdio.h>

#include "stream/playback.h"

struct listing {
    struct sb_buffer items; /* pointers */
    int64_t wall_offset_ns;
    int64_t now_ns; /* on the items' clock */
    bool hex;
    bool has_writers; /* as a column */
    bool full;        /* cut nothing short */
};

void listing_add(struct listing *listing, const struct snapbus_item *item);
void listing_sort(struct listing *listing);
void listing_deinit(struct listing *listing);

static inline size_t listing_count(const struct listing *listing)
{
    return SB_LENGTH(const void *, &listing->items);
}

static inline const struct snapbus_item *listing_item(const struct listing *listing, size_t index)
{
    return SB_ARRAY(const struct snapbus_item *, &listing->items)[index];
}

/* The item of a put or a deletion. */
struct snapbus_item item_of_event(const struct snapbus_event *event);

/* As an object of JSON, and the same without the braces. */
void print_gap(FILE *out, const struct sb_gap *gap);
void print_gap_fields(FILE *out, const struct sb_gap *gap);

/* Without a newline. */
void print_slot(FILE *out, const struct snapbus_item *item, int64_t wall_offset_ns);

/* The same without the braces, for a caller that adds fields. */
void print_slot_fields(FILE *out, const struct snapbus_item *item, int64_t wall_offset_ns);

void print_frame(FILE *out, const struct listing *listing, uint64_t generation);
void print_table(const struct listing *listing);

/* The value, cut to `width` columns. */
void print_brief(const struct snapbus_item *item, bool hex, int width);

/* How wide a value may be after `taken` columns. */
int value_width(int taken);
