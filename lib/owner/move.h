/* Giving a bus other measures, by moving its keys and its log to a new region.
 *
 * Only the mapping changes. The host keeps its lock, its socket and its clients, and the bus keeps
 * its id, its epoch and every version.
 */
#pragma once

#include "owner/host.h"
#include "owner/replace.h"

/* Makes the new region, while commits go on. It fails at once if the keys cannot fit. Call
 * sb_replacement_end() afterwards, whatever the outcome. */
int sb_move_begin(struct sb_replacement *move, const struct sb_host *host,
                  struct sb_measures measures);

/* The length of the new region that the keys will take. A move is quicker if that is backed. */
uint64_t sb_move_length(const struct sb_replacement *move, const struct sb_host *host);

/* Copies the bus, and puts the host on the new region and `move` on the old one. No frame is open.
 * After a success, every slot must forget its block, and the keys may have other entries. After a
 * failure nothing has changed. */
int sb_move_finish(struct sb_replacement *move, struct sb_host *host);
