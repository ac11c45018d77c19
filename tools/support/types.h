/* Parsed types, kept so that a million keys of one type parse it once. */
#pragma once

#include "base/buffer.h"

/* NULL, with the message set, for a bad description. Valid until the next call. */
const snapbus_type *type_find(const char *description);

/* NULL, with the message set, if the item's bytes are no value of its type. */
const snapbus_type *type_of_item(const struct snapbus_item *item);

/* The item's value as a part, valid as long as a type is. -EBADMSG: the message names the key. */
int item_open(const struct snapbus_item *item, struct snapbus_part *whole);
