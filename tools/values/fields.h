/* The parts of a value that make one column or one series each, with names such as "pose.q[2]". */
#pragma once

#include "support/types.h"

/* A longer array counts as one field, and so does one whose length varies. */
#define FIELD_ARRAY_MOST 256

struct field {
    const char *name; /* empty for a whole value */
    const struct snapbus_layout *layout;
    size_t offset;
};

/* Stops at the first result that is not 0, and returns it. */
int fields_visit(const snapbus_type *type, int (*visit)(void *context, const struct field *field),
                 void *context);

/* The part of a value that a field's layout and offset stand for. */
int field_open(const struct snapbus_part *whole, const struct snapbus_layout *layout, size_t offset,
               struct snapbus_part *part);
