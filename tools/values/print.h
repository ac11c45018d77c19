/* From the bytes of a value to text. No control character comes out raw. */
#pragma once

#include <stdio.h>

#include "support/types.h"

/* Returns false if the text is not UTF-8, and so had bytes replaced. */
bool print_string(FILE *out, const char *text, size_t size);
void print_base64(FILE *out, const void *data, size_t size);

/* Returns false if loading that JSON would not give the same value. */
bool print_json(FILE *out, const snapbus_type *type, const void *value, size_t size);

/* For people: text without quotes, bytes in hexadecimal. It may stop after `enough` columns. */
void print_plain(FILE *out, const struct snapbus_item *item, size_t enough);
void print_hex(FILE *out, const void *data, size_t size);

/* One part of a value of fixed size. */
void print_part(FILE *out, const struct snapbus_layout *node, const void *value);

/* A part that is an array. `length` counts if its own varies. */
void print_array(FILE *out, const struct snapbus_layout *node, const void *value, size_t length);
