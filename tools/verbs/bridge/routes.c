#include "verbs/bridge/routes.h"

#include "support/command.h"

bool routes_next(struct routes *routes, struct route *route)
{
    *route = (struct route){0};
    if ((size_t)(routes->end - routes->at) <= sizeof route->bus_id)
        return false;
    const char *text = routes->at + sizeof route->bus_id;
    const char *end = memchr(text, '\0', (size_t)(routes->end - text));
    if (!end || sb_pattern_parse(text, &route->pattern) < 0)
        return false;
    memcpy(&route->bus_id, routes->at, sizeof route->bus_id);
    routes->at = end + 1;
    return true;
}

static void append(struct sb_buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(must(sb_buffer_extend(buffer, size)), data, size);
}

static void append_pattern(struct sb_buffer *buffer, struct sb_pattern pattern)
{
    append(buffer, pattern.text, pattern.size);
    append(buffer, "*", pattern.prefix);
    append(buffer, "", 1);
}

void routes_add(struct sb_buffer *list, const char *prefix, struct route route)
{
    if (strlen(prefix) + route.pattern.size > SNAPBUS_KEY_MAX)
        return;
    append(list, &route.bus_id, sizeof route.bus_id);
    append(list, prefix, strlen(prefix));
    append_pattern(list, route.pattern);
}

void routes_add_within(struct sb_buffer *list, const char *prefix, const struct sb_filter *filter,
                       struct route route)
{
    if (sb_filter_covers(filter, route.pattern)) {
        routes_add(list, prefix, route);
        return;
    }
    for (size_t i = 0; i < filter->count; i++)
        if (sb_pattern_covers(route.pattern, filter->patterns[i]))
            routes_add(list, prefix, (struct route){route.bus_id, filter->patterns[i]});
}

static bool is_of(const struct wire_call *importer, uint64_t bus_id)
{
    for (size_t i = 0; i < SB_COUNT(importer->bus_ids); i++)
        if (importer->bus_ids[i] == bus_id)
            return true;
    return false;
}

void routes_find_passed(struct routes routes, const struct wire_call *importer,
                        struct sb_buffer *patterns)
{
    for (struct route route; routes_next(&routes, &route);)
        if (is_of(importer, route.bus_id))
            append_pattern(patterns, route.pattern);
}
