/* How a daemon can tell that a producer lives, although that has no connection to it.
 *
 * A producer with claims holds a read lock on one byte of the directory of buses, at the offset
 * that is its session's id. The kernel drops the lock when the producer closes or ends. Unlike the
 * bus's files, the directory outlives the bus, and a producer needs no right to write there.
 */
#pragma once

#include "base/paths.h"

/* Session ids are 1 to this. */
#define SB_SESSION_MAX (UINT64_C(1) << 62)

/* Returns the private descriptor that holds the lock, or -1. */
int sb_presence_take(const struct sb_paths *paths, uint64_t session);

/* `directory` is a descriptor of the directory of buses. */
bool sb_presence_is_held(int directory, uint64_t session);
