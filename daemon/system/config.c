#include "system/config.h"

#include <ctype.h>
#include <grp.h>
#include <ini.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cli/log.h"
#include "cli/options.h"
#include "cli/units.h"
#include "codec/type.h"
#include "region/region.h"

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\ufeff"

enum { LINE_MAX_BYTES = 8192, FIRST_SETTING = 256, EXIT_USAGE = 2 };

static int parse_text(const char *text, void *value)
{
    if (!*text || strlen(text) >= PATH_MAX)
        return sb_fail(EINVAL, "it takes 1 to %d bytes", PATH_MAX - 1);
    strncpy(value, text, PATH_MAX);
    return 0;
}

static int above_zero(int result, const void *value)
{
    if (result == 0 && !*(const uint64_t *)value)
        return sb_fail(EINVAL, "it cannot be 0");
    return result;
}

static int parse_size(const char *text, void *value)
{
    return above_zero(sb_parse_size(text, value), value);
}

static int parse_log_size(const char *text, void *value)
{
    uint64_t *size = value;
    int r = sb_parse_size(text, size);
    if (r < 0)
        return r;
    if (*size < SB_LOG_LEAST || *size > SB_LOG_MOST)
        return sb_fail(EINVAL, "it takes 4K to 1G");
    *size = sb_power_of_two(*size);
    return 0;
}

static int parse_count(const char *text, void *value)
{
    return above_zero(sb_parse_count(text, SNAPBUS_SLOTS_MAX, value), value);
}

static int parse_cpu(const char *text, void *value)
{
    return sb_parse_count(text, CPU_SETSIZE - 1, value);
}

static int parse_duration(const char *text, void *value)
{
    return sb_parse_duration(text, value);
}

static int parse_mode(const char *text, void *value)
{
    char *end;
    uint64_t mode = *(uint64_t *)value = strtoull(text, &end, 8);
    if (*end || (mode & ~UINT64_C(0044)) != 0600)
        return sb_fail(
            EINVAL, "'%s' is not 0600, 0640, 0604 or 0644 (see writers-group for writing)", text);
    return 0;
}

static int parse_group(const char *text, void *value)
{
    const struct group *group = getgrnam(text);
    if (group)
        *(uint64_t *)value = group->gr_gid;
    else if (sb_parse_count(text, UINT32_MAX - 1, value) < 0)
        return sb_fail(EINVAL, "there is no group '%s'", text);
    return 0;
}

static int parse_io(const char *text, void *value)
{
    static const char *const names[] = {"auto", "uring", "epoll"};
    for (size_t i = 0; i < SB_COUNT(names); i++) {
        *(uint64_t *)value = i;
        if (strcmp(text, names[i]) == 0)
            return 0;
    }
    return sb_fail(EINVAL, "'%s' is not auto, uring or epoll", text);
}

static int parse_type(const char *text, void *value)
{
    snapbus_type *type;
    int r = snapbus_type_open(text, &type);
    if (r < 0)
        return r;
    char *copy = strdup(snapbus_type_text(type));
    snapbus_type_close(type);
    *(char **)value = copy;
    if (!copy)
        return sb_fail_memory();
    if (sb_type_is_open(copy))
        return sb_fail(EINVAL, "a type that ends in '...' is only for readers");
    return 0;
}

static int parse_depth(const char *text, void *value)
{
    uint64_t *depth = value;
    if (sb_parse_count(text, SNAPBUS_DEPTH_MAX, depth) < 0 || *depth < 2)
        return sb_fail(EINVAL, "it takes 2 to %d, not '%s'", SNAPBUS_DEPTH_MAX, text);
    *depth = sb_power_of_two(*depth);
    return 0;
}

static int parse_age(const char *text, void *value)
{
    int r = above_zero(sb_parse_duration(text, value), value);
    if (r == 0 && *(int64_t *)value > SNAPBUS_TTL_MAX_NS)
        return sb_fail(EINVAL, "it takes up to 10 years, or forever");
    return r;
}

#define FIELD(name) offsetof(struct config, name), sizeof(((struct config *)0)->name)

