#include "verbs/bridge/login.h"

#include <stdlib.h>
#include <unistd.h>

#include "support/secret.h"
#include "verbs/bridge/address.h"

const char *nats_reason(natsStatus status)
{
    static char text[SB_MESSAGE_MAX];
    natsStatus last = NATS_OK;
    const char *detail = nats_GetLastError(&last);
    const char *place_end = detail ? strstr(detail, "): ") : NULL;
    snprintf(text, sizeof text, "%s",
             last == status && place_end ? place_end + 3 : natsStatus_GetText(status));
    return text;
}

static int check(natsStatus status)
{
    if (status != NATS_OK)
        return sb_fail(EINVAL, "cannot set up the login: %s", nats_reason(status));
    return 0;
}

static int read_password(const char *path, char secret[SECRET_MAX + 1])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return sb_fail_errno("cannot open %s", path);
    int r = secret_read(file, path, secret);
    fclose(file);
    return r;
}

static int set_identity(natsOptions *options, const struct command *command)
{
    char secret[SECRET_MAX + 1];
    const char *user =
        flag_text(command, "user") ? flag_text(command, "user") : getenv("NATS_USER");
    const char *file = flag_text(command, "password-file");
    const char *password = file ? secret : getenv("NATS_PASSWORD");
    if (!user != !password)
        command_refuse(command, "a user (--user or $NATS_USER) and a password (--password-file or "
                                "$NATS_PASSWORD) go together");
    int r = file ? read_password(file, secret) : 0;
    if (r == 0 && user)
        r = check(natsOptions_SetUserInfo(options, user, password));
    explicit_bzero(secret, sizeof secret);
    if (r < 0)
        return r;
    if (getenv("NATS_TOKEN"))
        r = check(natsOptions_SetToken(options, getenv("NATS_TOKEN")));
    file = flag_text(command, "creds");
    if (r < 0 || !file)
        return r;
    if (access(file, R_OK) < 0)
        return sb_fail_errno("cannot read %s", file);
    return check(natsOptions_SetUserCredentialsFromFiles(options, file, NULL));
}

bool login_asks_for_tls(const struct command *command, const char *server)
{
    return flag_text(command, "tls-ca") || flag_text(command, "tls-cert") ||
           address_asks_for_tls(server);
}

static int set_tls(natsOptions *options, const struct command *command, const char *server)
{
    const char *authority = flag_text(command, "tls-ca");
    const char *certificate = flag_text(command, "tls-cert");
    const char *key = flag_text(command, "tls-key");
    if (key && !certificate)
        command_refuse(command, "--tls-key needs --tls-cert");
    if (!login_asks_for_tls(command, server))
        return 0;
    natsStatus status = natsOptions_SetSecure(options, true);
    if (status == NATS_OK && authority)
        status = natsOptions_LoadCATrustedCertificates(options, authority);
    if (status == NATS_OK && certificate)
        status = natsOptions_LoadCertificatesChain(options, certificate, key ? key : certificate);
    if (status != NATS_OK)
        return sb_fail(EINVAL, "cannot set up TLS: %s", nats_reason(status));
    return 0;
}

int login_set(natsOptions *options, const struct command *command, const char *server)
{
    int r = set_identity(options, command);
    if (r < 0)
        return r;
    return set_tls(options, command, server);
}
