/* A snapshot: private copies of many keys, all at one generation. */
#pragma once

#include "reader/members.h"
#include "reader/reader.h"

/* What the snapshot knows of one entry of the directory. */
struct sb_tracked_entry {
    struct sb_member *member; /* NULL if the entry is empty or its key does not match */
    struct sb_block *block;   /* the member's, so that both can be fetched at once */
    uint64_t known;           /* the incarnation for which that holds, plus one; or 0 */
    uint32_t visited;         /* the last round that visited it */
    uint32_t heat;            /* how often the journal named it; 0 unless it is on the dirty list */
};

struct snapbus_snapshot {
    const snapbus_reader *reader;
    uint64_t mapping;
    struct sb_filter filter;
    struct sb_members members;
    struct sb_tracked_entry *entries;
    struct sb_buffer dirty; /* entries to visit in the coming round */
    struct sb_buffer order; /* those of the present round, the hottest first */
    uint64_t at;            /* the generation of the last round */
    uint64_t position;      /* in the journal: the first record above `at` */
    uint64_t generation;
    uint64_t deleted_generation;
    int64_t now_ns;
    uint32_t round;
    bool with_values;
    bool takes_newest; /* for a watch: each key's newest version will do */
    bool started;      /* `at` and `position` hold */
    bool shown;        /* a refresh has succeeded on this bus */
    bool valid;
    bool has_ages;
    char text[SNAPBUS_KEY_MAX + SNAPBUS_TYPE_MAX + 2];
};

/* Brings the members to one generation, `at`. In catch_up.c. */
int sb_snapshot_catch_up(snapbus_snapshot *snapshot);
