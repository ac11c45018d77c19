/* Waiting for a claim.
 *
 * The claim's frame stays undone in the ring for as long as the ring says that its producer stands
 * by. Once it says so no longer, the frame gets an ordinary outcome: a grant, or -EBUSY. So ending
 * a wait cannot race with a grant, and a frame that is sent again after a restart keeps its place.
 */
#pragma once

#include "producer/session.h"

/* Before the frame is sent. */
void sb_standby_begin(struct sb_session *session);

/* Returns 0 once the frame has its outcome, and otherwise why the wait is over. */
int sb_standby_wait(struct sb_session *session, int64_t timeout_ns);

/* It does nothing unless the producer stands by. */
void sb_standby_end(struct sb_session *session);
