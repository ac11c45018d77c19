#include <string.h>

#include "support/bus.h"
#include "verbs/verbs.h"

/* Returns the exit status. */
static int stage_deletions(const struct command *command, snapbus_writer *writer,
                           snapbus_reader *reader)
{
    enum status status = DONE;
    for (size_t i = 0; i < command->count; i++) {
        const char *pattern = command->operands[i];
        if (pattern[strlen(pattern) - 1] != '*' && !bus_type_of(reader, pattern)) {
            sb_log("bus '%s' has no key '%s'", bus_name(command), pattern);
            status = NO_SUCH_KEY;
            continue;
        }
        int r = snapbus_delete(writer, pattern);
        if (r < 0)
            return r;
    }
    return (int)status;
}

static int delete_keys(const struct command *command, snapbus_writer *writer)
{
    snapbus_reader *reader;
    int r = bus_open(command, 0, &reader);
    if (r < 0)
        return r;
    int status = stage_deletions(command, writer, reader);
    snapbus_reader_close(reader);
    if (status < 0)
        return status;
    r = snapbus_commit(writer);
    if (r < 0)
        return r;
    r = snapbus_flush(writer, 0, NULL);
    if (r < 0)
        return r;
    r = bus_sync(command, writer);
    return r < 0 ? r : status;
}

static int run(const struct command *command)
{
    snapbus_writer *writer;
    command_check_patterns(command, 0);
    int r = bus_connect(command, &writer);
    if (r == 0)
        r = delete_keys(command, writer);
    snapbus_writer_close(writer);
    return r;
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
