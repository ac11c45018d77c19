/* Giving a bus another size or number of slots, by moving it to a new region.
 *
 * The new region is filled under another name, and then the two files exchange their names. So the
 * bus's name always leads to a whole bus, whenever the writer dies.
 */
#pragma once

#include "owner/host.h"

/* Fails if the keys cannot fit. It is quick, and may pass what sb_host_move() then refuses. */
int sb_host_check_move(const struct sb_host *host, uint64_t size, uint32_t max_slots);

/* No commit may come during or after it: close the host, and take the new region over. Gives the
 * new bus's id. After a failure nothing has changed. */
int sb_host_move(struct sb_host *host, uint64_t size, uint32_t max_slots, uint64_t *bus_id);
