/* Turning a commit in the log into a feed's events. */
#pragma once

#include "feed/feed.h"
#include "region/change.h"

/* The log has overwritten the commit, or makes no sense there. No public call returns it. */
#define SB_FEED_LAPPED (-EOVERFLOW)

/* Copies the commit of `size` bytes at a position into `commit`, with a spare byte after it. */
int sb_feed_copy_commit(snapbus_feed *feed, uint64_t position, uint32_t size);

/* Takes the commit at the feed's place, which has this size and is no marker. Returns 1 if that has
 * given events, and 0 if it has only other keys. */
int sb_feed_take_commit(snapbus_feed *feed, uint32_t size);

static inline struct snapbus_slot_options
sb_described_options(const struct sb_description *description)
{
    return (struct snapbus_slot_options){.depth = description->depth,
                                         .capacity = description->declared,
                                         .max_age_ns = description->max_age_ns,
                                         .ttl_ns = description->ttl_ns};
}
