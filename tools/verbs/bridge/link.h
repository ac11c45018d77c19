/* The connection to the NATS server. libnats does not reconnect by itself here, since it would
 * queue frames meanwhile: a lost connection is closed, and the bridge starts over. */
#pragma once

#include <nats/nats.h>

#include "support/command.h"

#define SUBJECT_MAX 128
#define LINK_RETRY_NS (SB_SECOND / 4)

struct link {
    natsOptions *options;
    natsConnection *connection;
    const char *server;
    char frames[SUBJECT_MAX + 16];
    char beats[SUBJECT_MAX + 16];
    char both[SUBJECT_MAX + 16];
    char asks[SUBJECT_MAX + 16];
};

int link_init(struct link *link, const struct command *command, const char *subject);
void link_deinit(struct link *link);

/* Tries until it works. -EACCES: the server has refused us. -EINTR: a stop was requested. */
int link_connect(struct link *link);
void link_close(struct link *link);

/* -ENOLINK for any failure. */
int link_check(natsStatus status);

/* Logs a trouble, unless it is the last one over again. */
void link_complain(const char *text);

/* In export.c and import.c. */
int bridge_export(const struct command *command, struct link *link);
int bridge_import(const struct command *command, struct link *link, const char *subject);
