#include "verbs/bridge/address.h"

#include <string.h>

static bool starts_with(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

bool address_asks_for_tls(const char *url)
{
    return starts_with(url, "tls://");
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
    const char *host = has_scheme ? strstr(url, "://") + strlen("://") : url;
    if (strstr(host, ":/") || strchr(host, ','))
        command_refuse(command,
                       "--server is one URL, tls://HOST:PORT with encryption or nats://HOST:PORT "
                       "without, not '%.100s'",
                       url);
    return url;
}
