/* A moment of a recording, as --from and --to name it. */
#pragma once

#include "support/command.h"

struct moment {
    enum { NO_MOMENT, AFTER_START, BEFORE_END, AT_DATE } kind;
    int64_t ns;
};

/* Refuses the usage if the flag names no moment. */
struct moment flag_moment(const struct command *command, const char *name);
