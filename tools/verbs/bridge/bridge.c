#include <string.h>

#include "support/stop.h"
#include "verbs/bridge/bridge.h"
#include "verbs/verbs.h"

static bool is_subject(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");
    return size && size <= SUBJECT_MAX && !text[size] && *text != '.' && text[size - 1] != '.' &&
           !strstr(text, "..");
}

static int run(const struct command *command)
{
    static const char *const one_sided[][3] = {{"heartbeat", "interval"},
                                               {"prefix", "take-over", "replace"}};
    const char *subject = flag_text(command, "subject") ? flag_text(command, "subject") : "snapbus";
    bool exports = strcmp(command->operands[0], "export") == 0;
    if (!exports && strcmp(command->operands[0], "import") != 0)
        command_refuse(command, "bridge is followed by export or import");
    if (!is_subject(subject))
        command_refuse(command,
                       "a subject is words of letters, digits, '_' and '-', joined by "
                       "dots, in up to %d bytes",
                       SUBJECT_MAX);
    for (size_t i = 0; i < SB_COUNT(*one_sided) && one_sided[exports][i]; i++)
        if (flag_text(command, one_sided[exports][i]))
            command_refuse(command, "--%s is not for %s", one_sided[exports][i],
                           command->operands[0]);
    struct link *link;
    int r = link_open(command, subject, &link);
    if (r == 0)
        r = exports ? bridge_export(command, link) : bridge_import(command, link, subject);
    link_close(link);
    return stop_requested() ? DONE : r;
}

const struct verb bridge_verb = {
    .name = "bridge",
    .operands = "export|import --server URL [PATTERN...]",
    .summary = "Mirror keys to other machines through NATS",
    .details =
        "An importer keeps the local keys that its patterns cover, under its prefix, equal to the\n"
        "source's. It refuses to start if other keys are there. It shows the link as \"up\" or\n"
        "\"down\" in the key _bridge/SUBJECT, also under the prefix, and the source's writer and\n"
        "the lag in _bridge/SUBJECT/detail.\n"
        "Secrets can come from $NATS_USER, $NATS_PASSWORD and $NATS_TOKEN.",
    .examples = "  snapbus bridge export --server nats://hub:4222 'robot/*'\n"
                "  snapbus bridge import --server nats://hub:4222 --prefix remote/",
    .least = 1,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {{"server", "URL", "nats://HOST:PORT or tls://HOST:PORT; several with commas"},
              {"subject", "NAME", "one for each exporter; default: snapbus"},
              {"prefix", "TEXT", "import: put this before each key"},
              {"replace", NULL, "import: also replace or delete local keys that it did not import"},
              {"take-over", NULL, "import: fence producers that have claimed these keys"},
              {"heartbeat", "TIME", "export: default: 1s; three missed ones mean a dead link"},
              {"interval", "TIME", "export: send at most one frame in this time"},
              {"passive", NULL, "export: do not count as a viewer"},
              {"user", "NAME", "with a password"},
              {"password-file", "FILE", "its first line is the password"},
              {"creds", "FILE", "NATS credentials: a JWT and its seed"},
              {"tls-ca", "FILE", "use TLS, and trust this authority"},
              {"tls-cert", "FILE", "use TLS, with this client certificate"},
              {"tls-key", "FILE", "the certificate's key"}},
};
