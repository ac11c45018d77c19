/* Whose turn it is, and sleeping when it is nobody's.
 *
 * Only the rings of active producers are looked at. Where there are many, an idle one is parked: it
 * is told that the daemon sleeps, and so knocks when it has work again.
 *
 * A producer that has hung up keeps its turns until its ring is empty. Those that connect after
 * that wait for it, so programs that run one after the other commit in that order.
 */
#pragma once

#include "producer.h"

/* Gives turns for a bounded time. Returns whether any had work. */
bool turns_take(struct producers *all);

/* For a producer that has brought its ring, or has knocked. */
void turns_activate(struct producers *all, struct producer *producer);

/* For one that has hung up. Returns true if it has frames left, after which it is dropped. */
bool turns_linger(struct producers *all, struct producer *producer);

/* Commits what is left of the producers that had hung up before this one came. */
void turns_finish_earlier(struct producers *all, const struct producer *producer);

/* For one that is gone. */
void turns_remove(struct producers *all, struct producer *producer);

/* Asks the producers to knock. Returns false if there is work already. */
bool turns_fall_asleep(struct producers *all);
void turns_wake_up(struct producers *all);

/* Lets the frames that wait for the pager try again. */
void turns_resume(struct producers *all, bool pager_failed);

/* Finds the work of producers whose knock was lost, and gives back the memory of idle ones. */
void turns_tick(struct producers *all);
