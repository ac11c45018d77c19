/* The claims that a producer holds or has asked for, so that it can renew them. All zero is none.
 */
#pragma once

#include "base/table.h"
#include "codec/frame.h"

struct sb_held_claims {
    struct sb_table patterns;
    struct sb_buffer requests; /* those without an outcome, in the order of their commits */
    bool has_released;
};

static inline bool sb_held_any(const struct sb_held_claims *held)
{
    return held->patterns.count;
}

/* Whether it holds, or has asked for, exactly this pattern. */
bool sb_held_has(const struct sb_held_claims *held, const char *pattern);

/* Notes a claim or a release that the producer's commit with this number asks for. */
int sb_held_add(struct sb_held_claims *held, const struct sb_record *record, uint64_t commit);

/* Forgets the claims of the commits after `commit`, which did not happen. */
void sb_held_drop_after(struct sb_held_claims *held, uint64_t commit);

/* Forgets the claim of one commit, whose outcome is unknown. */
void sb_held_drop(struct sb_held_claims *held, uint64_t commit);
void sb_held_clear(struct sb_held_claims *held);

/* The claims of the commits up to `commit` that still waited were granted by this bus time. */
void sb_held_grant(struct sb_held_claims *held, uint64_t commit, int64_t granted_ns);

/* Appends a record that renews each granted claim, and one that releases all others if there can be
 * any. */
int sb_held_renew(const struct sb_held_claims *held, struct sb_buffer *out);
