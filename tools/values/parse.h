/* From JSON to the bytes of a value. Each call replaces the content of `value`. */
#pragma once

#include "support/types.h"
#include "values/input.h"

/* A failure names the field. */
int value_from_json(const snapbus_type *type, const struct json *json, struct sb_buffer *value);

/* As typed on a command line: text and bytes as they are, and JSON for the rest. */
int value_from_text(const snapbus_type *type, const char *text, size_t size,
                    struct sb_buffer *value);

/* The item's value, with such a text for the part at a path, such as "pose.q[2]". */
int value_with_field(const struct snapbus_item *item, const char *path, const char *text,
                     size_t size, struct sb_buffer *value);

int value_from_base64(const json_t *string, struct sb_buffer *value);
