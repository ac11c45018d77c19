#include <unistd.h>

#include "base/names.h"
#include "support/bus.h"
#include "values/parse.h"
#include "verbs/verbs.h"

enum { READ_SIZE = 1 << 20, FIELD_TRIES = 1000 };

static int read_input(struct sb_buffer *text, size_t limit)
{
    for (size_t size = READ_SIZE; size == READ_SIZE && text->size <= limit;) {
        size = fread(must(sb_buffer_extend(text, READ_SIZE)), 1, READ_SIZE, stdin);
        text->size -= READ_SIZE - size;
    }
    if (text->size > limit)
        return sb_fail(EMSGSIZE, "the value is over the limit of %s",
                       sb_format_size((double)limit).text);
    if (ferror(stdin))
        return sb_fail_errno("cannot read the value");
    return 0;
}

static int make_value(const struct command *command, const snapbus_type *type,
                      struct sb_buffer *value)
{
    const char *operand = command->operands[1];
    enum snapbus_kind kind = snapbus_type_layout(type)->kind;
    bool raw = flag_text(command, "raw") || kind == SNAPBUS_KIND_BYTES;
    size_t limit = raw || kind == SNAPBUS_KIND_TEXT ? SNAPBUS_VALUE_MAX : INPUT_LIMIT_DEFAULT;
    struct sb_buffer text = {0};
    int r = strcmp(operand, "-") == 0
                ? read_input(raw ? value : &text, limit)
                : sb_buffer_append(raw ? value : &text, operand, strlen(operand));
    if (r == 0 && !raw)
        r = value_from_text(type, (const char *)text.data, text.size, value);
    else if (r == 0)
        r = snapbus_type_check(type, value->data, value->size);
    sb_buffer_free(&text);
    if (r < 0)
        return sb_fail(-r, "key '%s' (%.40s): %s", command->operands[0], snapbus_type_text(type),
                       snapbus_error());
    return 0;
}

struct put {
    const struct command *command;
    snapbus_writer *writer;
    struct snapbus_slot_options options;
    struct sb_buffer value;
};

/* `version` is the one that the key must have, or NULL for any. */
static int commit(const struct put *put, const char *type, const uint64_t *version)
{
    const char *key = put->command->operands[0];
    snapbus_slot *slot;
    int r = snapbus_declare(put->writer, key, type, &put->options, &slot);
    if (r < 0)
        return r;
    if (version)
        snapbus_expect(put->writer, key, *version);
    r = snapbus_publish(slot, put->value.data, put->value.size);
    snapbus_slot_close(slot);
    if (r < 0)
        return r;
    return snapbus_flush(put->writer, 0, NULL);
}

static int put_whole(struct put *put, const uint64_t *version)
{
    const struct command *command = put->command;
    const char *description = flag_text(command, "type");
    snapbus_reader *reader = NULL;
    int r = description ? 0 : bus_open(command, 0, &reader);
    if (r < 0)
        return r;
    if (!description)
        description = bus_type_of(reader, command->operands[0]);
    const snapbus_type *type = type_find(description ? description : "text");
    snapbus_reader_close(reader);
    r = type ? make_value(command, type, &put->value) : -EBADMSG;
    if (r < 0)
        return r;
    r = commit(put, snapbus_type_text(type), version);
    if (r == -EPROTOTYPE && !flag_text(command, "type"))
        return sb_fail(EPROTOTYPE, "%s; give the type with --type", snapbus_error());
    return r;
}

static int commit_field(struct put *put, const struct snapbus_item *item,
                        const struct sb_buffer *text, const uint64_t *version)
{
    int r = value_with_field(item, flag_text(put->command, "field"), (const char *)text->data,
                             text->size, &put->value);
    if (r < 0)
        return r;
    return commit(put, item->type, version ? version : &item->info.version);
}

