/* Which producer alone may write which keys.
 *
 * A claim belongs to a holder: a producer's session, which can be away from this daemon, or have
 * come from the last one. Invariants:
 * - The claims of different holders do not overlap. Where two would, the later grant wins, and the
 *   other holder is fenced: it loses all its claims, and is remembered until it ends.
 * - A holder ends when it hangs up by itself on a running daemon, unless it has said that it will
 *   return. While it is away, it ends when its presence lock goes: see producer/presence.h.
 * - An ephemeral claim that ends goes to `ended`, and keeps its record until its keys are deleted.
 *   No frame commits in between: see claims_reap().
 * - A key under an ephemeral claim has a mark in the region, from before the commit that brings the
 *   two together.
 *
 * This layer knows nothing of rings or sockets. Its caller learns from claims_take_notified() whom
 * to fence or to wake.
 */
#pragma once

#include "base/table.h"
#include "base/tree.h"
#include "claims/claim_log.h"
#include "system/deadlines.h"
#include "writer/daemon.h"

/* A connection, as far as claims concern it. The caller owns it, and sets the first three fields.
 */
struct claimant {
    uint64_t session;
    uint64_t connection; /* a number that no other connection has */
    pid_t pid;
    struct holder *holder; /* NULL until it claims */

    /* For standbys.h. */
    struct claim *awaited; /* NULL unless it stands by */
    int64_t since_ns;
    bool is_marked; /* during standbys_find_earlier() */

    bool is_notified;
    struct claimant *next_notified;
};

struct holder {
    struct sb_named named; /* by the bytes of `session` */
    struct holder *next;
    struct holder **place;
    struct claimant *claimant; /* NULL while it is away */
    struct claim *claims;
    uint64_t session;
    pid_t pid;
    bool fenced;
    uint32_t record;     /* in the log, once it is fenced */
    uint64_t last_sweep; /* so that a take-over goes through its claims once */

    /* For leases.h. */
    int64_t lease_ns; /* the shortest among its claims, or 0 */
    int64_t renewed_ns;
    uint32_t lease_place; /* among the deadlines */
    bool is_excused;      /* it has had more time since it last committed */
};

struct claim {
    struct sb_pattern pattern; /* first, as the tree's leaf */
    struct sb_branch *branch;  /* for the tree; NULL while the claim is in force */
    struct claim *next;        /* of its holder */
    struct claim **place;
    struct holder *holder; /* NULL once it has ended */
    struct sb_terms terms;
    uint32_t flags;      /* SNAPBUS_EPHEMERAL */
    uint64_t connection; /* the one that last asked for it */
    uint32_t record;     /* in the log */
    char text[];
};

struct claims {
    snapbus_writer *writer;
    int directory; /* of buses, for the presence locks */
    struct holder *holders;
    struct sb_table sessions;
    struct sb_tree in_force;
    size_t ephemeral_count; /* of the claims in force */
    struct claim *ended;
    struct deadlines lease_looks;
    struct claim_log log;
    struct claimant *notified;

    /* For absences.h. */
    struct holder *next_to_check; /* NULL between two sweeps */
    bool has_new_absence;

    /* For standbys.h. */
    struct sb_buffer standbys; /* claimants, in the order in which they began to wait */
    bool standbys_have_changed;
    uint64_t endings_seen; /* when the standbys were last checked */

    uint64_t serial;  /* changes when a key may have become forbidden to someone; never 0 */
    uint64_t changes; /* grants, and ends that a state file must show */
    uint64_t endings; /* of any claim */
    uint64_t sweeps;  /* calls of claims_stage_rivals_keys() */
    int64_t last_granted_ns;
};

void claims_init(struct claims *claims, snapbus_writer *writer);

/* Leaves the log as it is, for the next daemon. */
void claims_deinit(struct claims *claims);

/* Gives a claimant the claims that its session has, if any. No other claimant has that session. */
void claims_join(struct claims *claims, struct claimant *claimant);

/* For a claimant that is gone, and no standby. Unless it `may_return`, its claims end. No frame is
 * open. */
