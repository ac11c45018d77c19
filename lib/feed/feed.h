/* A feed: a place in the log, the keys that the log's numbers stand for there, and the events of
 * one commit or one state. One thread uses it.
 *
 * Invariant: once its events are given, the caller has had every change up to `place`, or a gap
 * that covers it. The feed moves on only by a whole commit or a whole state, and only after it has
 * copied all of that.
 */
#pragma once

#include "feed/keys.h"
#include "reader/watch.h"

enum sb_feed_task {
    SB_FEED_FOLLOW, /* the next commit is at `place`, and `keys` holds there */

    /* The others start from a snapshot, which may take several calls. */
    SB_FEED_FIND_NOW,
    SB_FEED_FIND_OLDEST,
    SB_FEED_FIND_PLACE, /* of the generation in `place` */
    SB_FEED_CATCH_UP,   /* give what differs from `keys` at the generation in `place` */
    SB_FEED_GIVE_STATE,
};

struct snapbus_feed {
    /* The events that are not given yet. */
    const struct snapbus_event *next;
    const struct snapbus_event *end;

    snapbus_reader *reader;
    snapbus_watch *watch;
    uint64_t mapping; /* the reader's, for which `task` was chosen */
    uint64_t bus_id;  /* of `place`; 0 until there has been a bus */
    struct sb_log_place place;
    struct sb_feed_keys keys;
    struct sb_identities writers;
    struct sb_bell_report *report; /* for the list of clients */
    enum sb_feed_task task;
    bool has_leftovers; /* the last events have left something to free */

    /* For the tasks. */
    bool knows_keys; /* `keys` has the names that the caller has */
    bool owes_state; /* the caller must forget its keys before the next commit */
    bool owes_gap;   /* and before that hear of a gap from `gap_start` on */
    uint64_t gap_start;
    uint64_t lapped_at; /* the generation, plus one, after which the log last failed the feed */
    snapbus_snapshot *snapshot; /* that of the task */

    /* What the events point to. */
    struct sb_buffer events;
    struct sb_buffer commit;
    struct sb_buffer values; /* those from the keys' histories */
    snapbus_snapshot *given_snapshot;
    struct sb_feed_keys old_keys;
    struct snapbus_event only_event; /* for a commit of one small put */
    _Alignas(8) char only_value[SB_LOGGED_SIZE + 8];
};

static inline const struct sb_filter *sb_feed_filter(const snapbus_feed *feed)
{
    return &feed->watch->snapshot->filter;
}

static inline bool sb_feed_covers(const snapbus_feed *feed, const char *key)
{
    return sb_filter_covers(sb_feed_filter(feed), sb_pattern_of_key(key, strlen(key)));
}