static int try_field(struct put *put, const struct sb_buffer *text, const uint64_t *version)
{
    struct view view;
    const struct snapbus_item *item = NULL;
    int r = view_open_key(&view, put->command, &item);
    if (r == 0)
        r = commit_field(put, item, text, version);
    view_close(&view);
    return r;
}

/* If another writer comes between the read and the commit, it starts again from that value. */
static int put_field(struct put *put, const uint64_t *version)
{
    const char *operand = put->command->operands[1];
    struct sb_buffer text = {0};
    int r = strcmp(operand, "-") == 0 ? read_input(&text, INPUT_LIMIT_DEFAULT)
                                      : sb_buffer_append(&text, operand, strlen(operand));
    for (int left = r < 0 ? 0 : FIELD_TRIES; left; left--) {
        r = try_field(put, &text, version);
        if (r != -ECANCELED || version)
            break;
    }
    sb_buffer_free(&text);
    return r;
}

static int put_into_bus(struct put *put, const uint64_t *expected)
{
    int r = bus_connect(put->command, &put->writer);
    if (r < 0)
        return r;
    r = flag_text(put->command, "field") ? put_field(put, expected) : put_whole(put, expected);
    if (r < 0)
        return r;
    return bus_sync(put->command, put->writer);
}

static int run(const struct command *command)
{
    const char *description = flag_text(command, "type");
    uint64_t depth = flag_count(command, "depth", 0);
    struct snapbus_slot_options options = {sizeof options,
                                           (uint32_t)SB_MIN(depth, UINT32_MAX),
                                           0,
                                           flag_duration(command, "max-age", 0),
                                           flag_duration(command, "ttl", 0),
                                           description ? 0 : SNAPBUS_KEEP_TYPE};
    uint64_t version = flag_count(command, "if-version", 0);
    command_exclude(command, "field", "type");
    command_exclude(command, "field", "raw");
    if (flag_text(command, "max-age") && !options.max_age_ns)
        command_refuse(command, "--max-age is above 0, or forever to remove it");
    if (flag_text(command, "ttl") && !options.ttl_ns)
        command_refuse(command, "--ttl is above 0, or forever to remove it");
    command_check(command, sb_key_check(command->operands[0]));
    command_check(command, description && !type_find(description) ? -EINVAL : 0);

    struct put put = {command, NULL, options};
    const uint64_t *expected = flag_text(command, "if-version") ? &version : NULL;
    int r = put_into_bus(&put, expected);
    sb_buffer_free(&put.value);
    snapbus_writer_close(put.writer);
    return r;
}

const struct verb put_verb = {
    .name = "put",
    .operands = "KEY VALUE|-",
    .summary = "Set a key",
    .details = "Text and bytes are taken as they are, and other types as JSON. - reads standard "
               "input.\nTypes: bytes, text, json, bool, u8 to u64, i8 to i64, f32, f64, char[N],\n"
               "arrays such as f32[3][3], records such as {t:u64,name:text}, arrays that vary\n"
               "such as f32[], and enums such as u8(idle,driving).",
    .examples = "  snapbus put robot/mode idle\n"
                "  snapbus put robot/offset -5 --type i32\n"
                "  snapbus put robot/pose '{\"x\":1,\"y\":2}' --type '{x:f64,y:f64}' --max-age 1s\n"
                "  snapbus put robot/pose --field y 3\n"
                "  snapbus put map - --type bytes <map.png",
    .least = 2,
    .most = 2,
    .run = run,
    .flags = {{"type", "TYPE", "default: the key's own, or text for a new key"},
              {"field", "PATH", "change only this part, such as gains[2].p, and keep the rest"},
              {"if-version", "N", "only if the key has this version; 0 for no such key"},
              SYNC_FLAG,
              {"raw", NULL, "the value is in the type's own layout, as from get --raw"},
              {"depth", "N", "versions to keep; default: 4"},
              {"max-age", "TIME", "how long a value is fresh; forever removes the limit"},
              {"ttl", "TIME", "delete the key this long after each put; or forever"}},
};
