#include <stdlib.h>

#include "support/excerpt.h"
#include "values/listing.h"
#include "values/print.h"
#include "verbs/verbs.h"

struct tally {
    struct sb_named named;
    char *type; /* the last one */
    uint64_t count;
    uint64_t skipped;
    uint64_t bytes;
    uint64_t version; /* the last one; 0 after a delete */
    int64_t first_ns;
    int64_t last_ns;
    char key[];
};

enum { GAPS_LISTED = 1000, GAPS_SHOWN = 10 };

struct dated_gap {
    int64_t date_ns;
    struct sb_loss loss;
    char key[SB_STREAM_KEY_MAX + 2];
};

struct summary {
    struct excerpt excerpt;
    struct sb_table table;
    struct sb_buffer tallies; /* pointers */
    uint64_t count;
    uint64_t skipped;
    int64_t end_ns;
    int64_t end_date_ns;
    struct sb_buffer gaps; /* the first few, as struct dated_gap */
    uint64_t gap_count;
};

static struct tally *add_tally(struct summary *summary, const char *key)
{
    size_t size = strlen(key);
    struct tally *made = must(calloc(1, sizeof *made + size + 1));
    memcpy(made->key, key, size + 1);
    made->first_ns = summary->end_ns;
    *(void **)must(sb_buffer_extend(&summary->tallies, sizeof(void *))) = made;
    return must(sb_table_insert(&summary->table, &made->named, made->key, size) < 0 ? NULL : made);
}

static void free_tally(void *named)
{
    free(((struct tally *)named)->type);
    free(named);
}

/* Format 1 does not count skipped versions, but their numbers are missing. */
static uint64_t skipped_before(const struct summary *summary, const struct tally *tally,
                               const struct snapbus_item *item)
{
    if (summary->excerpt.playback.archive.format > 1)
        return item->skipped;
    if (!tally->version || item->info.version <= tally->version)
        return 0;
    return item->info.version - tally->version - 1;
}

static void count_item(struct summary *summary, const struct snapbus_item *item)
{
    struct tally *tally = (void *)sb_table_find(&summary->table, item->key, strlen(item->key));
    if (item->info.flags & SNAPBUS_DELETED) {
        if (tally)
            tally->version = 0;
        return;
    }
    if (!tally)
        tally = add_tally(summary, item->key);
    if (!tally->type || strcmp(tally->type, item->type) != 0) {
        free(tally->type);
        tally->type = must(strdup(item->type));
    }
    uint64_t skipped = skipped_before(summary, tally, item);
    tally->count++;
    tally->skipped += skipped;
    tally->bytes += item->info.size;
    tally->version = item->info.version;
    tally->last_ns = summary->end_ns;
    summary->count++;
    summary->skipped += skipped;
}

static void count_gaps(struct summary *summary)
{
    for (struct sb_gap gap; excerpt_next_gap(&summary->excerpt, &gap);) {
        if (summary->gap_count++ >= GAPS_LISTED)
            continue;
        struct dated_gap *kept = must(sb_buffer_extend(&summary->gaps, sizeof *kept));
        *kept = (struct dated_gap){summary->end_date_ns, gap.loss};
        stpcpy(kept->key, gap.key);
    }
}

static int count_all(struct summary *summary)
{
    for (;;) {
        int r = excerpt_next_frame(&summary->excerpt);
        if (r <= 0)
            return r;
        summary->end_ns = summary->excerpt.playback.mark.wall_ns;
        summary->end_date_ns = excerpt_date(&summary->excerpt, summary->end_ns);
        count_gaps(summary);
        struct snapbus_item item;
        for (r = excerpt_next_item(&summary->excerpt, &item); r > 0;
             r = excerpt_next_item(&summary->excerpt, &item))
            count_item(summary, &item);
        if (r < 0)
            return r;
    }
}

static int by_key(const void *left, const void *right)
{
    return strcmp((*(struct tally *const *)left)->key, (*(struct tally *const *)right)->key);
}

/* Recorded versions a second, between its first and its last. */
static double rate_of(const struct tally *tally)
{
    int64_t span_ns = sb_time_subtract(tally->last_ns, tally->first_ns);
    return span_ns > 0 ? (double)(tally->count - 1) * 1e9 / (double)span_ns : 0;
}

static const char *kind_of(const struct sb_playback *playback)
{
    return playback->is_state_file ? "state file" : "recording";
}

