#include "claims/leases.h"

#include "cli/log.h"

/* A look that comes later than this shows that the daemon was held up. */
#define LATE_NS (20 * SB_MILLISECOND)

static void schedule(struct claims *claims, struct holder *holder)
{
    int64_t due_ns = holder->renewed_ns + holder->lease_ns;
    if (!holder->lease_ns || (holder->look_at_ns && holder->look_at_ns <= due_ns))
        return;
    if (deadlines_add(&claims->lease_looks, (struct deadline){due_ns, holder->session}) == 0)
        holder->look_at_ns = due_ns;
    else
        sb_log("the lease of pid %d is not kept: %s", holder->pid, snapbus_error());
}

void leases_note(struct claims *claims, struct holder *holder)
{
    leases_renew(claims, holder);
    schedule(claims, holder);
}

void leases_start(struct claims *claims)
{
    int64_t start_ns = sb_now_ns() + 2 * SB_TICK_NS;
    for (struct holder *holder = claims->holders; holder; holder = holder->next) {
        holder->renewed_ns = start_ns;
        schedule(claims, holder);
    }
}

static void look_at(struct claims *claims, struct holder *holder, int64_t due_ns, int64_t now_ns,
                    claimant_has_commits *has_commits)
{
    const struct claimant *claimant = holder->claimant;
    if (claimant && !claimant->awaited && has_commits(claimant)) {
        holder->renewed_ns = now_ns;
        holder->is_excused = false;
    } else if (now_ns - due_ns > LATE_NS && !holder->is_excused) {
        holder->renewed_ns = now_ns;
        holder->is_excused = true;
    }
    if (now_ns < holder->renewed_ns + holder->lease_ns) {
        schedule(claims, holder);
        return;
    }
    sb_log("the lease of pid %d has lapsed", holder->pid);
    claims_fence(claims, holder);
    claims->changes++;
}

void leases_check(struct claims *claims, int64_t now_ns, claimant_has_commits *has_commits)
{
    while (deadlines_next_ns(&claims->lease_looks) <= now_ns) {
        struct deadline look = deadlines_take(&claims->lease_looks);
        struct holder *holder = claims_find_holder(claims, look.id);
        if (!holder || holder->look_at_ns != look.due_ns)
            continue;
        holder->look_at_ns = 0;
        if (holder->lease_ns)
            look_at(claims, holder, look.due_ns, now_ns, has_commits);
    }
    claims_reap(claims, false);
}
