/* Looking at a region's own structure, for `dump --layout` and `doctor`. */
#pragma once

#include "snapbus.h"

void inspect_layout(const snapbus_reader *reader);

/* Returns the number of keys, or -EBADMSG naming the first fault. A live writer does not disturb
 * it: a slot that changes under the check is passed over. */
int inspect_integrity(const snapbus_reader *reader);

/* Fills `ids` with the bus's id, those of the buses that it was restored from with the latest
 * first, and zeros. */
void inspect_bus_ids(const snapbus_reader *reader, uint64_t *ids, size_t count);
