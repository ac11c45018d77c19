#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/table.h"
#include "support/bus.h"
#include "support/terminal.h"
#include "values/lines.h"
#include "values/parse.h"
#include "values/print.h"
#include "verbs/verbs.h"

enum { COMMITS_A_FLUSH = 8192 };

/* A key that was written since the last flush, and whose type the bus may not show yet. */
struct written {
    struct sb_named named;
    snapbus_slot *slot; /* NULL after a delete */
    char *type;         /* with which the slot was declared */
    struct snapbus_slot_options options;
    bool keeps_type; /* the slot has SNAPBUS_KEEP_TYPE */
    uint64_t put_in; /* the number of the last frame that gave it a value; 0 after a delete */
    char key[];
};

struct load {
    snapbus_writer *writer;
    snapbus_reader *reader;
    struct line_reader lines;
    struct sb_table written;
    struct sb_buffer value;
    uint64_t commits;
    uint64_t keys_in_frame; /* those that the open frame gives a value */
    uint64_t max_slots;
    size_t unflushed;
    uint64_t line_of[COMMITS_A_FLUSH];
};

static void free_written(void *named)
{
    snapbus_slot_close(((struct written *)named)->slot);
    free(((struct written *)named)->type);
    free(named);
}

static struct written *remember(struct load *load, const char *key)
{
    size_t size = strlen(key);
    struct written *made = must(calloc(1, sizeof *made + size + 1));
    memcpy(made->key, key, size + 1);
    return must(sb_table_insert(&load->written, &made->named, made->key, size) < 0 ? NULL : made);
}

/* "raw" is for bytes that "value" only comes close to. Someone may have edited just one of them. */
static int take_raw(struct load *load, const snapbus_type *type, const struct json *fields)
{
    int r = value_from_base64(fields[RAW].tree, &load->value);
    if (r == 0 && snapbus_type_check(type, load->value.data, load->value.size) < 0)
        return sb_fail(EINVAL, "\"raw\": %s", snapbus_error());
    if (r < 0 || !fields[VALUE].tree)
        return r;
    print_json(scratch(), type, load->value.data, load->value.size);
    json_t *shown = json_loads(scratch_text(), JSON_FLAGS, NULL);
    if (!json_equal(shown, fields[VALUE].tree))
        r = sb_fail(EINVAL, "\"raw\" and \"value\" differ: remove one of them");
    json_decref(shown);
    return r;
}

static int take_options(const struct json *fields, struct snapbus_slot_options *options)
{
    uint64_t depth = 0;
    uint64_t max_age_ns = 0;
    uint64_t ttl_ns = 0;
    if (fields[DEPTH].tree &&
        sb_parse_count((const char *)fields[DEPTH].text.data, SNAPBUS_DEPTH_MAX, &depth) < 0)
        return sb_fail(EINVAL, "\"depth\": %s", snapbus_error());
    if (fields[MAX_AGE].tree &&
        sb_parse_count((const char *)fields[MAX_AGE].text.data, INT64_MAX, &max_age_ns) < 0)
        return sb_fail(EINVAL, "\"max_age_ns\": %s", snapbus_error());
    if (fields[TTL].tree &&
        sb_parse_count((const char *)fields[TTL].text.data, SNAPBUS_TTL_MAX_NS, &ttl_ns) < 0)
        return sb_fail(EINVAL, "\"ttl_ns\": %s", snapbus_error());
    *options = (struct snapbus_slot_options){sizeof *options, (uint32_t)depth, 0,
                                             (int64_t)max_age_ns, (int64_t)ttl_ns};
    return 0;
}

/* What earlier lines gave the key still holds, also if it has expired since. Returns whether this
 * line has any options. */
static bool merge_options(struct snapbus_slot_options *kept, struct snapbus_slot_options *given)
{
    bool has_any = given->depth || given->max_age_ns || given->ttl_ns;
    if (!given->depth)
        given->depth = kept->depth;
    if (!given->max_age_ns)
        given->max_age_ns = kept->max_age_ns;
    if (!given->ttl_ns)
        given->ttl_ns = kept->ttl_ns;
    *kept = *given;
    return has_any;
}

static int put(struct load *load, struct written *written, const char *description,
               const struct json *fields)
{
    struct snapbus_slot_options options = {0};
    const snapbus_type *type = type_find(description ? description : "json");
    int r = type ? take_options(fields, &options) : -EINVAL;
    if (r == 0)
        r = fields[RAW].tree ? take_raw(load, type, fields)
                             : value_from_json(type, &fields[VALUE], &load->value);
    if (r < 0)
        return r;
    options.flags = fields[TYPE].tree ? 0 : SNAPBUS_KEEP_TYPE;
    bool must_retype = written->keeps_type && !options.flags;
    bool has_new_options = merge_options(&written->options, &options);
    if (!written->slot || must_retype || has_new_options ||
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): declared below with a type. */
        strcmp(written->type, snapbus_type_text(type)) != 0) {
        snapbus_slot_close(written->slot);
        free(written->type);
        written->keeps_type = options.flags;
        written->type = must(strdup(snapbus_type_text(type)));
        r = snapbus_declare(load->writer, written->key, snapbus_type_text(type), &options,
                            &written->slot);
    }
    if (r < 0)
        return r;
    return snapbus_stage(written->slot, load->value.data, load->value.size);
}

