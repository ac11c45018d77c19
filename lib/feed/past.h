/* Starting a feed at a commit that is in the log.
 *
 * The log names keys by number. So the feed takes the names that the numbers have now, and goes
 * through the commits since its start: the first description of a number says what it was before. A
 * marker describes nothing, and so no feed can start before one.
 */
#pragma once

#include "feed/feed.h"

/* For the three tasks that find a place. Returns 1 if it has given events, and 0 if not. If the log
 * does not reach back far enough, it chooses the task that gives a gap. */
int sb_feed_find_place(snapbus_feed *feed);
