/* The rows of the lists that a writer sends of its claims and its clients. */
#pragma once

#include "base/base.h"

struct sb_claim_row {
    int64_t age_ns; /* since the grant, or since the standby began to wait */
    int64_t lease_ns;
    int64_t left_ns; /* until its holder is fenced; 0 for never */
    int32_t pid;
    uint16_t flags; /* SNAPBUS_EPHEMERAL; SNAPBUS_WAIT for a standby */
    uint16_t is_away;
    char pattern[SNAPBUS_KEY_MAX + 9];
};

enum sb_client_kind { SB_A_PRODUCER = 1, SB_A_WATCH, SB_A_FEED };

struct sb_client_row {
    uint64_t number; /* that no other connection to this writer has had */
    uint64_t queued; /* a producer's bytes in its ring */
    uint64_t ring_size;
    uint64_t behind; /* the bus's commits that a feed has yet to pass */
    uint64_t lost;   /* a feed's commits in gaps, or gone from the log unread */
    int32_t pid;
    uint32_t kind;
    struct snapbus_identity identity;
    uint32_t pattern_count; /* those of a producer are its claims */
    char patterns[1024];    /* as many as fit, each ended by a zero byte, and then an empty one */
};
