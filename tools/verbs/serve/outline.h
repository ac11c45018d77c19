/* A value as the page shows it: rows of fields, in the digits of `snapbus get`, and arrays to draw.
 */
#pragma once

#include "verbs/serve/reply.h"

struct outline_limits {
    size_t rows;
    size_t length; /* of one row's text, in bytes of the value */
};

/* Prints the members "parts" and "omitted", each after a comma. */
void outline_print(struct reply *reply, const struct snapbus_item *item,
                   struct outline_limits limits);
