/* The user, the credentials and TLS, from the command line into the options of libnats. */
#pragma once

#include <nats/nats.h>

#include "support/command.h"

bool login_asks_for_tls(const struct command *command, const char *server);

/* It reads the files as they are now. */
int login_set(natsOptions *options, const struct command *command, const char *server);

/* Why this thread's last call of libnats failed. Valid until the next call. */
const char *nats_reason(natsStatus status);
