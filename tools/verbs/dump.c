#include "stream/contents.h"
#include "support/bus.h"
#include "support/inspect.h"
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

static void print(const struct command *command, struct listing *listing, uint64_t generation)
{
    listing->hex = flag_text(command, "hex");
    listing->full = flag_text(command, "full");
    listing_sort(listing);
    if (is_table(command))
        print_table(listing);
    else if (flag_text(command, "json"))
        print_frame(stdout, listing, generation);
    else if (flag_text(command, "prometheus"))
        print_value_metrics(stdout, bus_name(command), listing,
                            flag_count(command, "max-series", SERIES_MAX_DEFAULT));
    else
        for (size_t i = 0; i < listing_count(listing); i++)
            puts(escaped(listing_item(listing, i)->key));
    listing_deinit(listing);
}

static void print_heading(const struct command *command, const struct snapbus_status *status,
                          uint64_t generation)
{
    printf("bus '%s': writer ", bus_name(command));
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

static int dump_bus(const struct command *command)
{
    struct view view;
    command_check_patterns(command, 0);
    int r = view_open(&view, command, command->operands, command->count,
                      flag_text(command, "keys") ? SNAPBUS_NO_VALUES : 0);
    if (r == 0) {
        struct listing listing = {.wall_offset_ns = view.status.wall_offset_ns,
                                  .now_ns = sb_now_ns()};
        uint64_t generation = snapbus_snapshot_generation(view.snapshot);
        for (size_t i = 0; i < snapbus_snapshot_count(view.snapshot); i++)
            add(command, &listing, snapbus_snapshot_item(view.snapshot, i));
        if (is_table(command))
            print_heading(command, &view.status,
                          command->count ? view.status.generation : generation);
        print(command, &listing, generation);
        if (command->count && is_table(command) && !snapbus_snapshot_count(view.snapshot))
            sb_log("nothing matches '%s'; dump takes keys, prefixes that end in *, or a recording "
                   "or state file",
                   command->operands[0]);
    }
    view_close(&view);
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
    print(command, &listing, contents->mark.generation);
}

static int dump_file(const struct command *command, const char *path, size_t first)
{
    struct sb_filter filter;
    struct sb_contents contents;
    command_check_patterns(command, first);
    int r = sb_contents_read(&contents, path);
    if (r == -ENODATA && contents.kind == SB_RECORDING) {
        sb_log("warning: %s; this is the state at the cut", snapbus_error());
        r = 0;
    }
    if (r == 0)
        r = sb_filter_init(&filter, command->operands + first, command->count - first);
    if (r == 0) {
        print_contents(command, path, &contents, &filter);
        sb_filter_deinit(&filter);
    }
    sb_contents_deinit(&contents);
    return r;
}

static bool is_archive(const char *path)
{
    struct stat about;
    struct sb_archive archive;
    FILE *file = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "re") : NULL;
    bool ours = file && sb_archive_open(&archive, file, path) != -EBADMSG;
    if (file)
        fclose(file);
    return ours;
}

static int run(const struct command *command)
{
    static const char *const forms[] = {"json", "keys", "hex", "layout", "prometheus"};
    for (size_t i = 0; i < SB_COUNT(forms); i++)
        for (size_t j = 0; j < i; j++)
            command_exclude(command, forms[j], forms[i]);
    command_exclude(command, "layout", "file");
    if (flag_text(command, "layout"))
        return dump_layout(command);
    if (flag_text(command, "file"))
        return dump_file(command, flag_text(command, "file"), 0);
    if (command->count && is_archive(command->operands[0]))
        return dump_file(command, command->operands[0], 1);
    return dump_bus(command);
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
