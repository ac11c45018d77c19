/* The two directions of the bridge. Each runs until a signal, or a failure that will not pass. */
#pragma once

#include "verbs/bridge/link.h"

int bridge_export(const struct command *command, struct link *link);
int bridge_import(const struct command *command, struct link *link, const char *subject);
