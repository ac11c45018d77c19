#include "verbs/serve/site.h"

#include <stdlib.h>

#include "values/metrics.h"

int site_open(struct site *site, const struct command *command)
{
    site->series_max = flag_count(command, "max-series", SERIES_MAX_DEFAULT);
    buses_init(&site->buses, command, 0);
    for (size_t i = 0; i < site->buses.count; i++) {
        const struct command *own = &site->buses.all[i].command;
        command_check(command, sb_filter_init(&site->shown[i], own->operands, own->count));
    }
    return buses_open(&site->buses, true);
}

void site_close(struct site *site)
{
    for (size_t i = 0; i < site->buses.count; i++)
        sb_filter_deinit(&site->shown[i]);
    buses_deinit(&site->buses);
}

int site_look(struct site *site)
{
    int r = buses_look(&site->buses);
    site->status = buses_total(&site->buses);
    return r;
}

const char *site_locate(const struct site *site, const char *key, size_t *bus)
{
    for (*bus = 0; *bus < site->buses.count; ++*bus) {
        const char *prefix = site->buses.all[*bus].prefix;
        if (strncmp(key, prefix, strlen(prefix)) != 0)
            continue;
        const char *own = key + strlen(prefix);
        if (sb_key_check(own) < 0)
            return NULL;
        struct sb_pattern pattern = sb_pattern_of_key(own, strlen(own));
        return sb_filter_covers(&site->shown[*bus], pattern) ? own : NULL;
    }
    return NULL;
}

const struct snapbus_item *site_find(const struct site *site, const struct overview *overview,
                                     const char *key)
{
    size_t bus;
    const char *own = site_locate(site, key, &bus);
    if (!own || !overview->snapshots[bus])
        return NULL;
    return snapbus_snapshot_find(overview->snapshots[bus], own);
}

static void add_copy(struct sb_buffer *patterns, struct sb_pattern pattern)
{
    char *copy = must(malloc(pattern.size + 2));
    stpcpy(mempcpy(copy, pattern.text, pattern.size), pattern.prefix ? "*" : "");
    *(char **)must(sb_buffer_extend(patterns, sizeof copy)) = copy;
}

static int add_shown(struct sb_buffer *patterns, const struct sb_filter *shown, const char *text)
{
    struct sb_pattern pattern;
    int r = sb_pattern_parse(text, &pattern);
    if (r < 0)
        return r;
    if (sb_filter_covers(shown, pattern)) {
        add_copy(patterns, pattern);
        return 0;
    }
    for (size_t i = 0; i < shown->count; i++)
        if (sb_pattern_covers(pattern, shown->patterns[i]))
            add_copy(patterns, shown->patterns[i]);
    return 0;
}

int choice_add(struct choice *choice, const struct site *site, const char *text)
{
    if (++choice->given > REQUEST_PATTERNS_MAX)
        return sb_fail(E2BIG, "a request has at most %d patterns", REQUEST_PATTERNS_MAX);
    for (size_t i = 0; i < site->buses.count; i++) {
        const char *own = bus_pattern(&site->buses.all[i], text);
        int r = own ? add_shown(&choice->patterns[i], &site->shown[i], own) : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

void choice_add_key(struct choice *choice, const struct site *site, const char *key)
{
    size_t bus;
    const char *own = site_locate(site, key, &bus);
    if (own)
        add_copy(&choice->patterns[bus], sb_pattern_of_key(own, strlen(own)));
}

struct reading {
    struct choice *choice;
    const struct site *site;
    int result;
};

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t size)
{
    struct reading *reading = context;
    (void)kind, (void)name_size;
    if (strcmp(name, "pattern") != 0)
        return MHD_YES;
    if (!value || strlen(value) != size)
        reading->result = sb_fail(EINVAL, "a pattern is empty or has a zero byte");
    else
        reading->result = choice_add(reading->choice, reading->site, value);
    return reading->result < 0 ? MHD_NO : MHD_YES;
}

int choice_read_patterns(struct choice *choice, const struct site *site,
                         struct MHD_Connection *connection)
{
    struct reading reading = {choice, site};
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, take_parameter, &reading);
    if (reading.result < 0 || choice->given)
        return reading.result;
    return choice_add(choice, site, "*");
}

static size_t count_of(const struct choice *choice, size_t index)
{
    return SB_LENGTH(char *, &choice->patterns[index]);
}

void choice_deinit(struct choice *choice)
{
    for (size_t i = 0; i < BUSES_MAX; i++) {
        for (size_t j = 0; j < count_of(choice, i); j++)
            free(SB_ARRAY(char *, &choice->patterns[i])[j]);
        sb_buffer_free(&choice->patterns[i]);
    }
}

int choice_open_overview(const struct choice *choice, const struct site *site, uint32_t flags,
                         struct overview *overview)
{
    *overview = (struct overview){&site->buses};
    int r = 0;
    for (size_t i = 0; r == 0 && i < site->buses.count; i++)
        if (count_of(choice, i))
            r = overview_add(overview, i, SB_ARRAY(const char *, &choice->patterns[i]),
                             count_of(choice, i), flags);
    return r;
}

int choice_open_watches(const struct choice *choice, const struct site *site,
                        snapbus_watch *watches[BUSES_MAX])
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < site->buses.count; i++)
        if (count_of(choice, i))
            r = snapbus_watch_open(site->buses.all[i].reader,
                                   SB_ARRAY(const char *, &choice->patterns[i]),
                                   count_of(choice, i), NULL, &watches[i]);
    return r;
}

int choice_look(const struct choice *choice, const struct site *site, uint32_t flags,
                struct overview *overview)
{
    int r = choice_open_overview(choice, site, flags, overview);
    if (r < 0)
        return r;
    r = overview_refresh(overview);
    return SB_MIN(r, 0);
}

static uint64_t bytes_of(snapbus_snapshot *snapshot)
{
    uint64_t bytes = 0;
    for (size_t i = 0; snapshot && i < snapbus_snapshot_count(snapshot); i++)
        bytes += snapbus_snapshot_item(snapshot, i)->info.size;
    return bytes;
}

int site_check_size(const struct overview *overview, uint64_t *bytes)
{
    *bytes = 0;
    for (size_t i = 0; i < overview->buses->count; i++)
        *bytes += bytes_of(overview->snapshots[i]);
    if (*bytes > REQUEST_BYTES_MAX)
        return sb_fail(E2BIG,
                       "those values take %s, which is over the limit of 64 MiB: ask for fewer",
                       sb_format_size((double)*bytes).text);
    return 0;
}

int choice_check_size(const struct choice *choice, const struct site *site)
{
    struct overview overview;
    int r = choice_open_overview(choice, site, SNAPBUS_NO_VALUES, &overview);
    if (r == 0 && overview_refresh(&overview) > 0)
        r = site_check_size(&overview, &(uint64_t){0});
    overview_close(&overview);
    return r;
}
