/* What a feed gets from the keys themselves, where the log cannot serve it.
 *
 * Each call returns 1 if it has given events, and 0 if not. After a success the feed follows the
 * log.
 */
#pragma once

#include "feed/feed.h"

/* Brings the task's snapshot to the present, and makes it first if there is none. */
int sb_feed_refresh(snapbus_feed *feed, bool only_names);
void sb_feed_drop_snapshot(snapbus_feed *feed);

/* Fills `keys`, which is empty, with the keys of a snapshot. */
int sb_feed_keys_of(const snapbus_snapshot *snapshot, struct sb_feed_keys *keys);

/* Adds the events that the feed owes its caller. */
int sb_feed_pay_debts(snapbus_feed *feed);

/* A feed can be one commit ahead of snapshots, and takes nothing back. */
static inline int sb_feed_fail_ahead(void)
{
    return sb_fail_constant(EAGAIN, "the bus has yet to show the feed's last commit");
}

int sb_feed_give_state(snapbus_feed *feed);

/* After a lap. If the feed's keys may have changed, it gives a gap, and then how they differ. */
int sb_feed_catch_up(snapbus_feed *feed);

/* Works out the commit for which the marker at the feed's place stands, by a look at every key.
 * -EAGAIN: the writer has overwritten too much since. */
int sb_feed_take_marker(snapbus_feed *feed, int64_t time_ns);
