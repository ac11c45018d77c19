/* Copies of the versions behind an item of a snapshot. */
#pragma once

#include "base/buffer.h"

struct version {
    struct snapbus_item item;
    uint64_t frame; /* for the caller's use */
};

static inline struct version *history_at(const struct sb_buffer *versions, size_t index)
{
    return SB_ARRAY(struct version *, versions)[index];
}

static inline size_t history_count(const struct sb_buffer *versions)
{
    return SB_LENGTH(void *, versions);
}

/* Appends a copy of an item, with `room` bytes behind it. */
struct version *history_add(struct sb_buffer *versions, const struct snapbus_item *item,
                            size_t room);

/* Appends the item's own version, and then up to `most` older ones without a
 * gap. They share the item's key and type. Returns how many older ones it got, which is 0 once
 * the reader has left the item's bus, `bus_id`. */
uint64_t history_read(snapbus_reader *reader, uint64_t bus_id, const struct snapbus_item *item,
                      uint64_t most, struct sb_buffer *versions);
void history_drop_from(struct sb_buffer *versions, size_t count);
void history_free(struct sb_buffer *versions);
