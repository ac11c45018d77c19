#include "standbys.h"

#include "turns.h"

/* Nothing tells the daemon when a holder that has no connection ends. */
#define AWAY_INTERVAL_NS (20 * SB_MILLISECOND)

void standbys_remove(struct producers *all, struct producer *producer)
{
    if (!producer->standby.claim)
        return;
    claims_discard(all->claims, producer->standby.claim);
    producer->standby.claim = NULL;
    producer_list_remove(&all->standbys, producer);
    all->standbys_due_ns = 0;
}

void standbys_add(struct producers *all, struct producer *producer, struct claim *claim)
{
    if (producer->standby.claim) {
        claims_discard(all->claims, claim);
        return;
    }
    producer->standby = (struct standby){claim, standby_since_ns(producer)};
    producer_list_add(&all->standbys, producer);
    struct producer **list = producer_list(&all->standbys);
    size_t place = producer_count(&all->standbys) - 1;
    for (; place && list[place - 1]->standby.since_ns > producer->standby.since_ns; place--)
        list[place] = list[place - 1];
    list[place] = producer;
    all->standbys_due_ns = 0;
}

/* Whether the standby at this place is queued behind one that is marked. */
static bool follows_marked(const struct producers *all, size_t place)
{
    struct producer *const *list = producer_list(&all->standbys);
    struct sb_pattern wanted = list[place]->standby.claim->pattern;
    for (size_t i = 0; i < place; i++)
        if (list[i]->standby.is_marked &&
            sb_pattern_overlaps(list[i]->standby.claim->pattern, wanted))
            return true;
    return false;
}

/* It marks those that wait for `producer`, directly or not: to wait for them would never end. */
struct producer *standbys_find_earlier(const struct producers *all, const struct producer *producer,
                                       struct sb_pattern pattern)
{
    int64_t since_ns =
        producer->standby.claim ? producer->standby.since_ns : standby_since_ns(producer);
    bool any_marked = false;
    for (size_t i = 0; i < producer_count(&all->standbys); i++) {
        struct producer *other = producer_list(&all->standbys)[i];
        if (other == producer || (since_ns && other->standby.since_ns > since_ns))
            break;
        struct sb_pattern wanted = other->standby.claim->pattern;
        other->standby.is_marked = claims_overlap_own(all->claims, producer->holder, wanted) ||
                                   (any_marked && follows_marked(all, i));
        any_marked |= other->standby.is_marked;
        if (!other->standby.is_marked && sb_pattern_overlaps(wanted, pattern))
            return other;
    }
    return NULL;
}

int64_t standbys_check(struct producers *all, int64_t now_ns)
{
    struct claims *claims = all->claims;
    if (now_ns < all->standbys_due_ns && all->endings_seen == claims->endings)
        return all->standbys_due_ns;
    all->endings_seen = claims->endings;
    all->standbys_due_ns = INT64_MAX;
    for (size_t i = 0; i < producer_count(&all->standbys); i++) {
        struct producer *producer = producer_list(&all->standbys)[i];
        struct sb_pattern pattern = producer->standby.claim->pattern;
        const struct claim *rival = claims_find_rival(claims, producer->holder, pattern, NULL);
        if (rival && !rival->holder->producer)
            all->standbys_due_ns = now_ns + AWAY_INTERVAL_NS;
        if (producer->fenced || (!rival && !standbys_find_earlier(all, producer, pattern)))
            turns_activate(all, producer);
    }
    claims_reap(claims, false);
    return all->endings_seen == claims->endings ? all->standbys_due_ns : now_ns;
}