static void print_as_json(const struct summary *summary)
{
    const struct excerpt *excerpt = &summary->excerpt;
    printf("{\"kind\":\"%s\",\"format\":%u,\"size\":%" PRIu64 ",\"cut\":%s,\"start_ns\":%" PRId64
           ",\"end_ns\":%" PRId64 ",\"frames\":%" PRIu64 ",\"count\":%" PRIu64
           ",\"skipped\":%" PRIu64 ",\"gap_count\":%" PRIu64 ",\"gaps\":[",
           kind_of(&excerpt->playback), excerpt->playback.archive.format,
           sb_playback_bytes(&excerpt->playback), excerpt->is_cut ? "true" : "false",
           excerpt->playback.start_date_ns, summary->end_date_ns, excerpt->frames, summary->count,
           summary->skipped, summary->gap_count);
    for (size_t i = 0; i < SB_LENGTH(struct dated_gap, &summary->gaps); i++) {
        const struct dated_gap *gap = &SB_ARRAY(struct dated_gap, &summary->gaps)[i];
        printf("%s{\"time_ns\":%" PRId64 ",", i ? "," : "", gap->date_ns);
        print_gap_fields(stdout, &(struct sb_gap){gap->loss, gap->key});
        putchar('}');
    }
    fputs("],\"keys\":[", stdout);
    for (size_t i = 0; i < summary->table.count; i++) {
        const struct tally *tally = SB_ARRAY(struct tally *, &summary->tallies)[i];
        fputs(i ? ",{\"key\":" : "{\"key\":", stdout);
        print_string(stdout, tally->key, strlen(tally->key));
        printf(",\"type\":\"%s\",\"count\":%" PRIu64 ",\"rate\":%.6g,\"skipped\":%" PRIu64
               ",\"bytes\":%" PRIu64 "}",
               tally->type, tally->count, rate_of(tally), tally->skipped, tally->bytes);
    }
    puts("]}");
}

static void print_heading(const struct summary *summary)
{
    const struct excerpt *excerpt = &summary->excerpt;
    const struct sb_playback *playback = &excerpt->playback;
    printf("%s '%s': format %u, %s%s\n", kind_of(playback), escaped(excerpt->path),
           playback->archive.format, sb_format_size((double)sb_playback_bytes(playback)).text,
           excerpt->is_cut ? ", cut short" : "");
    if (excerpt->frames)
        printf(
            "from %s to %s (%s)\n", date_text(playback->start_date_ns).text,
            date_text(summary->end_date_ns).text,
            sb_format_duration((double)sb_time_subtract(summary->end_ns, playback->start_ns)).text);
    printf("%s, ", count_text(excerpt->frames, "frame"));
    printf("%s of ", count_text(summary->count, "version"));
    printf("%s, %" PRIu64 " skipped, ", count_text(summary->table.count, "key"), summary->skipped);
    puts(count_text(summary->gap_count, "gap"));
}

static void print_gaps(const struct summary *summary)
{
    for (size_t i = 0; i < SB_MIN(summary->gap_count, GAPS_SHOWN); i++) {
        const struct dated_gap *gap = &SB_ARRAY(struct dated_gap, &summary->gaps)[i];
        printf("gap at %s: ", date_text(gap->date_ns).text);
        if (gap->loss.version)
            printf("version %" PRIu64, gap->loss.version);
        else if (gap->loss.from)
            printf("generations %" PRIu64 " to %" PRIu64, gap->loss.from, gap->loss.to);
        else
            fputs("a new bus took the place", stdout);
        printf(" of '%s'\n", escaped(gap->key));
    }
    if (summary->gap_count > GAPS_SHOWN)
        printf("and %" PRIu64 " more, which export shows\n", summary->gap_count - GAPS_SHOWN);
}

static void print_as_table(const struct summary *summary)
{
    struct tally **tallies = SB_ARRAY(struct tally *, &summary->tallies);
    int width = 3;
    for (size_t i = 0; i < summary->table.count; i++) {
        int needed = text_width(escaped(tallies[i]->key));
        width = SB_MAX(width, needed);
    }
    print_heading(summary);
    print_gaps(summary);
    terminal_colour(BOLD);
    int taken =
        printf("%-*s  %10s  %10s  %8s  %9s  ", width, "KEY", "COUNT", "RATE/s", "SKIPPED", "SIZE");
    fputs("TYPE", stdout);
    terminal_colour(PLAIN);
    putchar('\n');
    for (size_t i = 0; i < summary->table.count; i++) {
        const struct tally *tally = tallies[i];
        print_cell(stdout, escaped(tally->key), width);
        printf("%10" PRIu64 "  %10.1f  %8" PRIu64 "  %9s  ", tally->count, rate_of(tally),
               tally->skipped, sb_format_size((double)tally->bytes).text);
        print_cut(stdout, tally->type, value_width(taken));
        putchar('\n');
    }
}

static int summarize(struct summary *summary, const struct command *command)
{
    int r = excerpt_open(&summary->excerpt, command, 1);
    if (r < 0)
        return r;
    r = count_all(summary);
    if (r < 0)
        return r;
    if (summary->table.count)
        qsort(summary->tallies.data, summary->table.count, sizeof(void *), by_key);
    if (flag_text(command, "json"))
        print_as_json(summary);
    else
        print_as_table(summary);
    return 0;
}

static int run(const struct command *command)
{
    struct summary summary = {0};
    int r = summarize(&summary, command);
    excerpt_close(&summary.excerpt);
    sb_table_clear(&summary.table, free_tally);
    sb_buffer_free(&summary.tallies);
    sb_buffer_free(&summary.gaps);
    return r;
}

const struct verb info_verb = {
    .name = "info",
    .operands = "FILE [PATTERN...]",
    .summary = "Check a recording or a state file, and say what it holds",
    .details =
        "It gives the span, the gaps, and for each key its count, rate, skipped versions and type.",
    .examples = "  snapbus info flight.rec\n"
                "  snapbus info flight.rec --json | jq '.keys[] | select(.skipped > 0)'",
    .least = 1,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {{"json", NULL, "one object of JSON"}},
};
