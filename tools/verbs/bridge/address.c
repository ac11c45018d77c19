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

static void check_url(const struct command *command, const char *url)
{
    bool has_scheme = address_asks_for_tls(url) || starts_with(url, "nats://");
    const char *host = has_scheme ? strstr(url, "://") + strlen("://") : "";
    if (!*host || strstr(host, ":/") || strchr(host, ' '))
        command_refuse(command,
                       "each URL of --server is tls://HOST:PORT with encryption or "
                       "nats://HOST:PORT without, not '%.100s'",
                       url);
    if (!has_good_port(host))
        command_refuse(command,
                       "the port of --server is a number from 1 to 65535, unlike that of '%.100s'",
                       url);
}

void address_read(const struct command *command, struct servers *servers)
{
    const char *list = flag_text(command, "server");
    if (!list)
        command_refuse(command, "bridge needs --server URL");
    if (strchr(list, '@'))
        command_refuse(command, "anyone can read a command line: give the password by "
                                "--password-file or $NATS_PASSWORD, not in the URL");
    for (servers->count = 0;; list += 1 + strspn(list + 1, " ")) {
        size_t size = strcspn(list, ",");
        if (servers->count == SERVERS_MAX || size >= URL_MAX)
            command_refuse(command, "--server has up to %d URLs of under %d bytes", SERVERS_MAX,
                           URL_MAX);
        char *url = servers->urls[servers->count++];
        sb_copy_text(url, list, size);
        check_url(command, url);
        if (address_asks_for_tls(url) != address_asks_for_tls(servers->urls[0]))
            command_refuse(command, "the URLs of --server are all tls:// or all nats://");
        list += size;
        if (!*list)
            return;
    }
}

void address_name(const char *url, char name[URL_MAX])
{
    const char *host = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    size_t size = strcspn(host, ":/");
    bool is_address = *host == '[' || strspn(host, "0123456789.") >= size;
    sb_copy_text(name, host, is_address ? 0 : SB_MIN(size, URL_MAX - 1U));
}
