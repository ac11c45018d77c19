/* Parsed types, kept so that a million keys of one type parse it once. */
#pragma once

#include "codec/type.h"

/* NULL, with the message set, for a bad description. Valid until the next call. */
const struct sb_type *type_find(const char *description);

/* The type to show an item by: "bytes" if its own does not fit it, as in a damaged bus. */
const struct sb_type *type_of_item(const struct snapbus_item *item);

static inline const char *field_name(const struct sb_type *type, const struct sb_node *field)
{
    return sb_type_text(type) + field->name;
}
