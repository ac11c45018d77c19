#include "claims.h"

#include <stdlib.h>

#include "cli/log.h"

static const struct claim *find_rival(const struct producers *all, const struct producer *producer,
                                      struct sb_pattern pattern)
{
    const struct claim *claim = all->claims;
    while (claim && (claim->owner == producer || claim->owner->being_replaced ||
                     !sb_pattern_overlaps(claim->pattern, pattern)))
        claim = claim->next;
    return claim;
}

static int fail_claimed(int error, const struct claim *rival)
{
    return sb_fail(error, "'%s' is claimed by another producer, pid %d", rival->text,
                   rival->owner->client->pid);
}

int claims_permit(const struct producers *all, const struct producer *producer,
                  struct sb_pattern pattern)
{
    const struct claim *rival = find_rival(all, producer, pattern);
    if (rival)
        return fail_claimed(EPERM, rival);
    return 0;
}

int claims_prepare(struct producers *all, struct producer *producer, const char *pattern,
                   uint32_t flags, struct claim **claim)
{
    struct sb_pattern parsed;
    if (sb_pattern_parse(pattern, &parsed) < 0)
        return -EBADMSG;
    const struct claim *rival = find_rival(all, producer, parsed);
    if (rival && !(flags & SNAPBUS_TAKE_OVER))
        return fail_claimed(EBUSY, rival);
    struct claim *made = *claim = malloc(sizeof *made + strlen(pattern) + 1);
    if (!made)
        return sb_fail_memory();
    *made = (struct claim){.owner = producer, .pattern = parsed};
    made->pattern.text = memcpy(made->text, pattern, strlen(pattern) + 1);
    for (; rival; rival = find_rival(all, producer, parsed))
        rival->owner->being_replaced = true;
    return 0;
}

void claims_settle(struct producers *all, struct claim *claim, bool granted)
{
    for (struct producer *producer = all->first; producer; producer = producer->next) {
        if (producer->being_replaced && granted) {
            sb_log("pid %d takes '%s' over from pid %d", claim->owner->client->pid, claim->text,
                   producer->client->pid);
            claims_fence(all, producer);
        }
        producer->being_replaced = false;
    }
    all->claims_serial++;
    for (const struct claim *held = all->claims; granted && held; held = held->next)
        granted = !sb_pattern_covers(held->pattern, claim->pattern);
    if (!granted) {
        free(claim);
        return;
    }
    claim->next = all->claims;
    all->claims = claim;
}

void claims_release(struct producers *all, const struct producer *producer)
{
    for (struct claim **place = &all->claims, *claim; (claim = *place);) {
        if (claim->owner == producer) {
            *place = claim->next;
            free(claim);
        } else {
            place = &claim->next;
        }
    }
}

void claims_fence(struct producers *all, struct producer *producer)
{
    claims_release(all, producer);
    producer->fenced = true;
    sb_atomic_store(&producer->ring->fenced, 1, relaxed);
}
