#include <string.h>

#include "base/paths.h"
#include "support/bus.h"
#include "support/terminal.h"
#include "values/print.h"
#include "verbs/verbs.h"

struct list {
    bool json;
    int width;
};

static void measure(const char *name, void *context)
{
    struct list *list = context;
    list->width = SB_MAX(list->width, text_width(escaped(name)));
}

static void print_as_json(const char *name, uid_t owner, int result,
                          const struct snapbus_status *status)
{
    fputs("{\"bus\":", stdout);
    print_string(stdout, name, strlen(name));
    printf(",\"owner\":%u", owner);
    if (result < 0) {
        fputs(",\"error\":", stdout);
        print_string(stdout, snapbus_error(), strlen(snapbus_error()));
    } else {
        printf(",\"alive\":%s,\"writer_pid\":%" PRIu64 ",\"slots\":%" PRIu64 ",\"used\":%" PRIu64
               ",\"size\":%" PRIu64 ",\"generation\":%" PRIu64,
               status->flags & SNAPBUS_ALIVE ? "true" : "false", status->writer_pid, status->slots,
               status->used, status->size, status->generation);
        printf(",\"trusted\":%s", bus_is_of_stranger(name) ? "false" : "true");
    }
    puts("}");
}

static void print_bus(const char *name, void *context)
{
    const struct list *list = context;
    struct snapbus_status status = {.struct_size = sizeof status};
    snapbus_reader *reader;
    uid_t owner;
    int r = bus_open_whoever_owns(name, &owner, &reader);
    if (r == 0)
        r = snapbus_reader_status(reader, &status);
    snapbus_reader_close(reader);
    if (r == -ENOENT)
        return;
    if (list->json) {
        print_as_json(name, owner, r, &status);
        return;
    }
    print_cell(stdout, escaped(name), list->width);
    if (r < 0) {
        puts(escaped(snapbus_error()));
        return;
    }
    printf("%8" PRIu64 "  %9s  %9s  %12" PRIu64 "  %s", status.slots,
           sb_format_size((double)status.used).text, sb_format_size((double)status.size).text,
           status.generation, bus_writer_text(&status));
    if (bus_is_of_stranger(name))
        printf(", not trusted: it belongs to uid %u", owner);
    putchar('\n');
}

static int run(const struct command *command)
{
    struct list list = {.json = flag_text(command, "json")};
    int r = bus_each(measure, &list);
    if (r == 0 && !list.width)
        sb_log("there is no bus in %s: start one with 'snapbusd &'", sb_bus_directory());
    if (r < 0 || !list.width)
        return r;
    list.width = SB_MAX(list.width, 3);
    if (!list.json)
        printf("%-*s  %8s  %9s  %9s  %12s  WRITER\n", list.width, "BUS", "KEYS", "USED", "SIZE",
               "GENERATION");
    return bus_each(print_bus, &list);
}

const struct verb ls_verb = {
    .name = "ls",
    .operands = "",
    .summary = "List the buses of this machine",
    .examples = "  snapbus ls\n"
                "  snapbus ls --json | jq -r 'select(.alive).bus'",
    .run = run,
    .flags = {{"json", NULL, "an object of JSON a line"}},
};
