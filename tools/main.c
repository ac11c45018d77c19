/* snapbus: the command line. This picks the verb, and turns its outcome into an exit status. */
#include <locale.h>
#include <signal.h>
#include <string.h>

#include "cli/options.h"
#include "support/output.h"
#include "verbs/verbs.h"

static const struct verb *const verbs[] = {
    &put_verb,    &get_verb,     &del_verb,  &load_verb,   &dump_verb,    &watch_verb,
    &log_verb,    &history_verb, &type_verb, &status_verb, &claims_verb,  &clients_verb,
    &top_verb,    &ls_verb,      &rm_verb,   &doctor_verb, &record_verb,  &replay_verb,
    &info_verb,   &export_verb,  &cut_verb,  &save_verb,   &restore_verb,
#ifdef WITH_BRIDGE
    &bridge_verb,
#endif
#ifdef WITH_SERVE
    &serve_verb,
#endif
};

static void print_help(FILE *out)
{
    fputs("Usage: snapbus [--bus NAME] VERB [ARGUMENT...]\n"
          "Reads, writes and inspects a shared-memory bus. snapbusd starts one.\n\n",
          out);
    for (size_t i = 0; i < SB_COUNT(verbs); i++)
        fprintf(out, "  %-9s%s\n", verbs[i]->name, verbs[i]->summary);
    fputs("\n'snapbus VERB --help' shows options and examples. The bus is NAME, or $SNAPBUS_BUS,\n"
          "or \"default\". A pattern is a key, or a prefix that ends in '*'.\n\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage, 3 no such key, 4 timed out,\n"
          "5 version conflict.\n",
          out);
}

/* Edits that turn one word into the other, where swapping two neighbours is one; or `most` + 1. */
static int distance(const char *a, const char *b, int most)
{
    for (; *a && *a == *b; a++)
        b++;
    if ((!*a && !*b) || most == 0)
        return *a || *b;
    int swapped = *a && *b && a[1] == *b && b[1] == *a ? distance(a + 2, b + 2, most - 1) : most;
    int replaced = *a && *b ? distance(a + 1, b + 1, most - 1) : most;
    int removed = *a ? distance(a + 1, b, most - 1) : most;
    int added = *b ? distance(a, b + 1, most - 1) : most;
    return 1 + SB_MIN(SB_MIN(swapped, replaced), SB_MIN(removed, added));
}

static const char *suggestion(const char *word)
{
    static const char *const habits[][2] = {{"set", "put"},   {"delete", "del"}, {"list", "ls"},
                                            {"remove", "rm"}, {"keys", "dump"},  {"echo", "watch"}};
    for (size_t i = 0; i < SB_COUNT(habits); i++)
        if (strcmp(word, habits[i][0]) == 0)
            return habits[i][1];
    for (int most = 1; most <= 2; most++)
        for (size_t i = 0; i < SB_COUNT(verbs); i++)
            if (distance(word, verbs[i]->name, most) <= most)
                return verbs[i]->name;
    return NULL;
}

static const struct verb *find_verb(const struct command *command, const char *word)
{
    for (size_t i = 0; i < SB_COUNT(verbs); i++)
        if (strcmp(word, verbs[i]->name) == 0)
            return verbs[i];
    if (strcmp(word, "bridge") == 0)
        command_refuse(command, "this snapbus was built without the bridge, which needs libnats");
    if (strcmp(word, "serve") == 0)
        command_refuse(command, "this snapbus was built without serve, which needs libmicrohttpd");
    if (!strcmp(word, "import") || !strcmp(word, "mcap") || !strcmp(word, "foxglove"))
        command_refuse(command,
                       "the Python package has that: pip install '.[ros]' in a checkout, and run "
                       "python -m snapbus %s",
                       word);
    if (*word == '-')
        command_refuse(command, "only --bus NAME may come before the verb, not %.40s", word);
    if (suggestion(word))
        command_refuse(command, "there is no verb '%.40s': did you mean '%s'?", word,
                       suggestion(word));
    command_refuse(command, "there is no verb '%.40s'", word);
}

static int run(int argc, char **argv)
{
    struct command command = {0};
    for (argc--, argv++; argc > 0 && strncmp(*argv, "--bus", 5) == 0; argc--, argv++) {
        if ((*argv)[5] == '=')
            command_add_bus(&command, *argv + 6);
        else if (!(*argv)[5] && argc > 1)
            command_add_bus(&command, (argc--, *++argv));
        else
            break;
    }
    if (argc > 1 && strcmp(*argv, "help") == 0) {
        argv[0] = argv[1];
        argv[1] = "--help";
    }
    if (argc < 1 || !strcmp(*argv, "--help") || !strcmp(*argv, "-h") || !strcmp(*argv, "help")) {
        print_help(argc < 1 ? stderr : stdout);
        return argc < 1 ? WRONG_USAGE : DONE;
    }
    if (strcmp(*argv, "--version") == 0) {
        printf("snapbus %s\n", snapbus_version());
        return DONE;
    }
    command.verb = find_verb(&command, *argv);
    if (!command_parse(&command, argc, argv))
        return DONE;
    return command.verb->run(&command);
}

static enum status status_of(int failure)
{
    switch (failure) {
    case -ENOKEY:
        return NO_SUCH_KEY;
    case -ETIME:
    case -ETIMEDOUT:
        return TIMED_OUT;
    case -ECANCELED:
        return VERSION_CONFLICT;
    default:
        return FAILED;
    }
}

int main(int argc, char **argv)
{
    sb_fill_standard_streams();
    /* Keys and text are UTF-8 whatever the locale, and numbers have a point. */
    setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int r = run(argc, argv);
    if (r >= 0 && output_close() < 0)
        r = -EIO;
    if (r >= 0)
        return r;
    sb_log("%s", snapbus_error());
    return (int)status_of(r);
}
