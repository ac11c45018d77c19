#include "verbs/bridge/link.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/stop.h"

enum { PING_MS = 2000, WRITE_MS = 10000, CLOSE_MS = 1000, SECRET_MAX = 4096 };

static const char *reason(natsStatus status)
{
    static char text[SB_MESSAGE_MAX];
    natsStatus last = NATS_OK;
    const char *detail = nats_GetLastError(&last);
    const char *place_end = detail ? strstr(detail, "): ") : NULL;
    snprintf(text, sizeof text, "%s",
             last == status && place_end ? place_end + 3 : natsStatus_GetText(status));
    return text;
}

int link_check(natsStatus status)
{
    if (status != NATS_OK)
        return sb_fail(ENOLINK, "the NATS connection has failed: %s", reason(status));
    return 0;
}

void link_complain(const char *text)
{
    static char last[SB_MESSAGE_MAX];
    static int64_t again_at_ns;
    if (strcmp(text, last) == 0 && sb_now_ns() < again_at_ns)
        return;
    again_at_ns = sb_now_ns() + 60 * SB_SECOND;
    snprintf(last, sizeof last, "%s", text);
    sb_log("%s", last);
}

static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                     void *context)
{
    (void)connection, (void)subscription, (void)context;
    sb_log("NATS reports: %s", natsStatus_GetText(status));
}

static int read_secret(const char *path, char secret[SECRET_MAX])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return sb_fail_errno("cannot open %s", path);
    bool read = fgets(secret, SECRET_MAX, file);
    fclose(file);
    secret[read ? strcspn(secret, "\r\n") : 0] = '\0';
    if (!*secret)
        return sb_fail(EINVAL, "%s has no password on its first line", path);
    return 0;
}

static int set_identity(natsOptions *options, const struct command *command)
{
    char secret[SECRET_MAX];
    const char *user =
        flag_text(command, "user") ? flag_text(command, "user") : getenv("NATS_USER");
    const char *file = flag_text(command, "password-file");
    const char *password = file ? secret : getenv("NATS_PASSWORD");
    if (!user != !password)
        command_refuse(command, "a user (--user or $NATS_USER) and a password (--password-file or "
                                "$NATS_PASSWORD) go together");
    int r = file ? read_secret(file, secret) : 0;
    if (r == 0 && user)
        r = link_check(natsOptions_SetUserInfo(options, user, password));
    explicit_bzero(secret, sizeof secret);
    if (r == 0 && getenv("NATS_TOKEN"))
        r = link_check(natsOptions_SetToken(options, getenv("NATS_TOKEN")));
    file = flag_text(command, "creds");
    if (r < 0 || !file)
        return r;
    if (access(file, R_OK) < 0)
        return sb_fail_errno("cannot read %s", file);
    return link_check(natsOptions_SetUserCredentialsFromFiles(options, file, NULL));
}

static int set_tls(natsOptions *options, const struct command *command, const char *server)
{
    const char *authority = flag_text(command, "tls-ca");
    const char *certificate = flag_text(command, "tls-cert");
    const char *key = flag_text(command, "tls-key");
    if (!authority && !certificate && strncmp(server, "tls://", 6) != 0)
        return 0;
    natsStatus status = natsOptions_SetSecure(options, true);
    if (status == NATS_OK && authority)
        status = natsOptions_LoadCATrustedCertificates(options, authority);
    if (status == NATS_OK && certificate)
        status = natsOptions_LoadCertificatesChain(options, certificate, key ? key : certificate);
    if (status != NATS_OK)
        return sb_fail(EINVAL, "cannot set up TLS: %s", reason(status));
    return 0;
}

int link_init(struct link *link, const struct command *command, const char *subject)
{
    *link = (struct link){.server = flag_text(command, "server")};
    if (!link->server)
        command_refuse(command, "bridge needs --server URL");
    if (strchr(link->server, '@'))
        command_refuse(command, "anyone can read a command line: give the password by "
                                "--password-file or $NATS_PASSWORD, not in the URL");
    snprintf(link->frames, sizeof link->frames, "%s.out.frame", subject);
    snprintf(link->beats, sizeof link->beats, "%s.out.beat", subject);
    snprintf(link->both, sizeof link->both, "%s.out.*", subject);
    snprintf(link->asks, sizeof link->asks, "%s.ask", subject);

    natsOptions_Create(&link->options);
    natsOptions *options = must(link->options);
    natsStatus status = natsOptions_SetURL(options, link->server);
    natsOptions_SetName(options, "snapbus bridge");
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetPingInterval(options, PING_MS);
    natsOptions_SetMaxPingsOut(options, WRITE_MS / PING_MS);
    natsOptions_SetWriteDeadline(options, WRITE_MS);
    natsOptions_SetErrorHandler(options, on_error, NULL);
    int r = status == NATS_OK ? set_identity(options, command) : link_check(status);
    if (r < 0)
        return r;
    return set_tls(options, command, link->server);
}

int link_connect(struct link *link)
{
    for (; !stop_requested(); sleep_until(sb_now_ns() + LINK_RETRY_NS)) {
        natsStatus status = natsConnection_Connect(&link->connection, link->options);
        if (status == NATS_OK) {
            sb_log("connected to %s", link->server);
            return 0;
        }
        if (status == NATS_CONNECTION_AUTH_FAILED)
            return sb_fail(EACCES, "%s refused the user, password or credentials: %s", link->server,
                           reason(status));
        sb_error_format(0, "cannot connect to %s: %s", link->server, reason(status));
        if (status == NATS_SSL_ERROR || status == NATS_SECURE_CONNECTION_WANTED ||
            status == NATS_SECURE_CONNECTION_REQUIRED || status == NATS_INVALID_ARG)
            return -EACCES;
        link_complain(snapbus_error());
    }
    return -EINTR;
}

void link_close(struct link *link)
{
    natsConnection_Destroy(link->connection);
    link->connection = NULL;
}

void link_deinit(struct link *link)
{
    link_close(link);
    natsOptions_Destroy(link->options);
    nats_CloseAndWait(CLOSE_MS);
}
