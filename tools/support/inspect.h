/* Looking at a region's own structure, for `dump --layout` and `doctor`. */
#pragma once

#include "reader/reader.h"

void inspect_layout(const snapbus_reader *reader);

/* Returns the number of keys, or -EBADMSG naming the first fault. A live writer does not disturb
 * it: a slot that changes under the check is passed over. */
int inspect_integrity(const snapbus_reader *reader);
