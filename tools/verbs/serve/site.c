#include "verbs/serve/site.h"

#include <stdlib.h>

#include "support/command.h"

int site_look(struct site *site)
{
    site->status.struct_size = sizeof site->status;
    return snapbus_reader_status(site->reader, &site->status);
}

static void add_copy(struct choice *choice, struct sb_pattern pattern)
{
    char *copy = must(malloc(pattern.size + 2));
    stpcpy(mempcpy(copy, pattern.text, pattern.size), pattern.prefix ? "*" : "");
    *(char **)must(sb_buffer_extend(&choice->patterns, sizeof copy)) = copy;
}

int choice_add(struct choice *choice, const struct site *site, const char *text)
{
    struct sb_pattern pattern;
    if (++choice->given > REQUEST_PATTERNS_MAX)
        return sb_fail(E2BIG, "a request has at most %d patterns", REQUEST_PATTERNS_MAX);
    int r = sb_pattern_parse(text, &pattern);
    if (r < 0)
        return r;
    if (sb_filter_covers(&site->shown, pattern)) {
        add_copy(choice, pattern);
        return 0;
    }
    for (size_t i = 0; i < site->shown.count; i++)
        if (sb_pattern_covers(pattern, site->shown.patterns[i]))
            add_copy(choice, site->shown.patterns[i]);
    return 0;
}

struct reading {
    struct choice *choice;
    const struct site *site;
    const char *name;
    int result;
};

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t size)
{
    struct reading *reading = context;
    (void)kind, (void)name_size;
    if (strcmp(name, reading->name) != 0)
        return MHD_YES;
    if (!value || strlen(value) != size)
        reading->result = sb_fail(EINVAL, "a %s is empty or has a zero byte", name);
    else
        reading->result = choice_add(reading->choice, reading->site, value);
    return reading->result < 0 ? MHD_NO : MHD_YES;
}

int choice_read(struct choice *choice, const struct site *site, struct MHD_Connection *connection,
                const char *name)
{
    struct reading reading = {choice, site, name};
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, take_parameter, &reading);
    return reading.result;
}

static size_t count_of(const struct choice *choice)
{
    return SB_LENGTH(char *, &choice->patterns);
}

void choice_deinit(struct choice *choice)
{
    for (size_t i = 0; i < count_of(choice); i++)
        free(SB_ARRAY(char *, &choice->patterns)[i]);
    sb_buffer_free(&choice->patterns);
}

int choice_open_snapshot(const struct choice *choice, const struct site *site, uint32_t flags,
                         snapbus_snapshot **snapshot)
{
    struct snapbus_snapshot_options options = {sizeof options, flags};
    *snapshot = NULL;
    if (!count_of(choice))
        return 0;
    return snapbus_snapshot_open(site->reader, SB_ARRAY(const char *, &choice->patterns),
                                 count_of(choice), &options, snapshot);
}

int choice_open_watch(const struct choice *choice, const struct site *site, snapbus_watch **watch)
{
    *watch = NULL;
    if (!count_of(choice))
        return 0;
    return snapbus_watch_open(site->reader, SB_ARRAY(const char *, &choice->patterns),
                              count_of(choice), NULL, watch);
}

int site_check_size(snapbus_snapshot *snapshot, uint64_t *bytes)
{
    *bytes = 0;
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++)
        *bytes += snapbus_snapshot_item(snapshot, i)->info.size;
    if (*bytes > REQUEST_BYTES_MAX)
        return sb_fail(E2BIG,
                       "those values take %s, which is over the limit of 64 MiB: ask for fewer",
                       sb_format_size((double)*bytes).text);
    return 0;
}

int choice_check_size(const struct choice *choice, const struct site *site)
{
    snapbus_snapshot *snapshot;
    int r = choice_open_snapshot(choice, site, SNAPBUS_NO_VALUES, &snapshot);
    if (snapshot && snapbus_snapshot_refresh(snapshot) > 0)
        r = site_check_size(snapshot, &(uint64_t){0});
    snapbus_snapshot_close(snapshot);
    return r;
}
