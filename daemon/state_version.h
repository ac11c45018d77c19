/* How far the daemon's state has come: the version of everything that a state file holds. */
#pragma once

#include "claims.h"

struct state_version {
    uint64_t generation;
    uint64_t grants;
};

static inline struct state_version state_version_now(const struct claims *claims)
{
    return (struct state_version){claims->host->store->generation, claims->grants};
}

static inline bool state_version_covers(struct state_version later, struct state_version earlier)
{
    return later.generation >= earlier.generation && later.grants >= earlier.grants;
}
