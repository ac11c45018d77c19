/* Making the events of one commit or one state. */
#pragma once

#include "feed/feed.h"

/* Frees what the last events pointed to. They are all given. */
void sb_events_clear(snapbus_feed *feed);

/* Adds an event with its kind and flags, and the key's texts and options if `key` is not NULL. It
 * holds until the next is added. Returns NULL if memory has run out. */
struct snapbus_event *sb_events_add(snapbus_feed *feed, enum snapbus_event_kind kind,
                                    uint32_t flags, const struct sb_feed_key *key);

static inline struct snapbus_event *sb_events_list(const snapbus_feed *feed)
{
    return SB_ARRAY(struct snapbus_event, &feed->events);
}

static inline size_t sb_events_count(const snapbus_feed *feed)
{
    return SB_LENGTH(struct snapbus_event, &feed->events);
}

/* Gives the events the feed's place, and makes them the next ones. Returns 1, or 0 if there are
 * none. */
int sb_events_finish(snapbus_feed *feed, int64_t time_ns);

/* For a feed that has run out of memory halfway: it says so by a gap, and starts from a state. */
int sb_events_abandon(snapbus_feed *feed);
