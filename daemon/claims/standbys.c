#include "claims/standbys.h"

void standbys_remove(struct claims *claims, struct claimant *claimant)
{
    if (!claimant->awaited)
        return;
    claims_discard(claims, claimant->awaited);
    claimant->awaited = NULL;
    struct claimant **list = standbys_list(claims);
    size_t kept = 0;
    for (size_t i = 0; i < standbys_count(claims); i++)
        if (list[i] != claimant)
            list[kept++] = list[i];
    claims->standbys.size = kept * sizeof(struct claimant *);
    claims->standbys_have_changed = true;
}

int standbys_add(struct claims *claims, struct claimant *claimant, struct claim *claim,
                 int64_t since_ns)
{
    if (claimant->awaited) {
        claims_discard(claims, claim);
        return 0;
    }
    if (!sb_buffer_extend(&claims->standbys, sizeof(struct claimant *))) {
        claims_discard(claims, claim);
        return -ENOMEM;
    }
    claimant->awaited = claim;
    claimant->since_ns = since_ns;
    struct claimant **list = standbys_list(claims);
    size_t place = standbys_count(claims) - 1;
    for (; place && list[place - 1]->since_ns > since_ns; place--)
        list[place] = list[place - 1];
    list[place] = claimant;
    claims->standbys_have_changed = true;
    return 0;
}

/* Whether the standby at this place is queued behind one that is marked. */
static bool follows_marked(const struct claims *claims, size_t place)
{
    struct claimant *const *list = standbys_list(claims);
    struct sb_pattern wanted = list[place]->awaited->pattern;
    for (size_t i = 0; i < place; i++)
        if (list[i]->is_marked && sb_pattern_overlaps(list[i]->awaited->pattern, wanted))
            return true;
    return false;
}

/* It marks those that wait for `claimant`, directly or not: to wait for them would never end. */
struct claimant *standbys_find_earlier(const struct claims *claims, const struct claimant *claimant,
                                       struct sb_pattern pattern, int64_t since_ns)
{
    if (claimant->awaited)
        since_ns = claimant->since_ns;
    bool any_marked = false;
    for (size_t i = 0; i < standbys_count(claims); i++) {
        struct claimant *other = standbys_list(claims)[i];
        if (other == claimant || (since_ns && other->since_ns > since_ns))
            break;
        struct sb_pattern wanted = other->awaited->pattern;
        other->is_marked = claims_overlap_own(claims, claimant->holder, wanted) ||
                           (any_marked && follows_marked(claims, i));
        any_marked |= other->is_marked;
        if (!other->is_marked && sb_pattern_overlaps(wanted, pattern))
            return other;
    }
    return NULL;
}

void standbys_check(struct claims *claims)
{
    if (!claims->standbys_have_changed && claims->endings_seen == claims->endings)
        return;
    claims->standbys_have_changed = false;
    claims->endings_seen = claims->endings;
    for (size_t i = 0; i < standbys_count(claims); i++) {
        struct claimant *standby = standbys_list(claims)[i];
        struct sb_pattern pattern = standby->awaited->pattern;
        if (!claims_has_rival(claims, standby->holder, pattern) &&
            !standbys_find_earlier(claims, standby, pattern, 0))
            claims_notify(claims, standby);
    }
}
