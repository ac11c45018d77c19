/* Whose bus a reader or a producer accepts. Anybody can plant one in a shared directory. */
#pragma once

#include "base/paths.h"

/* From the caller's options. */
struct sb_trust {
    bool names_owner;
    uid_t owner;
};

static inline struct sb_trust sb_trust_of(uint32_t flags, uint32_t owner)
{
    return (struct sb_trust){flags & SNAPBUS_CHECK_OWNER, owner};
}

/* `file` is the region's. -EPERM says how to accept it. */
int sb_trust_check(const struct sb_trust *trust, const struct sb_paths *paths,
                   const struct stat *file);
