#include <stdlib.h>
#include <sys/stat.h>

#include "stream/contents.h"
#include "stream/parts.h"
#include "support/inspect.h"
#include "support/overview.h"
#include "support/survey.h"
#include "support/terminal.h"
#include "values/metrics.h"
#include "verbs/verbs.h"

static void add(const struct command *command, struct listing *listing,
                const struct snapbus_item *item)
{
    if ((item->info.flags & SNAPBUS_STALE) || !flag_text(command, "stale"))
        listing_add(listing, item);
}

static bool is_table(const struct command *command)
{
    return !flag_text(command, "json") && !flag_text(command, "keys") &&
           !flag_text(command, "prometheus");
}

/* `buses` is NULL for a file. */
static void print(const struct command *command, const struct buses *buses, struct listing *listing,
                  uint64_t generation)
{
    listing->hex = flag_text(command, "hex");
    listing->full = flag_text(command, "full");
    listing_sort(listing);
    if (is_table(command))
        print_table(listing);
    else if (flag_text(command, "json"))
        print_frame(stdout, listing, generation);
    else if (flag_text(command, "prometheus"))
        print_value_metrics(stdout, buses ? buses->names : bus_name(command), buses, listing,
                            flag_count(command, "max-series", SERIES_MAX_DEFAULT));
    else
        for (size_t i = 0; i < listing_count(listing); i++)
            puts(escaped(listing_item(listing, i)->key));
    listing_deinit(listing);
}

static void print_heading(const struct named_bus *bus, snapbus_snapshot *snapshot)
{
    const struct snapbus_status *status = &bus->status;
    uint64_t generation = snapbus_snapshot_bus_generation(snapshot);
    printf("bus '%s': writer ", bus->name);
    terminal_colour(status->flags & SNAPBUS_ALIVE ? GREEN : RED);
    fputs(bus_writer_text(status), stdout);
    terminal_colour(PLAIN);
    printf(", generation %" PRIu64 ", %s, %s of %s\n", generation, count_text(status->slots, "key"),
           sb_format_size((double)status->used).text, sb_format_size((double)status->size).text);
}

static int dump_layout(const struct command *command)
{
    snapbus_reader *reader;
    int r = bus_advise(command, snapbus_reader_open(bus_name(command), NULL, &reader));
    if (r == 0)
        inspect_layout(reader);
    snapbus_reader_close(reader);
    return r;
}

static int print_overview(const struct command *command, struct buses *buses,
                          struct overview *overview)
{
    int r = overview_refresh(overview);
    if (r < 0)
        return r;
    r = buses_look(buses);
    if (r < 0)
        return r;
    struct listing listing = {.wall_offset_ns = buses_total(buses).wall_offset_ns,
                              .now_ns = sb_now_ns()};
    for (size_t i = 0; i < overview_change_count(overview); i++)
        add(command, &listing, overview_change(overview, i));
    for (size_t i = 0; is_table(command) && i < buses->count; i++)
        print_heading(&buses->all[i], overview->snapshots[i]);
    print(command, buses, &listing, overview_generation(overview));
    if (command->count && is_table(command) && !overview_change_count(overview))
        sb_log("nothing matches '%s'; dump takes keys, prefixes that end in *, or a recording "
               "or state file",
               command->operands[0]);
    return 0;
}

static int dump_open_buses(const struct command *command, struct buses *buses)
{
    struct overview overview = {buses};
    int r = overview_open(&overview, buses, flag_text(command, "keys") ? SNAPBUS_NO_VALUES : 0);
    if (r == 0)
        r = print_overview(command, buses, &overview);
    overview_close(&overview);
    return r;
}

static int dump_buses(const struct command *command)
{
    static struct buses buses;
    buses_init(&buses, command, 0);
    int r = buses_open(&buses, false);
    if (r == 0)
        r = dump_open_buses(command, &buses);
    buses_deinit(&buses);
    return r;
}

/* Ages count from the file's last moment. */
static void print_contents(const struct command *command, const char *path,
                           struct sb_contents *contents, const struct sb_filter *filter)
{
    struct listing listing = {.now_ns = contents->mark.wall_ns};
    for (struct sb_kept *each = sb_keys_next(&contents->keys, NULL); each;
         each = sb_keys_next(&contents->keys, each)) {
        struct snapbus_item *item = &each->item;
        item->info.flags = sb_staleness(item->info.time_ns, item->max_age_ns, listing.now_ns);
        if (sb_filter_covers(filter, sb_pattern_of_key(item->key, strlen(item->key))))
            add(command, &listing, item);
    }
    if (is_table(command)) {
        printf("%s '%s': ", contents->kind == SB_STATE_FILE ? "state file" : "recording",
               escaped(path));
        printf("generation %" PRIu64 ", %s, as of %s\n", contents->mark.generation,
               count_text(contents->keys.count, "key"), date_text(listing.now_ns).text);
    }
    print(command, NULL, &listing, contents->mark.generation);
}

