/* Copies of the versions behind an item of a snapshot. */
#pragma once

#include "base/buffer.h"

static inline struct snapbus_item *history_at(const struct sb_buffer *versions, size_t index)
{
    return SB_ARRAY(struct snapbus_item *, versions)[index];
}

static inline size_t history_count(const struct sb_buffer *versions)
{
    return SB_LENGTH(void *, versions);
}

/* Appends the item's own version, and then up to `most` older ones without a
 * gap. They share the item's key and type. Returns how many older ones it got, which is 0 once
 * the reader has left the item's bus, `bus_id`. */
uint64_t history_read(snapbus_reader *reader, uint64_t bus_id, const struct snapbus_item *item,
                      uint64_t most, struct sb_buffer *versions);
void history_free(struct sb_buffer *versions);
