#include "values/input.h"

#include <ctype.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/command.h"

enum { READ_SIZE = 64 << 10, TREE_FACTOR = 8, TREE_LEAST = 1 << 20 };

/* What Jansson may still allocate for the value at hand. "[[],[],..." takes 50 times its text. */
static uint64_t allowance = UINT64_MAX;

static void *allocate(size_t size)
{
    allowance -= SB_MIN(allowance, size);
    if (allowance)
        return malloc(size);
    return NULL;
}

static bool fill(struct input *input)
{
    struct sb_buffer *buffer = &input->buffer;
    if (input->ended)
        return false;
    sb_buffer_consume(buffer, input->at);
    input->at = 0;
    void *to = must(sb_buffer_extend(buffer, READ_SIZE));
    ssize_t size = TEMP_FAILURE_RETRY(read(input->fd, to, READ_SIZE));
    input->error = size < 0 ? errno : 0;
    input->ended = size <= 0;
    input->total += (uint64_t)SB_MAX(size, 0);
    buffer->size -= READ_SIZE - (size_t)SB_MAX(size, 0);
    return size > 0;
}

int input_peek(struct input *input)
{
    return input->at < input->buffer.size || fill(input) ? input->buffer.data[input->at] : EOF;
}

void input_skip(struct input *input)
{
    char byte = (char)input->buffer.data[input->at++];
    input->line += byte == '\r' || (byte == '\n' && input->last != '\r');
    input->last = byte;
}

int input_pass(struct input *input, const char *bytes)
{
    for (;;) {
        int next = input_peek(input);
        if (next <= 0 || !strchr(bytes, next))
            return next;
        input_skip(input);
    }
}

bool input_is_ready(struct input *input)
{
    for (; input->at < input->buffer.size; input_skip(input))
        if (!input->buffer.data[input->at] || !strchr(" \t\r\n", input->buffer.data[input->at]))
            return true;
    return input->ended || poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, 0) != 0;
}

int input_fail(struct input *input, const char *expected)
{
    int next = input_peek(input);
    errno = input->error;
    if (errno)
        return sb_fail_errno("cannot read");
    if (next == EOF)
        return sb_fail(EINVAL, "expected %s, but the input ends", expected);
    if (next == 0x89)
        return sb_fail(EINVAL, "this is not text; for a recording or a state file, use replay");
    if (next == 0 || next >= 0xfe)
        return sb_fail(EINVAL, "this is not UTF-8 text (UTF-16?): save it as UTF-8");
    const char *text = (const char *)input->buffer.data + input->at;
    int size = 0;
    while (size < 20 && input->at + (size_t)size < input->buffer.size && text[size] != '\n' &&
           text[size] != '\r')
        size++;
    return sb_fail(EINVAL, "expected %s, not '%.*s'", expected, size, text);
}

const char *json_string_end(const char *quote)
{
    do
        quote += 1 + (*quote == '\\');
    while (*quote != '"');
    return quote + 1;
}

static void keep_text(struct json *json, const char *text, size_t size)
{
    json->text.size = 0;
    char *start = must(sb_buffer_extend(&json->text, size + 1));
    char *to = start;
    for (const char *end = text + size, *next; text < end; text = next) {
        next = *text == '"' ? json_string_end(text) : text + 1;
        if ((unsigned char)*text > ' ')
            to = mempcpy(to, text, (size_t)(next - text));
    }
    *to = '\0';
    json->text.size = (size_t)(to - start);
}

/* Jansson knows no bare NaN or Infinity, so it gets a number of the same length in their place.
 * Numbers are taken from the text in any case. */
static void mask_words(struct masking *masking, char *text, size_t size)
{
    for (char *at = text; at < text + size; at++) {
        if (masking->in_string) {
            masking->in_string = masking->is_escaped || *at != '"';
            masking->is_escaped = !masking->is_escaped && *at == '\\';
        } else if (masking->in_word && isalpha((unsigned char)*at)) {
            *at = '0';
        } else {
            masking->in_string = *at == '"';
            masking->in_word = *at == 'N' || *at == 'I';
            if (masking->in_word)
                *at = '1';
        }
    }
}

/* Refuses what has passed as a number only because of that. */
static int check_words(struct json *json)
{
    json->has_bare_words = false;
    const char *at = (const char *)json->text.data;
    while ((at = strpbrk(at, "\"NI"))) {
        if (*at == '"') {
            at = json_string_end(at);
            continue;
        }
        int size = (int)strcspn(at, ",]}");
        const char *word = *at == 'N' ? "NaN" : "Infinity";
        if (size != (int)strlen(word) || strncmp(at, word, strlen(word)) != 0)
            return sb_fail(EINVAL, "bad JSON: invalid token '%.*s'", SB_MIN(size, 20), at);
        json->has_bare_words = true;
        at += size;
    }
    return 0;
}

static size_t hand_out(void *to, size_t size, void *context)
{
    struct input *input = context;
    if (input->handed > input->limit ||
        (input->at + input->handed == input->buffer.size && !fill(input)))
        return 0;
    /* Most values are short, and Jansson drops what it did not need. */
    size = SB_MIN(size, input->handed + 64);
    size = SB_MIN(size, input->buffer.size - input->at - input->handed);
    memcpy(to, input->buffer.data + input->at + input->handed, size);
    mask_words(&input->masking, to, size);
    input->handed += size;
    return size;
}

static int fail_syntax(const json_error_t *error)
{
    if (json_error_code(error) == json_error_stack_overflow)
        return sb_fail(EINVAL, "the JSON nests deeper than the limit of %d", JSON_PARSER_MAX_DEPTH);
    if (json_error_code(error) == json_error_invalid_utf8)
        return sb_fail(EINVAL, "this is not UTF-8 text: %s", error->text);
    bool bare = strstr(error->text, "'NaN'") || strstr(error->text, "'Infinity'");
    return sb_fail(EINVAL, "bad JSON: %s%s", error->text, bare ? ": put it in quotes" : "");
}

int input_value(struct input *input, struct json *json)
{
    json_error_t error;
    json_decref(json->tree);
    json_set_alloc_funcs(allocate, free);
    input->handed = 0;
    input->masking = (struct masking){0};
    allowance = (uint64_t)input->limit * TREE_FACTOR + TREE_LEAST;
    json->tree = json_load_callback(hand_out, input, JSON_FLAGS | JSON_DISABLE_EOF_CHECK, &error);
    size_t size = (size_t)SB_MAX(error.position, 0);
    bool too_large = !allowance || size > input->limit;
    allowance = UINT64_MAX;
    if (too_large)
        return sb_fail(E2BIG, "a value is too large for the limit of %s: raise it with --max-value",
                       sb_format_size((double)input->limit).text);
    if (!json->tree && (input->error || !size))
        return input_fail(input, "a value");
    if (json->tree)
        keep_text(json, (const char *)input->buffer.data + input->at, size);
    for (size_t i = 0; i < size; i++)
        input_skip(input);
    if (!json->tree)
        return fail_syntax(&error);
    return check_words(json);
}

int json_parse_text(struct json *json, const char *text, size_t size)
{
    json_error_t error;
    json_decref(json->tree);
    json->tree = json_loadb(text, size, JSON_FLAGS, &error);
    if (!json->tree)
        return fail_syntax(&error);
    keep_text(json, text, size);
    return 0;
}

void json_deinit(struct json *json)
{
    json_decref(json->tree);
    sb_buffer_free(&json->text);
    json->tree = NULL;
}
