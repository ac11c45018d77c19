#include "fuzz.h"

#include <sys/mman.h>

#include "support/inspect.h"
#include "values/parse.h"
#include "values/print.h"
#include "writer/writer.h"

static void remove_scratch(void)
{
    remove_tree(scratch_file(""));
}

static void report(const char *message)
{
    dprintf(STDOUT_FILENO, "%s\n", message);
    abort();
}

__attribute__((constructor)) static void set_up(void)
{
    failure_hook = report;
    make_scratch("/dev/shm");
    atexit(remove_scratch);
}

snapbus_writer *fresh_bus(void)
{
    snapbus_writer *writer;
    OK(sb_writer_open_unserved(NULL, OPTIONS(writer, .size = 256 << 10, .max_slots = 16), &writer));
    return writer;
}

static char *as_json(const snapbus_type *type, const void *value, size_t size, bool *exact)
{
    char *json;
    FILE *out = open_memstream(&json, &(size_t){0});
    *exact = print_json(out, type, value, size);
    OK(fclose(out));
    return json;
}

void check_printing(const struct snapbus_item *item)
{
    const snapbus_type *type = type_of_item(item);
    if (!type)
        return;
    struct json parsed = {0};
    struct sb_buffer value = {0};
    bool exact;
    char *json = as_json(type, item->value, item->info.size, &exact);
    for (const char *at = json; *at; at++) {
        CHECK((unsigned char)*at >= ' ');
        CHECK(*at != 0x7f);
    }
    OK(json_parse_text(&parsed, json, strlen(json)));
    if (exact) {
        OK(value_from_json(type, &parsed, &value));
        char *again = as_json(type, value.size ? (void *)value.data : "", value.size, &exact);
        TEXT_EQ(again, json);
        free(again);
    }
    sb_buffer_free(&value);
    json_deinit(&parsed);
    free(json);
}

void check_bus(void)
{
    snapbus_reader *reader = READER();
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    OK(snapbus_snapshot_refresh(snapshot));
    EQ(OK(inspect_integrity(reader)), snapbus_snapshot_count(snapshot));
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++)
        check_printing(snapbus_snapshot_item(snapshot, i));
    release(reader);
}

void finish_bus(snapbus_writer *writer)
{
    if (writer->host->unpublished)
        OK(sb_host_listen(writer->host));
    check_bus();
    snapbus_writer_close(writer);
    OK(snapbus_remove(NULL));
}

int memory_file(const void *data, size_t size)
{
    int fd = OK(memfd_create("fuzz", MFD_CLOEXEC));
    EQ(pwrite(fd, data, size, 0), size);
    return fd;
}
