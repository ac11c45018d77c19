/* From the bytes of a value to text. No control character comes out raw. */
#pragma once

#include <stdio.h>

#include "support/types.h"

/* Returns false if the text is not UTF-8, and so had bytes replaced. */
bool print_string(FILE *out, const char *text, size_t size);
void print_base64(FILE *out, const void *data, size_t size);

/* For a value that has been checked. They return false if loading that JSON would not give the same
 * value. */
bool print_json(FILE *out, const snapbus_type *type, const void *value, size_t size);
bool print_part_json(FILE *out, const struct snapbus_part *part);

/* For people: text without quotes, bytes in hexadecimal. They may stop after `enough` columns. An
 * item that is not valid gives the reason. */
void print_plain(FILE *out, const struct snapbus_item *item, size_t enough);
void print_part(FILE *out, const struct snapbus_part *part, size_t enough);
void print_hex(FILE *out, const void *data, size_t size);
