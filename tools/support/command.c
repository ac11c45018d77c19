#include "support/command.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/names.h"
#include "cli/options.h"

enum { FIRST_FLAG = 256, OPERAND = 1 };

static void print_flag(const struct flag *flag)
{
    int width = printf("  --%s %s", flag->name, flag->argument ? flag->argument : "");
    printf("%*s%s\n", 24 - width, "", flag->help);
}

static void print_help(const struct verb *verb)
{
    printf("Usage: snapbus %s%s%s [OPTION...]\n%s.\n", verb->name, *verb->operands ? " " : "",
           verb->operands, verb->summary);
    if (verb->details)
        printf("\n%s\n", verb->details);
    putchar('\n');
    for (size_t i = 0; i < FLAGS_MAX && verb->flags[i].name; i++)
        print_flag(&verb->flags[i]);
    print_flag(&(struct flag){"bus", "NAME", "default: $SNAPBUS_BUS, or \"default\""});
    if (verb->takes_many_buses)
        printf("%24sif given several times, keys and patterns are BUS/KEY\n", "");
    printf("\nExamples:\n%s\n", verb->examples);
}

void command_refuse(const struct command *command, const char *format, ...)
{
    char text[SB_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sb_log("%s (see 'snapbus %s%s--help')", text, command->verb ? command->verb->name : "",
           command->verb ? " " : "");
    exit(WRONG_USAGE);
}

void command_check(const struct command *command, int result)
{
    if (result < 0)
        command_refuse(command, "%s", snapbus_error());
}

void command_check_patterns(const struct command *command, size_t first)
{
    for (size_t i = first; i < command->count; i++)
        command_check(command, sb_pattern_parse(command->operands[i], &(struct sb_pattern){0}));
}

void command_check_output(const struct command *command, const char *path)
{
    if (strcmp(path, "-") == 0 || (*path && path[strlen(path) - 1] == '*'))
        command_refuse(command, "'%s' is in the place of the file to write", path);
}

void command_add_bus(struct command *command, const char *bus)
{
    for (size_t i = 0; i < command->bus_count; i++)
        if (strcmp(command->buses[i], bus) == 0)
            return;
    if (command->bus_count == BUSES_MAX)
        command_refuse(command, "that is over the limit of %d buses", BUSES_MAX);
    command->buses[command->bus_count++] = bus;
    command->bus = bus;
}

void command_exclude(const struct command *command, const char *one, const char *other)
{
    if (flag_text(command, one) && flag_text(command, other))
        command_refuse(command, "--%s and --%s exclude each other", one, other);
}

static bool is_negative_number(const char *text)
{
    return text[0] == '-' && (isdigit((unsigned char)text[1]) || text[1] == '.' ||
                              strncasecmp(text + 1, "inf", 3) == 0);
}

static void take_flag(struct command *command, int index, const char *value)
{
    static const char *exclusions[EXCLUSIONS_MAX];
    command->values[index] = value ? value : "";
    if (strcmp(command->verb->flags[index].name, "exclude") != 0)
        return;
    if (command->exclusion_count == EXCLUSIONS_MAX)
        command_refuse(command, "that is over the limit of %d exclusions", EXCLUSIONS_MAX);
    exclusions[command->exclusion_count++] = value;
    command->exclusions = exclusions;
}

bool command_parse(struct command *command, int argc, char **argv)
{
    const struct verb *verb = command->verb;
    struct option options[FLAGS_MAX + 3] = {{"bus", required_argument, NULL, 'b'},
                                            {"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < FLAGS_MAX && verb->flags[i].name; i++)
        options[2 + i] = (struct option){verb->flags[i].name, verb->flags[i].argument != NULL, NULL,
                                         FIRST_FLAG + i};
    /* The operands move to the front of argv, over what has been read. */
    command->operands = (const char *const *)argv;
    opterr = 0;
    for (int option = 0; optind < argc && option != -1;) {
        const char *word = argv[optind];
        if (is_negative_number(word)) {
            argv[command->count++] = argv[optind++];
            continue;
        }
        option = sb_next_option(argc, argv, "-:h", options);
        if (option == 'h') {
            print_help(verb);
            return false;
        }
        if (option == OPERAND)
            argv[command->count++] = optarg;
        else if (option >= FIRST_FLAG)
            take_flag(command, option - FIRST_FLAG, optarg);
        else if (option == 'b')
            command_add_bus(command, optarg);
        else if (option == ':')
            command_refuse(command, "%s needs a value", word);
        else if (option == '?')
            command_refuse(command, "%s has no option %s%s", verb->name, word,
                           verb->least ? "; put -- before an argument that starts with -" : "");
    }
    while (optind < argc)
        argv[command->count++] = argv[optind++];
    if (command->bus_count > 1 && !verb->takes_many_buses)
        command_refuse(command, "%s takes one --bus, not both '%.64s' and '%.64s'", verb->name,
                       command->buses[0], command->buses[1]);
    if (command->count < verb->least)
        command_refuse(command, "%s needs %s", verb->name, verb->operands);
    if (command->count > verb->most)
        command_refuse(command, "'%.100s' is one argument too many", argv[verb->most]);
    return true;
}

const char *flag_text(const struct command *command, const char *name)
{
    for (size_t i = 0; i < FLAGS_MAX && command->verb->flags[i].name; i++)
        if (strcmp(command->verb->flags[i].name, name) == 0)
            return command->values[i];
    return NULL;
}

static void check_flag(const struct command *command, const char *name, int result)
{
    if (result < 0)
        command_refuse(command, "--%s: %s", name, snapbus_error());
}

uint64_t flag_count(const struct command *command, const char *name, uint64_t otherwise)
{
    const char *text = flag_text(command, name);
    check_flag(command, name, text ? sb_parse_count(text, UINT64_MAX, &otherwise) : 0);
    return otherwise;
}

uint64_t flag_size(const struct command *command, const char *name, uint64_t otherwise)
{
    const char *text = flag_text(command, name);
    check_flag(command, name, text ? sb_parse_size(text, &otherwise) : 0);
    return otherwise;
}

int64_t flag_duration(const struct command *command, const char *name, int64_t otherwise_ns)
{
    const char *text = flag_text(command, name);
    check_flag(command, name, text ? sb_parse_duration(text, &otherwise_ns) : 0);
    return otherwise_ns;
}

void *must(void *allocated)
{
    if (!allocated) {
        sb_log("out of memory");
        exit(FAILED);
    }
    return allocated;
}
