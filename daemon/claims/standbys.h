/* The claimants that wait for a claim, in the order in which they began to.
 *
 * A standby's frame stays undone, and is tried again when nothing is in its way.
 * producer/standby.h has the other side.
 */
#pragma once

#include "claims/claims.h"

static inline struct claimant **standbys_list(const struct claims *claims)
{
    return SB_ARRAY(struct claimant *, &claims->standbys);
}

static inline size_t standbys_count(const struct claims *claims)
{
    return SB_LENGTH(struct claimant *, &claims->standbys);
}

/* The claimant has waited since a bus time. This takes over the claim, which is not in force. */
int standbys_add(struct claims *claims, struct claimant *claimant, struct claim *claim,
                 int64_t since_ns);

/* It does nothing unless the claimant stands by. */
void standbys_remove(struct claims *claims, struct claimant *claimant);

/* A standby that comes before the claimant for any of these keys, or NULL. A standby that waits for
 * the claimant itself does not count. `since_ns` is 0 for a claimant that does not want to wait. */
struct claimant *standbys_find_earlier(const struct claims *claims, const struct claimant *claimant,
                                       struct sb_pattern pattern, int64_t since_ns);

/* Notifies the standbys whose way has become free. */
void standbys_check(struct claims *claims);