/* The library refuses a frame with too many bytes. This does so for one with too many keys. */
static int count_key(struct load *load, struct written *written, bool is_deleted)
{
    uint64_t frame = load->commits + 1;
    load->keys_in_frame -= written->put_in == frame;
    load->keys_in_frame += !is_deleted;
    written->put_in = is_deleted ? 0 : frame;
    if (load->keys_in_frame <= load->max_slots)
        return 0;
    struct snapbus_status status = {sizeof status};
    if (snapbus_reader_status(load->reader, &status) < 0)
        return 0;
    load->max_slots = status.max_slots;
    if (load->keys_in_frame <= load->max_slots)
        return 0;
    return sb_fail(ENOSPC, "the frame has more keys than the bus's limit of %" PRIu64 " slots",
                   load->max_slots);
}

static int take_slot(void *context, const struct json fields[SLOT_FIELDS])
{
    struct load *load = context;
    const char *key = json_string_value(fields[KEY].tree);
    const char *type = json_string_value(fields[TYPE].tree);
    struct written *written = (struct written *)sb_table_find(&load->written, key, strlen(key));
    if (!type && !written)
        type = bus_type_of(load->reader, key);
    else if (!type && written->slot)
        type = written->type;
    if (!written)
        written = remember(load, key);
    bool is_deleted = json_is_true(fields[DELETED].tree);
    int r = count_key(load, written, is_deleted);
    if (r < 0)
        return r;
    if (!is_deleted)
        return put(load, written, type, fields);
    snapbus_slot_close(written->slot);
    written->slot = NULL;
    written->options = (struct snapbus_slot_options){0};
    return snapbus_delete(load->writer, key);
}

/* Waits for the daemon, and names the line that it refused. */
static int flush(struct load *load)
{
    uint64_t lost;
    int r = snapbus_flush(load->writer, 0, &lost);
    if (r < 0 && lost && lost <= load->unflushed)
        sb_error_format(0, "line %" PRIu64 ": %s", load->line_of[load->unflushed - lost],
                        snapbus_error());
    load->unflushed = 0;
    sb_table_clear(&load->written, free_written);
    return r;
}

/* A line that the daemon refused comes before the one at hand, so its failure goes first. */
static int finish(struct load *load, int result)
{
    char cause[SB_MESSAGE_MAX];
    snprintf(cause, sizeof cause, "%s", snapbus_error());
    snapbus_abort(load->writer);
    int r = load->unflushed ? flush(load) : 0;
    if (r < 0 || result == 0)
        return r;
    return sb_fail(-result, "%s", cause);
}

static int load_lines(struct load *load)
{
    struct input *input = &load->lines.input;
    struct progress progress;
    int r;
    progress_begin(&progress, input->fd);
    for (;;) {
        load->keys_in_frame = 0;
        r = line_read(&load->lines);
        if (r <= 0)
            break;
        r = snapbus_commit(load->writer);
        if (r < 0) {
            sb_error_format(0, "line %" PRIu64 ": %s", load->lines.line, snapbus_error());
            break;
        }
        load->line_of[load->unflushed++] = load->lines.line;
        if (load->unflushed == COMMITS_A_FLUSH || !input_is_ready(input)) {
            r = flush(load);
            if (r < 0)
                break;
        }
        progress_show(&progress, input->total, ++load->commits);
    }
    progress_end(&progress);
    return finish(load, r);
}

static int load_into_bus(const struct command *command, struct load *load, const char *path)
{
    int r = bus_connect(command, &load->writer);
    if (r < 0)
        return r;
    r = bus_open(command, 0, &load->reader);
    if (r < 0)
        return r;
    r = load_lines(load);
    if (r < 0 && path)
        sb_error_format(0, "%s: %s", path, snapbus_error());
    if (r < 0)
        return r;
    return bus_sync(command, load->writer);
}

static int run(const struct command *command)
{
    static struct load load;
    const char *path =
        command->count && strcmp(command->operands[0], "-") != 0 ? command->operands[0] : NULL;
    uint64_t limit = flag_size(command, "max-value", INPUT_LIMIT_DEFAULT);
    if (limit < 1024 || limit > INPUT_LIMIT_MOST)
        command_refuse(command, "--max-value is from 1K to 1.5G");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (fd < 0)
        return sb_fail_errno("cannot open %s", path);
    load.lines = (struct line_reader){.input = {.fd = fd, .limit = (size_t)limit, .line = 1},
                                      .take = take_slot,
                                      .context = &load};
    int r = load_into_bus(command, &load, path);
    sb_table_clear(&load.written, free_written);
    sb_buffer_free(&load.value);
    line_reader_deinit(&load.lines);
    snapbus_reader_close(load.reader);
    snapbus_writer_close(load.writer);
    close(fd);
    return r;
}

const struct verb load_verb = {
    .name = "load",
    .operands = "[FILE]",
    .summary = "Commit lines of JSON, from a file or standard input",
    .details =
        "Each line is one commit: a slot or a frame, as get, dump, watch, log and history print "
        "them.\n"
        "  {\"key\":\"a\",\"type\":\"f32[2]\",\"value\":[1,2]}\n"
        "  {\"slots\":[{\"key\":\"a\",\"deleted\":true},{\"key\":\"b\",\"value\":{\"any\":1}}]}\n"
        "Without a type a key keeps its own, and a new key is json. A bad line ends the "
        "load:\nthe lines before it stay, and nothing of it does.",
    .examples = "  snapbus load flight.jsonl\n"
                "  snapbus dump --json | snapbus --bus copy load",
    .most = 1,
    .run = run,
    .flags = {{"max-value", "SIZE", "the most JSON in one value; default: 128M"}, SYNC_FLAG},
};