void claims_leave(struct claims *claims, struct claimant *claimant, bool may_return);

/* Gives a claimant that was fenced, or a standby whose way is free; or NULL. Take them all after
 * each call that can grant, fence or check, and before a claimant leaves. */
struct claimant *claims_take_notified(struct claims *claims);
void claims_notify(struct claims *claims, struct claimant *claimant);

static inline bool claimant_is_fenced(const struct claimant *claimant)
{
    return claimant->holder && claimant->holder->fenced;
}

/* Finds the holder of a session, or returns NULL. */
struct holder *claims_find_holder(const struct claims *claims, uint64_t session);

/* Returns NULL if memory has run out. */
struct holder *claims_add_holder(struct claims *claims, uint64_t session, pid_t pid);
void claims_fence(struct claims *claims, struct holder *holder);

/* The same, for a fencing that is new. It is logged and counted. */
void claims_expel(struct claims *claims, struct holder *holder, const char *reason);
void claims_count_failover(const struct claims *claims);

/* Ends a holder that is away and has no presence lock. Returns whether it did. */
bool claims_end_if_gone(struct claims *claims, struct holder *holder);

/* The same for the holders that would outrank a claim. */
void claims_end_absent_rivals(struct claims *claims, const struct claim *claim);

/* Whether another holder than `holder` has a claim on any key that matches. It does not look
 * whether a holder that is away has ended. */
bool claims_has_rival(const struct claims *claims, const struct holder *holder,
                      struct sb_pattern pattern);

/* A claim of another holder than `holder`, which may be NULL, on any key that matches; or NULL.
 * Claims of holders that `replacing` overlaps do not count, if that is not NULL. */
const struct claim *claims_find_rival(struct claims *claims, const struct holder *holder,
                                      struct sb_pattern pattern, const struct claim *replacing);

/* Whether a claimant has hung up, and its last frames come before those of the one that asks. */
typedef bool claimant_goes_first(const struct claimant *other, const struct claimant *asking);

/* Such a claimant among those that hold a claim which overlaps this one, or NULL. */
struct claimant *claims_find_departing(const struct claims *claims, const struct claim *claim,
                                       claimant_goes_first *goes_first);

/* Makes a claim that is not yet in force. -EBADMSG: the pattern is bad. */
int claims_prepare(struct holder *holder, const char *pattern, struct claim **claim);

/* Dates the claim, and logs it so that it counts from the bus's next commit on. */
int claims_propose(struct claims *claims, struct claim *claim);

/* Puts a claim in force, and fences its rivals. If one of those has a later grant, it fences the
 * claim's own holder instead. It takes over the claim. */
void claims_grant(struct claims *claims, struct claim *claim);
void claims_discard(struct claims *claims, struct claim *claim);

/* Ends the holder's claim of this pattern, if it has one; or those that `connection` has not asked
 * for.
 */
void claims_release(struct claims *claims, struct holder *holder, const char *pattern);
void claims_release_others(struct claims *claims, struct holder *holder, uint64_t connection);

/* Whether the holder, which may be NULL, has a claim on any key that matches. */
bool claims_overlap_own(const struct claims *claims, const struct holder *holder,
                        struct sb_pattern pattern);

/* For a take-over: stages the deletion of the ephemeral keys of the holders that it will fence.
 * After its commit and grant, their claims are only to be forgotten. */
void claims_stage_rivals_keys(struct claims *claims, const struct claim *claim);
void claims_forget_ended(struct claims *claims);

/* Before a frame's commit: marks its new keys if they are under an ephemeral claim, and the keys
 * of the claim that it asks for. `coming` is that claim, or NULL. */
void claims_mark_frame(const struct claims *claims, const struct claim *coming);

/* Puts right the marks of the keys that match. */
void claims_mark_keys(const struct claims *claims, struct sb_pattern pattern);

/* Deletes the keys of the ended claims in one commit. No frame is open. With `spare_claimed` it
 * leaves out patterns that are claimed again, whose keys a take-over's frame has deleted already.
 */
void claims_reap(struct claims *claims, bool spare_claimed);
