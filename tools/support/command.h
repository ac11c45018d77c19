/* A verb of the command line: its description, and the arguments that it was given. */
#pragma once

#include <stdio.h>

#include "base/clock.h"
#include "cli/escape.h"
#include "cli/log.h"
#include "cli/units.h"

enum status { DONE, FAILED, WRONG_USAGE, NO_SUCH_KEY, TIMED_OUT, VERSION_CONFLICT };

#define FLAGS_MAX 16
#define BUSES_MAX 32
#define EXCLUSIONS_MAX 256
#define ANY_NUMBER INT32_MAX

struct flag {
    const char *name;
    const char *argument; /* NULL if it takes none */
    const char *help;
};

struct command {
    const struct verb *verb;
    const char *bus; /* NULL for the default */
    const char *buses[BUSES_MAX];
    size_t bus_count;
    const char *const *operands;
    size_t count;
    const char *values[FLAGS_MAX];
    const char *const *exclusions; /* the values of --exclude, which may come several times */
    size_t exclusion_count;
};

struct verb {
    const char *name;
    const char *operands;
    const char *summary;
    const char *details;
    const char *examples;
    size_t least;
    size_t most;
    bool takes_many_buses;
    /* Returns an exit status, or a failure whose message is yet to be printed. */
    int (*run)(const struct command *command);
    struct flag flags[FLAGS_MAX];
};

/* `argv` starts at the verb. Returns false if it has printed the help. This and the calls below end
 * the program on wrong usage. */
bool command_parse(struct command *command, int argc, char **argv);
_Noreturn SB_PRINTF(2, 3) void command_refuse(const struct command *command, const char *format,
                                              ...);

void command_add_bus(struct command *command, const char *bus);

/* Refuses the usage with snapbus_error() if `result` is a failure. */
void command_check(const struct command *command, int result);
void command_check_patterns(const struct command *command, size_t first);

/* Refuses a pattern or "-" in place of the name of a file to write. */
void command_check_output(const struct command *command, const char *path);
void command_exclude(const struct command *command, const char *one, const char *other);

/* NULL if the flag was not given, and "" if it takes no value. */
const char *flag_text(const struct command *command, const char *name);
uint64_t flag_count(const struct command *command, const char *name, uint64_t otherwise);
uint64_t flag_size(const struct command *command, const char *name, uint64_t otherwise);
int64_t flag_duration(const struct command *command, const char *name, int64_t otherwise_ns);

/* Ends the program if memory has run out. */
void *must(void *allocated);
