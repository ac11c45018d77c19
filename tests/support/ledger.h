/* A workload whose every state can be checked, whenever its writer was killed.
 *
 * Keys come in groups. A frame gives one group a new seed or deletes it, so each group is whole or
 * absent. The frame also puts the sum of all seeds, so the groups agree on one generation. Low
 * groups are far busier than high ones.
 */
#pragma once

#include "support/handles.h"

enum { LEDGER_WIDTH = 4, LEDGER_GROUPS_MAX = 2500 };

enum {
    LEDGER_CHURN = 1 << 0, /* keys are deleted, created again and grown */
};

struct ledger {
    snapbus_writer *writer;
    char prefix[32];
    uint32_t groups;
    uint32_t flags;
    uint64_t random;
    uint64_t sum;
    snapbus_slot *total;
    snapbus_slot *slots[LEDGER_GROUPS_MAX][LEDGER_WIDTH];
    uint64_t seeds[LEDGER_GROUPS_MAX];
};

/* Claims the prefix, and replaces its keys in one frame. Returns the result of the commit. */
int ledger_init(struct ledger *ledger, snapbus_writer *writer, const char *prefix, uint32_t groups,
                uint32_t flags);
int ledger_step(struct ledger *ledger);

struct audit {
    snapbus_snapshot *snapshot; /* of one ledger's prefix */
    uint64_t versions[LEDGER_GROUPS_MAX][LEDGER_WIDTH];
};

/* Refreshes the snapshot, and fails on a torn value, a half frame, a mix of generations, or a
 * version that went back. Returns the number of changes. */
int audit_step(struct audit *audit);

/* The same for a feed of one ledger's prefix. */
struct feed_audit {
    snapbus_feed *feed;
    uint64_t generation;
    struct audited_key {
        uint64_t version; /* the last that it had */
        uint64_t seed;    /* 0 while the key is absent */
        bool is_lost;
    } keys[LEDGER_GROUPS_MAX][LEDGER_WIDTH], total;
};

/* Takes one commit. It also fails on a version that is missing without a gap. */
void feed_audit_step(struct feed_audit *audit, uint32_t groups);
