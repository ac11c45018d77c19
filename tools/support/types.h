/* Parsed types, kept so that a million keys of one type parse it once. */
#pragma once

#include "base/buffer.h"

/* NULL, with the message set, for a bad description. Valid until the next call. */
const snapbus_type *type_find(const char *description);

/* The type to show an item by: "bytes" if its own does not fit it, as in a damaged bus. */
const snapbus_type *type_of_item(const struct snapbus_item *item);
