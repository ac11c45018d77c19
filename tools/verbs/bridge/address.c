#include "verbs/bridge/address.h"

#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

bool address_asks_for_tls(const char *url)
{
    return starts_with(url, "tls://");
}

/* A URL may leave its port out. The colons of an IPv6 address are inside brackets. */
static bool has_good_port(const char *host)
{
    const char *bracket = strchr(host, ']');
    const char *colon = strchr(bracket ? bracket : host, ':');
    if (!colon)
        return true;
    const char *end = colon + 1 + strspn(colon + 1, "0123456789");
    unsigned long port = strtoul(colon + 1, NULL, 10);
    return (!*end || *end == '/') && port >= 1 && port <= UINT16_MAX;
}

const char *address_check(const struct command *command)
{
    const char *url = flag_text(command, "server");
    if (!url)
        command_refuse(command, "bridge needs --server URL");
    if (strchr(url, '@'))
        command_refuse(command, "anyone can read a command line: give the password by "
                                "--password-file or $NATS_PASSWORD, not in the URL");
    bool has_scheme = address_asks_for_tls(url) || starts_with(url, "nats://");
    const char *host = has_scheme ? strstr(url, "://") + strlen("://") : "";
    if (!*host || strstr(host, ":/") || strchr(host, ','))
        command_refuse(command,
                       "--server is one URL, tls://HOST:PORT with encryption or nats://HOST:PORT "
                       "without, not '%.100s'",
                       url);
    if (!has_good_port(host))
        command_refuse(command,
                       "the port of --server is a number from 1 to 65535, unlike that of '%.100s'",
                       url);
    return url;
}
