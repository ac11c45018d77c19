#include "verbs/bridge/dial.h"

#include <stdlib.h>

#include "verbs/bridge/login.h"

enum { CONNECT_MS = 5000, PING_MS = 2000, WRITE_MS = 10000, HANG_UPS_MOST = 4 };

/* Destroy the options after a failure too. */
static int make_options(const struct dialer *dialer, const char *url, natsOptions **made)
{
    natsOptions_Create(made);
    natsOptions *options = must(*made);
    natsOptions_SetName(options, "snapbus bridge");
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetTimeout(options, CONNECT_MS);
    natsOptions_SetPingInterval(options, PING_MS);
    natsOptions_SetMaxPingsOut(options, WRITE_MS / PING_MS);
    natsOptions_SetWriteDeadline(options, WRITE_MS);
    natsOptions_SetErrorHandler(options, dialer->on_error, dialer->context);
    natsOptions_SetLameDuckModeCB(options, dialer->on_lame_duck, dialer->context);
    natsStatus status = natsOptions_SetURL(options, url);
    if (status != NATS_OK)
        return sb_fail(EINVAL, "libnats does not take %s: %s", url, nats_reason(status));
    return login_set(options, dialer->command, dialer->given.urls[0]);
}

int dialer_init(struct dialer *dialer)
{
    address_read(dialer->command, &dialer->given);
    natsOptions *options = NULL;
    int r = make_options(dialer, dialer->given.urls[0], &options);
    natsOptions_Destroy(options);
    return r;
}

static bool has_server(const struct servers *servers, const char *url)
{
    for (size_t i = 0; i < servers->count; i++)
        if (strcmp(servers->urls[i], url) == 0)
            return true;
    return false;
}

static void add_server(struct servers *servers, const char *url)
{
    if (servers->count < SERVERS_MAX && strlen(url) < URL_MAX && !has_server(servers, url))
        stpcpy(servers->urls[servers->count++], url);
}

/* A cluster does not announce the server of the connection itself. So the earlier ones stay, unless
 * this connection was made from the user's list. */
static void note_announced(struct dialer *dialer, natsConnection *connection)
{
    static struct servers found;
    char **urls = NULL;
    int count = 0;
    found.count = 0;
    natsConnection_GetDiscoveredServers(connection, &urls, &count);
    for (int i = 0; i < count; i++) {
        add_server(&found, urls[i]);
        free(urls[i]);
    }
    free(urls);
    if (!count)
        return;
    bool keeps_earlier = has_server(&dialer->announced, dialer->url);
    for (size_t i = 0; keeps_earlier && i < dialer->announced.count; i++)
        add_server(&found, dialer->announced.urls[i]);
    dialer->announced = found;
}

/* A handshake that was cut says nothing about the login. */
static bool is_refusal(natsStatus status, const char *reason)
{
    if (status == NATS_CONNECTION_AUTH_FAILED)
        return !strcasestr(reason, "timeout");
    if (status == NATS_SECURE_CONNECTION_WANTED || status == NATS_SECURE_CONNECTION_REQUIRED ||
        status == NATS_INVALID_ARG)
        return true;
    return strcasestr(reason, "certificate") || strcasestr(reason, "mismatch");
}

/* With TLS 1.3 a server refuses a client's certificate after the handshake, and libnats drops the
 * alert that says so. What is left looks like a cut, except that it happens each time. */
static bool is_hang_up(const struct dialer *dialer, const char *reason)
{
    bool has_ended =
        strstr(reason, "got ''") || strstr(reason, "SSL_read") || strstr(reason, "SSL_write");
    return has_ended && login_asks_for_tls(dialer->command, dialer->given.urls[0]);
}

/* The most telling of an attempt's failures. The kinds are in that order. */
struct failure {
    enum { NONE, UNREACHABLE, HANG_UP, REFUSAL } kind;
    natsStatus status;
    const char *url;
    char reason[SB_MESSAGE_MAX];
};

static void note_failure(const struct dialer *dialer, const char *url, natsStatus status,
                         struct failure *worst)
{
    struct failure failure = {UNREACHABLE, status, url};
    snprintf(failure.reason, sizeof failure.reason, "%s", nats_reason(status));
    if (is_hang_up(dialer, failure.reason))
        failure.kind = HANG_UP;
    else if (is_refusal(status, failure.reason))
        failure.kind = REFUSAL;
    if (failure.kind > worst->kind)
        *worst = failure;
}

/* A link that has worked may work again, so only a first connection is given up. */
static int fail_connecting(struct dialer *dialer, const struct failure *failure)
{
    dialer->hang_ups = failure->kind == HANG_UP ? dialer->hang_ups + 1 : 0;
    bool is_refused = failure->kind == REFUSAL || dialer->hang_ups >= HANG_UPS_MOST;
    int error = is_refused && !dialer->was_connected ? EACCES : ENOLINK;
    if (failure->kind == HANG_UP)
        return sb_fail(
            error, "%.200s has hung up after the TLS handshake, as a server does that %s",
            failure->url,
            flag_text(dialer->command, "tls-cert") ? "refuses the certificate of --tls-cert"
                                                   : "wants a client certificate: see --tls-cert");
    if (failure->status == NATS_CONNECTION_AUTH_FAILED)
        return sb_fail(error, "%.200s refused the user, password or credentials: %s", failure->url,
                       failure->reason);
    const char *tried = is_refused ? failure->url : flag_text(dialer->command, "server");
    return sb_fail(error, "cannot connect to %.200s: %s", tried, failure->reason);
}

/* Returns 1 once a server has accepted, and 0 if none has. */
static int try_servers(struct dialer *dialer, const struct servers *servers, natsConnection **made,
                       struct failure *worst)
{
    bool is_announced = servers == &dialer->announced;
    for (size_t i = 0; i < servers->count; i++) {
        const char *url = servers->urls[i];
        if (is_announced && has_server(&dialer->given, url))
            continue;
        natsOptions *options = NULL;
        /* A file of the login may be in the middle of its change. */
        if (make_options(dialer, url, &options) < 0) {
            natsOptions_Destroy(options);
            return -ENOLINK;
        }
        if (is_announced && *dialer->name)
            natsOptions_SetExpectedHostname(options, dialer->name);
        natsStatus status = natsConnection_Connect(made, options);
        if (status != NATS_OK)
            note_failure(dialer, url, status, worst);
        natsOptions_Destroy(options);
        if (status == NATS_OK)
            return 1;
    }
    return 0;
}

int dialer_connect(struct dialer *dialer, natsConnection *last, natsConnection **made)
{
    if (last)
        note_announced(dialer, last);
    struct failure worst = {NONE};
    int r = try_servers(dialer, &dialer->given, made, &worst);
    bool is_given = r > 0;
    if (r == 0)
        r = try_servers(dialer, &dialer->announced, made, &worst);
    if (r < 0)
        return r;
    if (r == 0)
        return fail_connecting(dialer, &worst);
    dialer->was_connected = true;
    natsConnection_GetConnectedUrl(*made, dialer->url, sizeof dialer->url);
    if (is_given)
        address_name(dialer->url, dialer->name);
    return 0;
}
