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

struct survey {
    struct excerpt excerpt;
    struct sb_table table;
    struct sb_buffer tallies; /* pointers */
    uint64_t count;
    uint64_t skipped;
    int64_t end_ns;
};

static struct tally *add_tally(struct survey *survey, const char *key)
{
    size_t size = strlen(key);
    struct tally *made = must(calloc(1, sizeof *made + size + 1));
    memcpy(made->key, key, size + 1);
    made->first_ns = survey->end_ns;
    *(void **)must(sb_buffer_extend(&survey->tallies, sizeof(void *))) = made;
    return must(sb_table_insert(&survey->table, &made->named, made->key, size) < 0 ? NULL : made);
}

static void free_tally(void *named)
{
    free(((struct tally *)named)->type);
    free(named);
}

/* Format 1 does not count skipped versions, but their numbers are missing. */
static uint64_t skipped_before(const struct survey *survey, const struct tally *tally,
                               const struct snapbus_item *item)
{
    if (survey->excerpt.playback.archive.format > 1)
        return item->skipped;
    if (!tally->version || item->info.version <= tally->version)
        return 0;
    return item->info.version - tally->version - 1;
}

static void count_item(struct survey *survey, const struct snapbus_item *item)
{
    struct tally *tally = (void *)sb_table_find(&survey->table, item->key, strlen(item->key));
    if (item->info.flags & SNAPBUS_DELETED) {
        if (tally)
            tally->version = 0;
        return;
    }
    if (!tally)
        tally = add_tally(survey, item->key);
    if (!tally->type || strcmp(tally->type, item->type) != 0) {
        free(tally->type);
        tally->type = must(strdup(item->type));
    }
    uint64_t skipped = skipped_before(survey, tally, item);
    tally->count++;
    tally->skipped += skipped;
    tally->bytes += item->info.size;
    tally->version = item->info.version;
    tally->last_ns = survey->end_ns;
    survey->count++;
    survey->skipped += skipped;
}

static int count_all(struct survey *survey)
{
    for (;;) {
        int r = excerpt_next_frame(&survey->excerpt);
        if (r <= 0)
            return r;
        survey->end_ns = survey->excerpt.playback.mark.wall_ns;
        struct snapbus_item item;
        for (r = excerpt_next_item(&survey->excerpt, &item); r > 0;
             r = excerpt_next_item(&survey->excerpt, &item))
            count_item(survey, &item);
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

static void print_as_json(const struct survey *survey)
{
    const struct excerpt *excerpt = &survey->excerpt;
    printf("{\"kind\":\"%s\",\"format\":%u,\"size\":%" PRIu64 ",\"cut\":%s,\"start_ns\":%" PRId64
           ",\"end_ns\":%" PRId64 ",\"frames\":%" PRIu64 ",\"count\":%" PRIu64
           ",\"skipped\":%" PRIu64 ",\"keys\":[",
           kind_of(&excerpt->playback), excerpt->playback.archive.format,
           sb_playback_bytes(&excerpt->playback), excerpt->is_cut ? "true" : "false",
           excerpt->playback.start_ns, survey->end_ns, excerpt->frames, survey->count,
           survey->skipped);
    for (size_t i = 0; i < survey->table.count; i++) {
        const struct tally *tally = SB_ARRAY(struct tally *, &survey->tallies)[i];
        fputs(i ? ",{\"key\":" : "{\"key\":", stdout);
        print_string(stdout, tally->key, strlen(tally->key));
        printf(",\"type\":\"%s\",\"count\":%" PRIu64 ",\"rate\":%.6g,\"skipped\":%" PRIu64
               ",\"bytes\":%" PRIu64 "}",
               tally->type, tally->count, rate_of(tally), tally->skipped, tally->bytes);
    }
    puts("]}");
}

static void print_heading(const struct survey *survey)
{
    const struct excerpt *excerpt = &survey->excerpt;
    const struct sb_playback *playback = &excerpt->playback;
    printf("%s '%s': format %u, %s%s\n", kind_of(playback), escaped(excerpt->path),
           playback->archive.format, sb_format_size((double)sb_playback_bytes(playback)).text,
           excerpt->is_cut ? ", cut short" : "");
    if (excerpt->frames)
        printf(
            "from %s to %s (%s)\n", date_text(playback->start_ns).text,
            date_text(survey->end_ns).text,
            sb_format_duration((double)sb_time_subtract(survey->end_ns, playback->start_ns)).text);
    printf("%s, ", count_text(excerpt->frames, "frame"));
    printf("%s of ", count_text(survey->count, "version"));
    printf("%s, %" PRIu64 " skipped\n", count_text(survey->table.count, "key"), survey->skipped);
}

static void print_as_table(const struct survey *survey)
{
    struct tally **tallies = SB_ARRAY(struct tally *, &survey->tallies);
    int width = 3;
    for (size_t i = 0; i < survey->table.count; i++) {
        int needed = text_width(escaped(tallies[i]->key));
        width = SB_MAX(width, needed);
    }
    print_heading(survey);
    terminal_colour(BOLD);
    int taken =
        printf("%-*s  %10s  %10s  %8s  %9s  ", width, "KEY", "COUNT", "RATE/s", "SKIPPED", "SIZE");
    fputs("TYPE", stdout);
    terminal_colour(PLAIN);
    putchar('\n');
    for (size_t i = 0; i < survey->table.count; i++) {
        const struct tally *tally = tallies[i];
        print_cell(stdout, escaped(tally->key), width);
        printf("%10" PRIu64 "  %10.1f  %8" PRIu64 "  %9s  ", tally->count, rate_of(tally),
               tally->skipped, sb_format_size((double)tally->bytes).text);
        print_cut(stdout, tally->type, value_width(taken));
        putchar('\n');
    }
}

static int run(const struct command *command)
{
    struct survey survey = {0};
    int r = excerpt_open(&survey.excerpt, command);
    if (r == 0)
        r = count_all(&survey);
    if (r == 0 && survey.table.count)
        qsort(survey.tallies.data, survey.table.count, sizeof(void *), by_key);
    if (r == 0 && flag_text(command, "json"))
        print_as_json(&survey);
    else if (r == 0)
        print_as_table(&survey);
    excerpt_close(&survey.excerpt);
    sb_table_clear(&survey.table, free_tally);
    sb_buffer_free(&survey.tallies);
    return r;
}

const struct verb info_verb = {
    .name = "info",
    .operands = "FILE [PATTERN...]",
    .summary = "Check a recording or a state file, and say what it holds",
    .details = "It gives the span, and for each key its count, rate, skipped versions and type.",
    .examples = "  snapbus info flight.rec\n"
                "  snapbus info flight.rec --json | jq '.keys[] | select(.skipped > 0)'",
    .least = 1,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {{"json", NULL, "one object of JSON"}},
};
