/* The horizon: a bus time before which no commit still waits in a ring.
 *
 * Keys expire by the horizon and not by the clock, so a renewal that was committed in time counts,
 * however late the daemon comes to it. The horizon lags only while frames wait.
 *
 * A ring's part in it is the time of the frame that the daemon has come to. A producer can give its
 * frames any times, so the ring's head is also noted now and then. Once the daemon has passed that
 * head, the ring's part is at least the time of the note.
 */
#pragma once

#include "producers/producer.h"

/* For a daemon that has no producers yet. The first deletes the keys that are over. The second
 * gives the last daemon's producers time to send what they had queued, or were waiting to queue. */
void horizon_catch_up(struct producers *all);
void horizon_await_return(struct producers *all);

/* Takes a step of expiry if one is due, and returns when the next is. Both are bus times. */
int64_t horizon_expire(struct producers *all, int64_t now_ns);

/* For a frame that has found no room. Returns whether it is to wait for the keys to go that were
 * over when it was committed. It does that once. */
bool horizon_await_room(const struct producers *all, struct producer *producer);

/* For a producer whose frame waits in that way. Takes a step, and returns whether they are gone. */
bool horizon_make_room(struct producers *all, struct producer *producer);
