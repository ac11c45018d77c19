/* The servers' URLs. libnats takes any scheme that it does not know for plain text, so it gets only
 * URLs that have passed here. */
#pragma once

#include "support/command.h"

enum { SERVERS_MAX = 64, URL_MAX = 300 };

struct servers {
    char urls[SERVERS_MAX][URL_MAX];
    size_t count;
};

/* Refuses the usage unless --server is a list of URLs that the bridge can honour. */
void address_read(const struct command *command, struct servers *servers);

bool address_asks_for_tls(const char *url);

/* Copies the URL's host if that is a name, and an empty text if it is an address. */
void address_name(const char *url, char name[URL_MAX]);
