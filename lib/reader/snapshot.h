/* A snapshot: private copies of many keys, all at one generation. */
#pragma once

#include "reader/entry_map.h"
#include "reader/members.h"
#include "reader/reader.h"

struct snapbus_snapshot {
    snapbus_reader *reader;
    uint64_t mapping;
    uint64_t bus_id; /* of that mapping */
    struct sb_filter filter;
    snapbus_type *type; /* NULL for any */
    struct sb_members members;
    struct sb_entry_map map;
    bool with_values;
    bool notices_stale;
    bool takes_newest; /* for a watch: each key's newest version will do */

    /* For catching up. Both lists of entries have room for every member. */
    struct sb_buffer dirty; /* for the coming round */
    struct sb_buffer order; /* for the present one */
    uint64_t round;
    uint64_t at;       /* the generation of the last round */
    uint64_t position; /* in the journal: the first record that has not been taken */
    bool started;      /* there has been a round, and `at` holds */
    bool lapped;       /* the journal has lost records since then */
    bool incomplete;   /* that round lost an entry */

    /* Of the last refresh. */
    uint64_t generation;
    uint64_t deleted_generation;
    int64_t now_ns;
    int64_t stale_at_ns; /* no value that is not yet listed turns stale before it */
    size_t stale_count;  /* the values that it has found stale, for the first time */
    size_t change_count; /* the changes apart from those */
    bool valid;
    bool shown;          /* one has succeeded on this bus */
    bool counts_skipped; /* one had before it */
    bool has_ages;
    char text[SNAPBUS_KEY_MAX + SNAPBUS_TYPE_MAX + 2];
};

/* As snapbus_snapshot_refresh(), but it never reopens the reader. */
int sb_snapshot_refresh(snapbus_snapshot *snapshot);
