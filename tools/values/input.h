/* A stream of JSON, taken a value at a time, so that a line of any length needs little memory.
 * Jansson parses each value; only the punctuation between them is the caller's. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* Numbers are kept as text, since Jansson would round some and refuse others. */
#define JSON_FLAGS                                                                                 \
    (JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES)

#define INPUT_LIMIT_DEFAULT (128 << 20)
#define INPUT_LIMIT_MOST (1536 << 20)

/* Where in the JSON the last byte was that Jansson has been given. */
struct masking {
    bool in_string;
    bool is_escaped;
    bool in_word;
};

struct input {
    int fd;
    size_t limit; /* of the text of one value */
    struct sb_buffer buffer;
    size_t at;
    size_t handed; /* how much from `at` on Jansson has been given */
    struct masking masking;
    uint64_t line;
    uint64_t total; /* bytes read */
    int error;      /* of a read */
    char last;
    bool ended;
};

/* A parsed value, and its text without blanks between the tokens. */
struct json {
    json_t *tree;
    struct sb_buffer text;
    bool has_bare_words; /* NaN or Infinity, which only input_value() takes */
};

/* The next byte, or EOF. */
int input_peek(struct input *input);
void input_skip(struct input *input);

/* Passes over these bytes, and returns the next. */
int input_pass(struct input *input, const char *bytes);

/* Passes over blank lines. Returns whether more is to be had without waiting. */
bool input_is_ready(struct input *input);

/* Replaces `json` with the next value. */
int input_value(struct input *input, struct json *json);

/* Fails with what was expected, and what came in its place. */
int input_fail(struct input *input, const char *expected);

/* Replaces `json` with the one value that `text` holds. */
int json_parse_text(struct json *json, const char *text, size_t size);
void json_deinit(struct json *json);

/* Where the string that starts at `quote` ends, in valid JSON. */
const char *json_string_end(const char *quote);
