/* A snapshot: private copies of many keys, all at one generation. */
#pragma once

#include "codec/plan.h"
#include "reader/entry_map.h"
#include "reader/identities.h"
#include "reader/members.h"
#include "reader/reader.h"
#include "region/log.h"

struct snapbus_snapshot {
    snapbus_reader *reader;
    uint64_t mapping;
    uint64_t bus_id; /* of that mapping */
    struct sb_filter filter;
    snapbus_type *type; /* NULL for any */
    struct sb_plan plan;
    const char *planned; /* the type in the region that `plan` was made for, or NULL */
    struct sb_members members;
    struct sb_entry_map map;
    struct sb_identities writers;
    bool with_values;
    bool notices_stale;
    bool takes_newest;     /* for a watch: each key's newest version will do */
    bool takes_only_names; /* for a feed: the members have no versions */

    /* For a save: a key is a member only if it has changed after `left_out_to`. */
    bool takes_only_changes;
    uint64_t left_out_to;

    /* For catching up. Both lists of entries have room for every member. */
    struct sb_buffer dirty; /* for the coming round */
    struct sb_buffer order; /* for the present one */
    uint64_t round;
    uint64_t at;                 /* the generation of the last round */
    struct sb_log_place reached; /* the place in the log after that round's generation */
    struct sb_log_place place;   /* the commits up to it have been taken from the log */
    bool started;                /* there has been a round, and `at` holds */
    bool lapped;                 /* the log cannot tell what has changed since then */
    bool was_resized;            /* since the last refresh that succeeded */
    bool incomplete;             /* that round lost an entry */

    /* Of the last refresh. */
    uint64_t generation;
    uint64_t deleted_generation;
    int64_t now_ns;
    int64_t time_offset_ns; /* with which the members have their times */
    int64_t stale_at_ns;    /* no value that is not yet listed turns stale before it */
    size_t stale_count;     /* the values that it has found stale, for the first time */
    size_t change_count;    /* the changes apart from those */
    bool valid;
    bool shown;          /* one has succeeded on this bus */
    bool counts_skipped; /* one had before it */
    bool has_ages;
    char text[SNAPBUS_KEY_MAX + SNAPBUS_TYPE_MAX + 2];
};

/* As snapbus_snapshot_refresh(), but it never reopens the reader. A new snapshot can be given the
 * `place` that it is to show, and then fails with -EAGAIN unless the region still has that state.
 */
int sb_snapshot_refresh(snapbus_snapshot *snapshot, const struct sb_log_place *place);

/* A new snapshot of the same reader and patterns, with values or with `only_names`. */
int sb_snapshot_open_like(const snapbus_snapshot *other, bool only_names,
                          snapbus_snapshot **snapshot);

/* For a snapshot of every key, whose refresh has succeeded. It gives up its keys, and from now on
 * has only those that are put later. It cannot tell which of the others are deleted. */
void sb_snapshot_forget_keys(snapbus_snapshot *snapshot);

/* For such a snapshot: whether the next refresh would copy less than about this many bytes. */
bool sb_snapshot_has_few_changes(const snapbus_snapshot *snapshot, uint64_t bytes);
