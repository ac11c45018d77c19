#include "claims.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/list.h"
#include "cli/log.h"
#include "producer.h"
#include "producer/presence.h"

void claims_init(struct claims *claims, struct sb_host *host)
{
    *claims = (struct claims){.host = host, .log.fd = host->lock.fd, .serial = 1};
    claims->directory = open(host->paths.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void claims_deinit(struct claims *claims)
{
    for (struct holder *holder = claims->holders, *next; holder; holder = next) {
        next = holder->next;
        for (struct claim *claim = holder->claims, *after; claim; claim = after) {
            after = claim->next;
            free(claim);
        }
        free(holder);
    }
    claims->holders = NULL;
    claim_log_deinit(&claims->log);
    sb_close(&claims->directory);
}

struct holder *claims_find_holder(const struct claims *claims, uint64_t session)
{
    struct holder *holder = session ? claims->holders : NULL;
    while (holder && holder->session != session)
        holder = holder->next;
    return holder;
}

struct holder *claims_add_holder(struct claims *claims, uint64_t session, pid_t pid)
{
    struct holder *holder = malloc(sizeof *holder);
    if (!holder)
        return NULL;
    *holder = (struct holder){.session = session, .pid = pid, .record = CLAIM_LOG_NONE};
    SB_LIST_PUSH(&claims->holders, holder);
    return holder;
}

void claims_discard(struct claims *claims, struct claim *claim)
{
    claim_log_erase(&claims->log, &claim->record);
    free(claim);
}

static void release_claims(struct claims *claims, struct holder *holder)
{
    while (holder->claims) {
        struct claim *claim = holder->claims;
        holder->claims = claim->next;
        claims_discard(claims, claim);
    }
}

void claims_end_holder(struct claims *claims, struct holder *holder)
{
    release_claims(claims, holder);
    claim_log_erase(&claims->log, &holder->record);
    SB_LIST_REMOVE(holder);
    free(holder);
}

void claims_fence(struct claims *claims, struct holder *holder)
{
    holder->fenced = true;
    if (holder->producer) {
        holder->producer->fenced = true;
        sb_atomic_store(&holder->producer->ring->fenced, 1, relaxed);
    }
    /* One of its own records says so, since a new one could fail for lack of space. */
    if (holder->record == CLAIM_LOG_NONE && holder->claims) {
        holder->record = holder->claims->record;
        holder->claims->record = CLAIM_LOG_NONE;
    }
    struct claim_entry entry = {.holder = {.session = holder->session, .pid = holder->pid}};
    if (holder->session && claim_log_write(&claims->log, &entry, &holder->record) < 0)
        sb_log("%s", snapbus_error());
    release_claims(claims, holder);
}

static bool has_ended(const struct claims *claims, const struct holder *holder)
{
    return !holder->producer && !sb_presence_is_held(claims->directory, holder->session);
}

void claims_end_absent(struct claims *claims)
{
    for (struct holder *holder = claims->holders, *next; holder; holder = next) {
        next = holder->next;
        if (has_ended(claims, holder))
            claims_end_holder(claims, holder);
    }
}

/* The holder's latest claim on any key that matches. */
static const struct claim *find_overlap(const struct holder *holder, struct sb_pattern pattern)
{
    const struct claim *latest = NULL;
    for (const struct claim *claim = holder->claims; claim; claim = claim->next)
        if (sb_pattern_overlaps(claim->pattern, pattern) &&
            (!latest || claim->granted_ns > latest->granted_ns))
            latest = claim;
    return latest;
}

const struct claim *claims_find_rival(struct claims *claims, const struct holder *holder,
                                      struct sb_pattern pattern, const struct claim *replacing)
{
    for (struct holder *other = claims->holders, *next; other; other = next) {
        next = other->next;
        const struct claim *rival = other == holder ? NULL : find_overlap(other, pattern);
        if (!rival || (replacing && find_overlap(other, replacing->pattern)))
            continue;
        if (!has_ended(claims, other))
            return rival;
        claims_end_holder(claims, other);
    }
    return NULL;
}

int claims_prepare(struct holder *holder, const char *pattern, struct claim **claim)
{
    struct sb_pattern parsed;
    if (sb_pattern_parse(pattern, &parsed) < 0)
        return -EBADMSG;
    struct claim *made = malloc(sizeof *made + strlen(pattern) + 1);
    if (!made)
        return sb_fail_memory();
    *made = (struct claim){.holder = holder, .record = CLAIM_LOG_NONE, .pattern = parsed};
    stpcpy(made->text, pattern);
    made->pattern.text = made->text;
    *claim = made;
    return 0;
}

static int log_claim(struct claims *claims, struct claim *claim, uint64_t generation)
{
    const struct holder *holder = claim->holder;
    if (!holder->session)
        return 0;
    struct claim_entry entry = {.holder = {holder->session, claim->granted_ns, holder->pid},
                                .bus_id = claims->host->store->region.bus_id,
                                .generation = generation};
    stpcpy(entry.pattern, claim->text);
    return claim_log_write(&claims->log, &entry, &claim->record);
}

int claims_propose(struct claims *claims, struct claim *claim)
{
    struct sb_store *store = claims->host->store;
    int64_t now_ns = sb_store_now(store);
    claim->granted_ns = SB_MAX(now_ns, claims->last_granted_ns + 1);
    return log_claim(claims, claim, store->generation + 1);
}

static bool is_outranked(const struct claims *claims, const struct claim *claim)
{
    for (const struct holder *other = claims->holders; other; other = other->next) {
        const struct claim *rival = find_overlap(other, claim->pattern);
        if (other != claim->holder && rival && rival->granted_ns >= claim->granted_ns)
            return true;
    }
    return false;
}

/* Whether its holder has these keys already, by a grant that is no earlier. */
static bool is_covered(const struct claim *claim)
{
    for (const struct claim *held = claim->holder->claims; held; held = held->next)
        if (sb_pattern_covers(held->pattern, claim->pattern) &&
            held->granted_ns >= claim->granted_ns)
            return true;
    return false;
}

/* Discards the holder's earlier grant of the same pattern. */
static void drop_earlier(struct claims *claims, const struct claim *claim)
{
    for (struct claim **place = &claim->holder->claims; *place; place = &(*place)->next) {
        struct claim *held = *place;
        if (strcmp(held->text, claim->text) == 0) {
            *place = held->next;
            claims_discard(claims, held);
            return;
        }
    }
}

void claims_grant(struct claims *claims, struct claim *claim)
{
    struct holder *holder = claim->holder;
    if (!holder->fenced && !is_covered(claim) && is_outranked(claims, claim))
        claims_fence(claims, holder);
    if (holder->fenced || is_covered(claim)) {
        claims_discard(claims, claim);
        return;
    }
    /* Before the rivals' records go: after a death here, the next daemon fences them. */
    if (log_claim(claims, claim, 0) < 0)
        sb_log("%s", snapbus_error());
    for (struct holder *other = claims->holders; other; other = other->next) {
        if (other == holder || !find_overlap(other, claim->pattern))
            continue;
        sb_log("pid %d takes '%s' over from pid %d", holder->pid, claim->text, other->pid);
        claims_fence(claims, other);
    }
    drop_earlier(claims, claim);
    claim->next = holder->claims;
    holder->claims = claim;
    claims->last_granted_ns = SB_MAX(claims->last_granted_ns, claim->granted_ns);
    claims->grants++;
    claims->serial++;
}
