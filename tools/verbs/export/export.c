#include <unistd.h>

#include "support/excerpt.h"
#include "support/output.h"
#include "values/listing.h"
#include "verbs/export/csv.h"
#include "verbs/verbs.h"

struct export
{
    struct excerpt excerpt;
    struct csv csv;
    uint64_t items;
    uint64_t frames_most; /* a file that is still being written grows between two passes */
};

/* Each takes one frame. */
typedef int take_function(struct export *export);

/* Gives the item as it is shown: with dates, and with its age judged at its frame. */
static int next_item(struct export *export, struct snapbus_item *item)
{
    struct excerpt *excerpt = &export->excerpt;
    int64_t frame_ns = excerpt->playback.mark.wall_ns;
    int r = excerpt_next_item(excerpt, item);
    if (r <= 0)
        return r;
    if (item->info.flags & SNAPBUS_DELETED) {
        item->info.time_ns = frame_ns;
        item->info.generation = excerpt->playback.mark.generation;
    }
    item->info.flags |= sb_staleness(item->info.time_ns, item->max_age_ns, frame_ns);
    item->info.time_ns = excerpt_date(excerpt, item->info.time_ns);
    export->items++;
    return 1;
}

static void begin_frame(const struct export *export)
{
    const struct sb_origin *mark = &export->excerpt.playback.mark;
    printf("{\"generation\":%" PRIu64 ",\"time_ns\":%" PRId64 ",\"slots\":[", mark->generation,
           excerpt_date(&export->excerpt, mark->wall_ns));
}

static int print_as_json(struct export *export)
{
    bool has_begun = false;
    struct snapbus_item item;
    int r = next_item(export, &item);
    for (; r > 0; r = next_item(export, &item)) {
        if (has_begun)
            putchar(',');
        else
            begin_frame(export);
        has_begun = true;
        print_slot(stdout, &item, 0);
    }
    if (r < 0)
        return r;
    const char *before = "],\"gaps\":[";
    for (struct sb_gap gap; excerpt_next_gap(&export->excerpt, &gap); before = ",") {
        if (!has_begun)
            begin_frame(export);
        has_begun = true;
        fputs(before, stdout);
        print_gap(stdout, &gap);
        export->items++;
    }
    if (has_begun)
        puts("]}");
    return 0;
}

static int add_columns(struct export *export)
{
    for (;;) {
        struct snapbus_item item;
        int r = excerpt_next_item(&export->excerpt, &item);
        if (r <= 0)
            return r;
        r = csv_add_columns(&export->csv, &item);
        if (r < 0)
            return r;
    }
}

static int print_as_rows(struct export *export)
{
    const struct sb_playback *playback = &export->excerpt.playback;
    int64_t since_ns = sb_time_subtract(playback->mark.wall_ns, playback->start_ns);
    int64_t date_ns = excerpt_date(&export->excerpt, playback->mark.wall_ns);
    for (struct sb_gap gap; excerpt_next_gap(&export->excerpt, &gap); export->items++)
        csv_print_gap(&export->csv, &gap, date_ns, since_ns);
    for (;;) {
        struct snapbus_item item;
        int r = next_item(export, &item);
        if (r <= 0)
            return r;
        /* Earlier formats only count what they lack. */
        if (item.skipped && playback->archive.format < 3)
            csv_print_gap(&export->csv, &(struct sb_gap){.key = item.key}, date_ns, since_ns);
        r = csv_print_row(&export->csv, &item, since_ns);
        if (r < 0)
            return r;
    }
}

static int pass(struct export *export, take_function *take)
{
    int r = excerpt_begin(&export->excerpt, NULL);
    while (r == 0 && export->excerpt.frames < export->frames_most && !ferror(stdout)) {
        r = excerpt_next_frame(&export->excerpt);
        if (r <= 0)
            break;
        r = take(export);
    }
    return r;
}

static int export_csv(struct export *export)
{
    int r = pass(export, add_columns);
    if (r < 0)
        return r;
    export->frames_most = export->excerpt.frames;
    csv_print_head(&export->csv);
    return pass(export, print_as_rows);
}

/* The shell has created the output's file by the umask, which knows nothing of the recording. */
static int print_all(struct export *export, bool is_csv)
{
    int r = export->excerpt.is_public ? 0 : output_make_private();
    if (r < 0)
        return r;
    return is_csv ? export_csv(export) : pass(export, print_as_json);
}

static int run(const struct command *command)
{
    const char *format = flag_text(command, "format");
    bool is_csv = format && strcmp(format, "csv") == 0;
    if (format && !is_csv && strcmp(format, "jsonl") != 0)
        command_refuse(command, "--format is jsonl or csv, not '%.40s'", format);
    struct export export = {.frames_most = UINT64_MAX};
    int r = excerpt_open(&export.excerpt, command, 1);
    export.excerpt.progress.enabled &= !isatty(STDOUT_FILENO);
    if (r == 0)
        r = print_all(&export, is_csv);
    int cause = errno;
    if (r == 0 && !export.items)
        sb_log("warning: there is nothing to export in that part of %s", export.excerpt.path);
    excerpt_close(&export.excerpt);
    csv_deinit(&export.csv);
    errno = cause;
    return r;
}

const struct verb export_verb = {
    .name = "export",
    .operands = "FILE [PATTERN...]",
    .summary = "Print every version in a recording, as JSON lines or CSV",
    .details =
        "JSON has a frame a line, as load takes them. CSV has a version a row, and a column\n"
        "for each field.",
    .examples = "  snapbus export flight.rec --from 90s --to 2min | jq .\n"
                "  snapbus export flight.rec robot/pose --format csv >pose.csv",
    .least = 1,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {EXCERPT_FLAGS, {"format", "NAME", "jsonl, which is the default, or csv"}},
};
