/* Whose turn it is, and sleeping when it is nobody's.
 *
 * Only the rings of active producers are looked at. Where there are many, an idle one is parked: it
 * is told that the daemon sleeps, and so knocks when it has work again.
 */
#pragma once

#include "producers/producer.h"

/* Gives turns for a bounded time. Returns whether any had work. */
bool turns_take(struct producers *all);

/* Gives one producer a turn, unless it has to wait. */
void turns_give(struct producers *all, struct producer *producer);

/* Asks the producers to knock. Returns false if there is work already. */
bool turns_fall_asleep(struct producers *all);
void turns_wake_up(struct producers *all);

/* Lets the frames that wait for the pager try again. */
void turns_resume(struct producers *all, bool pager_failed);

/* Ends leases and keys, and lets standbys in. Returns when it must be called again. Both times are
 * on CLOCK_MONOTONIC. */
int64_t turns_keep_time(struct producers *all, int64_t now_ns);

/* Finds the work of producers whose knock was lost, and gives back the memory of idle ones. */
void turns_tick(struct producers *all);