static int check_matches(const struct sb_contents *contents, const char *path,
                         const char *const *patterns, size_t count)
{
    struct survey survey;
    survey_init(&survey, patterns, count);
    for (const struct sb_kept *each = sb_keys_next(&contents->keys, NULL); each;
         each = sb_keys_next(&contents->keys, each))
        survey_note(&survey, each->item.key);
    char place[SB_MESSAGE_MAX];
    snprintf(place, sizeof place, "the last state of %s", path);
    int r = survey_check(&survey, place);
    survey_deinit(&survey);
    return r;
}

static int dump_contents(const struct command *command, const char *path, size_t first,
                         struct sb_contents *contents)
{
    if (contents->lacks_seal)
        sb_log("warning: %s " SB_LACKS_SEAL, path);
    int r = check_matches(contents, path, command->operands + first, command->count - first);
    if (r < 0)
        return r;
    struct sb_filter filter;
    r = sb_filter_init(&filter, command->operands + first, command->count - first);
    if (r < 0)
        return r;
    print_contents(command, path, contents, &filter);
    sb_filter_deinit(&filter);
    return 0;
}

static int dump_file(const struct command *command, const char *path, size_t first)
{
    struct sb_contents contents;
    command_check_patterns(command, first);
    int r = sb_contents_read(&contents, path);
    if (r == -ENODATA && contents.kind == SB_RECORDING) {
        sb_log("warning: %s; this is the state at the cut", snapbus_error());
        r = 0;
    }
    if (r == 0)
        r = dump_contents(command, path, first, &contents);
    sb_contents_deinit(&contents);
    return r;
}

static bool is_archive(const char *operand)
{
    char *path = must(sb_oldest_part_path(operand));
    struct stat about;
    struct sb_archive archive;
    bool is_file = stat(path, &about) == 0 && S_ISREG(about.st_mode);
    FILE *file = is_file ? fopen(path, "re") : NULL;
    /* A file that cannot be opened counts, so that the user learns why. */
    bool ours = file ? sb_archive_open(&archive, file, path) != -EBADMSG : is_file;
    if (file)
        fclose(file);
    free(path);
    return ours;
}

static int run(const struct command *command)
{
    static const char *const forms[] = {"json", "keys", "hex", "layout", "prometheus"};
    for (size_t i = 0; i < SB_COUNT(forms); i++)
        for (size_t j = 0; j < i; j++)
            command_exclude(command, forms[j], forms[i]);
    command_exclude(command, "layout", "file");
    if (flag_text(command, "layout") && command->bus_count > 1)
        command_refuse(command, "--layout takes one --bus");
    if (flag_text(command, "layout"))
        return dump_layout(command);
    if (flag_text(command, "file"))
        return dump_file(command, flag_text(command, "file"), 0);
    if (command->count && is_archive(command->operands[0]))
        return dump_file(command, command->operands[0], 1);
    return dump_buses(command);
}

const struct verb dump_verb = {
    .name = "dump",
    .operands = "[FILE] [PATTERN...]",
    .summary = "Print keys and values, all at one generation",
    .details =
        "It also works when the writer has ended. If the first argument names a recording or "
        "a\nstate file, it shows the last state in that, and needs no bus.",
    .examples = "  snapbus dump 'robot/*'\n"
                "  snapbus dump --json | jq '.slots[].key'\n"
                "  snapbus dump flight.rec 'param/*'",
    .most = ANY_NUMBER,
    .takes_many_buses = true,
    .run = run,
    .flags = {{"json", NULL, "one frame of JSON"},
              {"prometheus", NULL, "numeric values and their ages, as Prometheus text"},
              {"max-series", "N", "the most series in that; default: 10000"},
              {"keys", NULL, "only the keys, one a line"},
              {"stale", NULL, "only keys that are older than their maximum age"},
              {"hex", NULL, "values in hexadecimal"},
              {"full", NULL, "cut no type or value short"},
              {"layout", NULL, "the region's parts and entries, for debugging"},
              {"file", "FILE", "a recording or a state file, in place of the bus"}},
};
