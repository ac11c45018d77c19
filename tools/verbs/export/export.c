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

/* Each takes an item, or NULL at the end of a frame. `earlier` counts the frame's items before. */
typedef int take_function(struct export *export, const struct snapbus_item *item, size_t earlier);

static int print_slot_of_frame(struct export *export, const struct snapbus_item *item,
                               size_t earlier)
{
    if (!item) {
        puts("]}");
        return 0;
    }
    if (earlier)
        putchar(',');
    else
        printf("{\"generation\":%" PRIu64 ",\"slots\":[", export->excerpt.playback.mark.generation);
    print_slot(stdout, item, 0);
    return 0;
}

static int add_columns(struct export *export, const struct snapbus_item *item, size_t earlier)
{
    (void)earlier;
    return item ? csv_add_columns(&export->csv, item) : 0;
}

static int print_row(struct export *export, const struct snapbus_item *item, size_t earlier)
{
    const struct sb_playback *playback = &export->excerpt.playback;
    int64_t since_ns = sb_time_subtract(playback->mark.wall_ns, playback->start_ns);
    (void)earlier;
    return item ? csv_print_row(&export->csv, item, since_ns) : 0;
}

static int pass_frame(struct export *export, take_function *take)
{
    const struct sb_origin *mark = &export->excerpt.playback.mark;
    for (size_t count = 0;; count++) {
        struct snapbus_item item;
        int r = excerpt_next_item(&export->excerpt, &item);
        if (r == 0 && count)
            r = take(export, NULL, count);
        if (r <= 0)
            return r;
        if (item.info.flags & SNAPBUS_DELETED)
            item.info.time_ns = mark->wall_ns;
        item.info.flags |= sb_staleness(item.info.time_ns, item.max_age_ns, mark->wall_ns);
        export->items++;
        r = take(export, &item, count);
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
        r = pass_frame(export, take);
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
    return pass(export, print_row);
}

/* The shell has created the output's file by the umask, which knows nothing of the recording. */
static int print_all(struct export *export, bool is_csv)
{
    int r = export->excerpt.is_public ? 0 : output_make_private();
    if (r < 0)
        return r;
    return is_csv ? export_csv(export) : pass(export, print_slot_of_frame);
}

static int run(const struct command *command)
{
    const char *format = flag_text(command, "format");
    bool is_csv = format && strcmp(format, "csv") == 0;
    if (format && !is_csv && strcmp(format, "jsonl") != 0)
        command_refuse(command, "--format is jsonl or csv, not '%.40s'", format);
    struct export export = {.frames_most = UINT64_MAX};
    int r = excerpt_open(&export.excerpt, command);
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
