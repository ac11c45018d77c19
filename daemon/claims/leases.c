#include "claims/leases.h"

#include "cli/log.h"

static void schedule(struct claims *claims, struct holder *holder)
{
    struct deadline look = {holder->renewed_ns + holder->lease_ns, &holder->lease_place};
    if (holder->lease_ns && deadlines_add(&claims->lease_looks, look) < 0)
        sb_log("the lease of pid %d is not kept: %s", holder->pid, snapbus_error());
}

void leases_note(struct claims *claims, struct holder *holder)
{
    leases_renew(claims, holder);
    schedule(claims, holder);
}

void leases_start(struct claims *claims)
{
    int64_t start_ns = sb_now_ns() + RETURN_NS;
    for (struct holder *holder = claims->holders; holder; holder = holder->next) {
        holder->renewed_ns = start_ns;
        schedule(claims, holder);
    }
}

static void look_at(struct claims *claims, struct holder *holder, int64_t due_ns, int64_t now_ns,
                    claimant_is_waiting *is_waiting)
{
    const struct claimant *claimant = holder->claimant;
    if (claimant && !claimant->awaited && is_waiting(claimant)) {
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
    claims_expel(claims, holder, "its lease has lapsed");
}

void leases_check(struct claims *claims, int64_t now_ns, claimant_is_waiting *is_waiting)
{
    while (deadlines_next_ns(&claims->lease_looks) <= now_ns) {
        struct deadline look = deadlines_take(&claims->lease_looks);
        struct holder *holder = (void *)((char *)look.place - offsetof(struct holder, lease_place));
        if (holder->lease_ns)
            look_at(claims, holder, look.due_ns, now_ns, is_waiting);
    }
    claims_reap(claims, false);
}
