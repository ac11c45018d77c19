#include "support/bus.h"
#include "verbs/verbs.h"

static int run(const struct command *command)
{
    if (command->count)
        command_refuse(command, "rm removes the whole bus that --bus names; del deletes keys");
    int r = snapbus_remove(bus_name(command));
    if (r == -EBUSY)
        return sb_fail(EBUSY, "%s; stop it first", snapbus_error());
    return r;
}

const struct verb rm_verb = {
    .name = "rm",
    .operands = "",
    .summary = "Remove a bus and its values",
    .details = "Its writer must have ended. Readers are told. A state file stays.",
    .examples = "  snapbus --bus robot rm",
    .most = ANY_NUMBER,
    .run = run,
};