static const struct setting {
    const char *name;
    const char *argument;
    int (*parse)(const char *text, void *value);
    size_t offset;
    size_t size;
    bool reloads;
    const char *help;
} settings[] = {
    {"bus", "NAME", parse_text, FIELD(bus), false, "default: $SNAPBUS_BUS, or \"default\""},
    {"size", "SIZE", parse_size, FIELD(size), true, "the ceiling of the bus; default: 1G"},
    {"max-slots", "N", parse_count, FIELD(max_slots), true, "the most keys; default: 65536"},
    {"log-size", "SIZE", parse_log_size, FIELD(log_size), true,
     "of recent commits, for feeds; default: 16M"},
    {"mode", "MODE", parse_mode, FIELD(mode), false, "0600, or 0640 or 0644 to let others read"},
    {"group", "GROUP", parse_group, FIELD(group), false, "the group that may read"},
    {"writers-group", "GROUP", parse_group, FIELD(writers_group), false,
     "the group that may write"},
    {"state", "FILE", parse_text, FIELD(state), false, "save to this file, and restore from it"},
    {"save-interval", "TIME", parse_duration, FIELD(save_interval_ns), true, "default: 5s"},
    {"io", "KIND", parse_io, FIELD(io), false, "auto, uring or epoll"},
    {"spin", "TIME", parse_duration, FIELD(spin_ns), true,
     "stay awake after a frame; default: 50us"},
    {"cpu", "N", parse_cpu, FIELD(cpu), false, "pin the loop to this processor"},
    {"max-clients", "N", parse_count, FIELD(max_clients), true, "default: 4096"},
    {"max-clients-per-user", "N", parse_count, FIELD(max_clients_per_user), true,
     "default: half of that"},
};

static const struct setting rule_settings[] = {
    {"writers-group", "GROUP", parse_group, offsetof(struct rule, writers_group)},
    {"type", "TYPE", parse_type, offsetof(struct rule, type)},
    {"depth", "N", parse_depth, offsetof(struct rule, depth)},
    {"max-age", "TIME", parse_age, offsetof(struct rule, max_age_ns)},
    {"ttl", "TIME", parse_age, offsetof(struct rule, ttl_ns)},
};

struct source {
    const char *path;
    const char *flags[SB_COUNT(settings)];

    /* While the file is read. */
    struct config *config;
    FILE *file;
    int line;
    char text[LINE_MAX_BYTES]; /* of that line */
    char *value;               /* within it, with the comment that may follow */
    bool failed;
    bool seen[SB_COUNT(settings)];
    struct rule *rule; /* that of the section, or NULL */
    bool seen_in_rule[SB_COUNT(rule_settings)];
};

static void print_help(void)
{
    puts("Usage: snapbusd [OPTION...]\n"
         "Owns a bus, and commits the frames of its producers. It needs no options.\n");
    for (size_t i = 0; i < SB_COUNT(settings); i++) {
        int width = printf("  --%s %s", settings[i].name, settings[i].argument);
        printf("%*s%s%s\n", 28 - width, "", settings[i].help, settings[i].reloads ? " (*)" : "");
    }
    puts("  --config FILE             read these settings from lines such as \"size = 64M\"\n"
         "  --help, --version\n\n"
         "SIGHUP reloads the settings marked (*) from the file. Flags outrank the file.\n"
         "It also reloads the file's rules for keys: see snapbusd(8).\n\n"
         "Examples:\n"
         "  snapbusd --bus robot --size 256M --mode 0644\n"
         "  snapbusd --state /var/lib/snapbus/config.state\n"
         "  snapbusd --spin forever --cpu 3");
}

static void read_flags(struct source *source, int argc, char **argv)
{
    struct option options[SB_COUNT(settings) + 4] = {{"config", required_argument, NULL, 'c'},
                                                     {"help", no_argument, NULL, 'h'},
                                                     {"version", no_argument, NULL, 'V'}};
    for (size_t i = 0; i < SB_COUNT(settings); i++)
        options[3 + i] =
            (struct option){settings[i].name, required_argument, NULL, FIRST_SETTING + (int)i};
    optind = 0;
    opterr = 0;
    for (;;) {
        int option = sb_next_option(argc, argv, "+:hV", options);
        if (option == -1)
            break;
        if (option >= FIRST_SETTING) {
            source->flags[option - FIRST_SETTING] = optarg;
        } else if (option == 'c') {
            source->path = optarg;
        } else if (option == 'h') {
            print_help();
            exit(0);
        } else if (option == 'V') {
            printf("snapbusd %s\n", snapbus_version());
            exit(0);
        } else {
            sb_log(option == ':' ? "%s needs a value" : "%s is not an option: see --help",
                   argv[optind - 1]);
            exit(EXIT_USAGE);
        }
    }
    if (optind < argc) {
        sb_log("'%s' is not an option: see --help", argv[optind]);
        exit(EXIT_USAGE);
    }
}

