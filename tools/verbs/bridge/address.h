/* The server's URL. libnats takes any scheme that it does not know for plain text, so it gets only
 * URLs that have passed here. */
#pragma once

#include "support/command.h"

/* Refuses the usage unless --server is one URL that the bridge can honour, and returns that. */
const char *address_check(const struct command *command);

bool address_asks_for_tls(const char *url);
