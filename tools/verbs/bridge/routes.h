/* Which buses the keys of a mirror have passed through, so that no key is sent back to one of them.
 *
 * A route is a pattern and a bus id. An importer keeps the routes of its keys in a key beside that
 * of the link: one from its source for each of its patterns, and those that the source has sent.
 * An exporter reads those keys at the same generation as the values. To each importer it sends
 * neither the keys nor the routes that lie under a route of that importer's bus.
 *
 * A list of routes is, for each, the 8 bytes of the id and the pattern with its zero byte. */
#pragma once

#include "base/buffer.h"
#include "base/names.h"
#include "verbs/bridge/wire.h"

struct route {
    uint64_t bus_id;
    struct sb_pattern pattern;
};

/* What is left of a list. */
struct routes {
    const char *at;
    const char *end;
};

static inline struct routes routes_in(const void *list, size_t size)
{
    return (struct routes){list, size ? (const char *)list + size : list};
}

/* Returns false at the end, and at anything that makes no sense. */
bool routes_next(struct routes *routes, struct route *route);

/* It leaves out a route whose pattern is too long with the prefix, since no key is under that. */
void routes_add(struct sb_buffer *list, const char *prefix, struct route route);

/* For an importer: adds a route of the source, narrowed to the importer's patterns. */
void routes_add_within(struct sb_buffer *list, const char *prefix, const struct sb_filter *filter,
                       struct route route);

/* For an exporter: the patterns whose keys have passed through the importer's bus, each with its
 * zero byte. */
void routes_find_passed(struct routes routes, const struct wire_call *importer,
                        struct sb_buffer *patterns);
