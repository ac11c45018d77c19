/* Making a connection: to a server of the user's list, or else to one that their cluster has
 * announced.
 *
 * libnats hears the announcements. But its own reconnection would keep the first password and
 * certificate, could not leave a server that is about to stop, and would report only the last
 * server's failure. So each server is tried with new options. */
#pragma once

#include <nats/nats.h>

#include "verbs/bridge/address.h"

struct dialer {
    const struct command *command;
    natsErrHandler on_error;
    natsConnectionHandler on_lame_duck;
    void *context; /* of both */

    struct servers given;
    struct servers announced;
    char name[URL_MAX]; /* of the server that announced them, which their certificates have too */
    char url[URL_MAX];  /* of the last connection */
    bool was_connected;
    unsigned hang_ups; /* right after the TLS handshake, in a row */
};

/* The caller has set the first part. It reads the login once, so that a mistake shows at once. */
int dialer_init(struct dialer *dialer);

/* Notes the servers that the last connection has been told of, and tries each server once.
 * `last` may be NULL. -EACCES: there is no point in another attempt. */
int dialer_connect(struct dialer *dialer, natsConnection *last, natsConnection **made);