static bool is_named(const struct setting *setting, const char *name)
{
    size_t i = 0;
    while (name[i] && (name[i] == '_' ? '-' : tolower((unsigned char)name[i])) == setting->name[i])
        i++;
    return !name[i] && !setting->name[i];
}

static bool starts_comment(const char *text)
{
    return *text == ';' || *text == '#';
}

/* Ends a value at its closing quotation mark. */
static int cut_quoted(char **value)
{
    char *end = strchr(*value + 1, **value);
    if (!end)
        return sb_fail(EINVAL, "the quotation mark is not closed");
    const char *rest = end + 1 + strspn(end + 1, BLANKS);
    if (*rest && !starts_comment(rest))
        return sb_fail(EINVAL, "there is more text after the closing quotation mark");
    *end = '\0';
    ++*value;
    return 0;
}

/* Ends a value before a comment that follows a blank. In a file's name, that mark may be meant as
 * a part of the name, unless another blank follows it. */
static int cut_plain(char *value, bool is_file)
{
    char *end = value;
    while (*end && !(isspace((unsigned char)end[-1]) && starts_comment(end)))
        end++;
    if (is_file && *end && end[1] && !isspace((unsigned char)end[1]))
        return sb_fail(EINVAL,
                       "'%c' may start a comment or be a part of the name: put the name in "
                       "quotation marks",
                       *end);
    while (end > value && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    if (is_file && (strchr(value, '"') || strstr(value, "\u201c") || strstr(value, "\u201d")))
        return sb_fail(EINVAL,
                       "the name has a stray quotation mark: put it between two straight ones");
    return 0;
}

static int parse_value(const struct setting *setting, char *value, void *values)
{
    bool is_quoted = *value == '"' || *value == '\'';
    bool is_file = strcmp(setting->argument, "FILE") == 0;
    int r = is_quoted ? cut_quoted(&value) : cut_plain(value, is_file);
    if (r < 0)
        return r;
    return setting->parse(value, (char *)values + setting->offset);
}

/* The settings that a section can have, and where their values go. */
struct section {
    const struct setting *settings;
    size_t count;
    bool *seen;
    void *values;
};

static int take_setting(struct section section, const char *name, char *value)
{
    size_t i = 0;
    while (i < section.count && !is_named(&section.settings[i], name))
        i++;
    if (i == section.count && section.settings == rule_settings)
        return sb_fail(EINVAL,
                       "a rule has writers-group, type, depth, max-age and ttl, and no '%s': put "
                       "the daemon's own settings before the rules",
                       name);
    if (i == section.count)
        return sb_fail(EINVAL, "there is no setting '%s'", name);
    if (section.seen[i])
        return sb_fail(EINVAL, "%s is set twice", name);
    section.seen[i] = true;

    if (parse_value(&section.settings[i], value, section.values) < 0)
        return sb_fail(EINVAL, "%s: %s", name, snapbus_error());
    return 0;
}

static struct section section_of(struct source *source)
{
    if (source->rule)
        return (struct section){rule_settings, SB_COUNT(rule_settings), source->seen_in_rule,
                                source->rule};
    return (struct section){settings, SB_COUNT(settings), source->seen, source->config};
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    char *end = text + strlen(text);
    while (end > text && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
    return text;
}

static int begin_rule(struct source *source, char *pattern)
{
    memset(source->seen_in_rule, 0, sizeof source->seen_in_rule);
    int r = *pattern == '"' || *pattern == '\'' ? cut_quoted(&pattern) : 0;
    if (r < 0)
        return r;
    /* A rule that matched no key would protect nothing, and nobody would know. */
    if (strpbrk(pattern, BLANKS "\"") || strstr(pattern, "\u201c") || strstr(pattern, "\u00a0"))
        return sb_fail(EINVAL, "a rule has one pattern, without blanks or stray quotation marks");
    const char *star = strchr(pattern, '*');
    if (star && star[1])
        return sb_fail(EINVAL, "a pattern can have '*' only at its end");
    return rules_add(&source->config->rules, pattern, &source->rule);
}

/* `line` starts with a bracket. */
static int begin_section(struct source *source, char *line)
{
    char *end = strchr(line, ']');
    if (!end)
        return sb_fail(EINVAL, "the section's bracket is not closed");
    const char *rest = end + 1 + strspn(end + 1, BLANKS);
    if (*rest && !starts_comment(rest))
        return sb_fail(EINVAL, "there is more text after the section's name");
    *end = '\0';
    char *name = trim(line + 1);
    source->rule = NULL;
    if (strcasecmp(name, "snapbusd") == 0)
        return 0;
    if (strncasecmp(name, "keys", 4) == 0 && isblank((unsigned char)name[4]))
        return begin_rule(source, trim(name + 4));
    return sb_fail(EINVAL, "a section is [snapbusd] or [keys PATTERN], not [%s]", name);
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
    struct source *source = context;
    (void)section, (void)value;
    source->failed = take_setting(section_of(source), name, source->value) < 0;
    return !source->failed;
}

/* Returns the length. inih would split a long line, and end one at a zero byte, without a word. */
static int read_line(struct source *source)
{
    char *line = source->text;
    int length = 0;
    source->line++;
    for (int c = 0; c != '\n';) {
        c = getc(source->file);
        if (c == EOF)
            break;
        line[length++] = (char)c;
        if (!c)
            return sb_fail(EINVAL, "a zero byte: save the file as UTF-8");
        if (length == LINE_MAX_BYTES - 1)
            return sb_fail(EINVAL, "the line is over the limit of %d bytes", LINE_MAX_BYTES - 2);
        if (length > 1 && line[length - 2] == '\r' && c != '\n' && c != '\r')
            return sb_fail(EINVAL, "a lone carriage return: end lines with LF or CRLF");
    }
    line[length] = '\0';
    return length;
}

/* How inih treats long, indented and commented values is chosen when it is built. So it gets each
 * line without its value. It would cut the name of a section short, and gets none. */
static char *on_line(char *line, int size, void *context)
{
    struct source *source = context;
    int length = source->failed ? 0 : read_line(source);
    source->failed |= length < 0;
    if (length <= 0)
        return NULL;
    char *text = source->text;
    if (source->line == 1 && strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    text += strspn(text, BLANKS);
    if (*text == '[') {
        source->failed = begin_section(source, text) < 0;
        *text = '\0';
    }
    size_t name_size = strcspn(text, "=:");
    name_size += text[name_size] != '\0';
    source->value = text + name_size + strspn(text + name_size, BLANKS);
    snprintf(line, (size_t)size, "%.*s\n", (int)SB_MIN(name_size, (size_t)size - 3), text);
    return source->failed ? NULL : line;
}

static int read_file(struct source *source)
{
    source->file = fopen(source->path, "re");
    if (!source->file)
        return sb_fail_errno("cannot open %s", source->path);
    int r = ini_parse_stream(on_line, source, on_setting, source);
    bool is_malformed = r > 0 && (!source->failed || r < source->line);
    if (ferror(source->file))
        r = sb_fail_errno("cannot read %s", source->path);
    else if (is_malformed)
        r = sb_fail(EINVAL, "%s: line %d: expected 'name = value'", source->path, r);
    else if (source->failed)
        r = sb_fail(EINVAL, "%s: line %d: %s", source->path, source->line, snapbus_error());
    else if (r < 0)
        r = sb_fail_memory();
    fclose(source->file);
    return r;
}

int config_load(struct config *config, int argc, char **argv)
{
    struct source source = {.config = config};
    read_flags(&source, argc, argv);
    *config = (struct config){.group = UNSET,
                              .writers_group = UNSET,
                              .cpu = UNSET,
                              .save_interval_ns = 5 * SB_SECOND,
                              .spin_ns = 50 * SB_MICROSECOND};
    int r = source.path ? read_file(&source) : 0;
    for (size_t i = 0; r == 0 && i < SB_COUNT(settings); i++) {
        if (source.flags[i] &&
            settings[i].parse(source.flags[i], (char *)config + settings[i].offset)) {
            sb_log("--%s: %s", settings[i].name, snapbus_error());
            exit(EXIT_USAGE);
        }
    }
    return r;
}

int config_reload(struct config *config, int argc, char **argv)
{
    struct config fresh;
    int r = config_load(&fresh, argc, argv);
    for (size_t i = 0; r == 0 && i < SB_COUNT(settings); i++) {
        const struct setting *setting = &settings[i];
        char *old = (char *)config + setting->offset;
        const char *new = (const char *)&fresh + setting->offset;
        if (memcmp(old, new, setting->size) == 0)
            continue;
        if (setting->reloads)
            memcpy(old, new, setting->size);
        sb_log(setting->reloads ? "%s is reloaded" : "%s has changed, which needs a restart",
               setting->name);
    }
    if (r == 0 && !rules_are_equal(&config->rules, &fresh.rules)) {
        struct rules old = config->rules;
        config->rules = fresh.rules;
        fresh.rules = old;
        sb_log("the rules for keys are reloaded: there are now %zu", rules_count(&config->rules));
    }
    rules_deinit(&fresh.rules);
    return r;
}
