/* The exported bus: one copy of its keys, which all of the exporter's senders share. The exporter's
 * loop is its one writer.
 *
 * Each refresh that finds a change has a serial. The keys are listed by their last change, so a
 * sender finds what it lacks from the serial that it has, at a cost that follows those keys. */
#pragma once

#include "base/table.h"
#include "verbs/bridge/link.h"
#include "verbs/bridge/wire.h"

struct source_key {
    struct sb_named named;
    struct source_key *next, **place; /* towards earlier changes */
    uint64_t serial;
    const struct snapbus_item *item; /* NULL once it is deleted */
    char name[];
};

/* The caller sets the first part, `serial` and `floor` to 1, and the rest to zero. */
struct source {
    struct link *link;
    snapbus_reader *reader;
    struct sb_filter filter; /* of the keys that are exported */
    uint64_t exporter;
    int64_t beat_ns;
    uint64_t bus_id; /* 0 while there is no bus */
    enum source_state state;
    uint64_t events; /* rises when a key may have changed */

    snapbus_snapshot *snapshot;
    uint64_t copied_bus_id; /* these three are of the last refresh */
    uint64_t copied_events;
    int64_t copied_ns;
    uint64_t serial;
    uint64_t floor; /* a sender with a serial below this needs every key */
    struct sb_table keys;
    struct source_key *present; /* the latest change first */
    struct source_key *deleted;
    size_t deleted_count;

    struct sb_table route_keys;
    uint64_t route_keys_serial;
    struct sb_buffer routes; /* their lists, joined */
    uint64_t routes_serial;
};

static inline bool source_is_copied(const struct source *source)
{
    return source->copied_bus_id == source->bus_id && source->copied_events == source->events;
}

/* Returns 1 if the copy is of the present, and 0 if the bus cannot be copied now. */
int source_refresh(struct source *source);

/* Frees the copy. The next refresh makes another. */
void source_forget(struct source *source);
