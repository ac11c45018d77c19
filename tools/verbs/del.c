#include <string.h>

#include "support/bus.h"
#include "verbs/verbs.h"

static int run(const struct command *command)
{
    snapbus_writer *writer;
    snapbus_reader *reader = NULL;
    enum status status = DONE;
    command_check_patterns(command, 0);
    int r = bus_connect(command, &writer);
    if (r == 0)
        r = bus_open(command, 0, &reader);
    for (size_t i = 0; r == 0 && i < command->count; i++) {
        const char *pattern = command->operands[i];
        if (pattern[strlen(pattern) - 1] == '*' || bus_type_of(reader, pattern)) {
            r = snapbus_delete(writer, pattern);
        } else {
            sb_log("bus '%s' has no key '%s'", bus_name(command), pattern);
            status = NO_SUCH_KEY;
        }
    }
    if (r == 0)
        r = snapbus_commit(writer);
    if (r == 0)
        r = snapbus_flush(writer, 0, NULL);
    if (r == 0)
        r = bus_sync(command, writer);
    snapbus_reader_close(reader);
    snapbus_writer_close(writer);
    if (r < 0)
        return r;
    return (int)status;
}

const struct verb del_verb = {
    .name = "del",
    .operands = "PATTERN...",
    .summary = "Delete keys, in one commit",
    .details = "A key that does not exist gives exit status 3. The others are still deleted.",
    .examples = "  snapbus del robot/mode robot/pose\n"
                "  snapbus del 'robot/*'",
    .least = 1,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {SYNC_FLAG},
};
