/* Giving a bus other measures, by moving its keys and its log to a new region. */
#pragma once

#include "owner/host.h"

/* Fails if the keys cannot fit. It is quick, and may pass what sb_host_move() then refuses. */
int sb_host_check_move(const struct sb_host *host, struct sb_measures measures);

/* No commit may come during or after it: close the host, and take the new region over. Gives the
 * new bus's id. After a failure nothing has changed. */
int sb_host_move(struct sb_host *host, struct sb_measures measures, uint64_t *bus_id);
