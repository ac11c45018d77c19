#include "values/lines.h"

#include "base/names.h"

#define BLANKS " \t\r\n"

/* In the order of enum slot_field. The rest are what output adds, and mean nothing here. */
static const char *const names[] = {
    "key",     "type",  "value",      "raw",     "deleted", "depth",   "max_age_ns",
    "ttl_ns",  "slots", "generation", "gaps",    "whole",   "time_ns", "bus",
    "version", "size",  "stale",      "skipped", "retyped", "writer",  "error"};

enum { SLOTS = SLOT_FIELDS, GENERATION, GAPS, WHOLE, TIME, BUS };

#define FRAME_FIELDS                                                                               \
    (1U << SLOTS | 1U << GENERATION | 1U << GAPS | 1U << WHOLE | 1U << TIME | 1U << BUS)

static bool take_if(struct input *input, int byte)
{
    if (input_pass(input, BLANKS) != byte)
        return false;
    input_skip(input);
    return true;
}

static bool is_text(const json_t *tree)
{
    return json_is_string(tree) && strlen(json_string_value(tree)) == json_string_length(tree);
}

static int read_name(struct line_reader *reader)
{
    struct input *input = &reader->input;
    if (input_pass(input, BLANKS) != '"')
        return input_fail(input, "a field name in double quotes");
    int r = input_value(input, &reader->other);
    if (r < 0)
        return r;
    if (!take_if(input, ':'))
        return input_fail(input, "':'");
    const json_t *name = reader->other.tree;
    for (size_t i = 0; i < SB_COUNT(names); i++)
        if (strcmp(json_string_value(name), names[i]) == 0 && is_text(name))
            return (int)i;
    return sb_fail(EINVAL, "\"%.40s\" is no field: a slot has \"key\", \"type\" and \"value\"",
                   json_string_value(name));
}

static void clear_fields(struct line_reader *reader)
{
    for (size_t i = 0; i < SLOT_FIELDS; i++) {
        json_decref(reader->fields[i].tree);
        reader->fields[i].tree = NULL;
    }
}

static int finish_slot(struct line_reader *reader)
{
    const struct json *fields = reader->fields;
    if (!is_text(fields[KEY].tree))
        return sb_fail(EINVAL, "a slot needs a \"key\", which is a string without zero bytes");
    int r = sb_key_check(json_string_value(fields[KEY].tree));
    if (r < 0)
        return r;
    if (fields[TYPE].tree && !is_text(fields[TYPE].tree))
        return sb_fail(EINVAL, "\"type\" must be a string");
    if (fields[DELETED].tree && !json_is_boolean(fields[DELETED].tree))
        return sb_fail(EINVAL, "\"deleted\" must be true or false");
    if (json_is_true(fields[DELETED].tree) == (fields[VALUE].tree || fields[RAW].tree))
        return sb_fail(EINVAL, "a slot needs either a \"value\" or \"deleted\": true");
    r = reader->take(reader->context, fields);
    if (r == 0)
        clear_fields(reader);
    return r;
}

static int read_object(struct line_reader *reader, bool outermost);

static int read_slots(struct line_reader *reader)
{
    struct input *input = &reader->input;
    uint64_t line = reader->line;
    if (!take_if(input, '['))
        return input_fail(input, "an array of slots");
    if (take_if(input, ']'))
        return 0;
    do {
        int r = read_object(reader, false);
        if (r < 0)
            return r;
    } while (take_if(input, ','));
    reader->line = line;
    if (!take_if(input, ']'))
        return input_fail(input, "',' or ']'");
    return 0;
}

static int read_field(struct line_reader *reader, bool outermost, unsigned *seen)
{
    int field = read_name(reader);
    if (field < 0)
        return field;
    if (*seen >> field & 1)
        return sb_fail(EINVAL, "\"%s\" is there twice", names[field]);
    *seen |= 1U << field;
    if ((*seen >> SLOTS & 1) && (!outermost || (*seen & ~FRAME_FIELDS)))
        return sb_fail(EINVAL, "an object is either a slot, or a frame of \"slots\"");
    if (field == SLOTS)
        return read_slots(reader);
    return input_value(&reader->input,
                       field < SLOT_FIELDS ? &reader->fields[field] : &reader->other);
}

static int read_object(struct line_reader *reader, bool outermost)
{
    struct input *input = &reader->input;
    unsigned seen = 0;
    int first = input_pass(input, BLANKS);
    reader->line = input->line;
    if (first == '[' && outermost)
        return sb_fail(EINVAL, "expected one object a line, not an array: use jq -c '.[]'");
    if (!take_if(input, '{'))
        return input_fail(input, "an object such as {\"key\":\"a\",\"value\":1}");
    if (!take_if(input, '}')) {
        do {
            int r = read_field(reader, outermost, &seen);
            if (r < 0)
                return r;
        } while (take_if(input, ','));
        if (!take_if(input, '}'))
            return input_fail(input, "',' or '}'");
    }
    if (seen >> SLOTS & 1)
        return 0;
    return finish_slot(reader);
}

static int locate(const struct line_reader *reader, int error)
{
    char key[SNAPBUS_KEY_MAX + 16] = "";
    char later[48] = "";
    if (json_is_string(reader->fields[KEY].tree))
        snprintf(key, sizeof key, "key '%.255s': ", json_string_value(reader->fields[KEY].tree));
    if (reader->input.line > reader->line)
        snprintf(later, sizeof later, " (read up to line %" PRIu64 ")", reader->input.line);
    return sb_fail(-error, "line %" PRIu64 ": %s%s%s", reader->line, key, snapbus_error(), later);
}

int line_read(struct line_reader *reader)
{
    struct input *input = &reader->input;
    /* Files that were joined have byte-order marks between them too. */
    int next = input_pass(input, BLANKS "\xef\xbb\xbf");
    if (next == EOF && !input->error)
        return 0;
    int r = read_object(reader, true);
    if (r == 0) {
        next = input_pass(input, " \t");
        if (next != '\n' && next != '\r' && next != EOF)
            r = input_fail(input, "the end of the line");
    }
    if (r < 0)
        return locate(reader, r);
    return 1;
}

void line_reader_deinit(struct line_reader *reader)
{
    for (size_t i = 0; i < SLOT_FIELDS; i++)
        json_deinit(&reader->fields[i]);
    json_deinit(&reader->other);
    sb_buffer_free(&reader->input.buffer);
}
