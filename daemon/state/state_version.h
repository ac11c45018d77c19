/* How far the daemon's state has come: the version of everything that a state file holds. */
#pragma once

#include "claims/claims.h"

struct state_version {
    uint64_t generation;
    uint64_t claim_changes;
};

static inline struct state_version state_version_now(const struct claims *claims)
{
    return (struct state_version){sb_writer_generation(claims->writer), claims->changes};
}

static inline bool state_version_covers(struct state_version later, struct state_version earlier)
{
    return later.generation >= earlier.generation && later.claim_changes >= earlier.claim_changes;
}
