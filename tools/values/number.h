/* Numbers between text and the bytes of a value, with nothing lost on the way. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

static inline bool is_number(const struct snapbus_layout *node)
{
    return node->kind >= SNAPBUS_KIND_UNSIGNED && node->kind <= SNAPBUS_KIND_FLOAT;
}

/* Bytes, text and JSON have none. */
static inline bool has_structure(const struct snapbus_layout *node)
{
    return node->size || node->child;
}

/* `text` is the number and nothing else, or NaN, Infinity or an enum's name. A float is rounded to
 * the nearest; an integer is exact or refused. */
int number_parse(const struct snapbus_layout *node, const char *text, size_t size, void *value);

/* A float gets its shortest exact form, and an enum its name. With `quote`, what JSON cannot hold
 * becomes a string. */
void number_print(FILE *out, const struct snapbus_layout *node, const void *value, bool quote);

double number_value(const struct snapbus_layout *node, const void *value);
