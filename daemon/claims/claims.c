#include "claims/claims.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/list.h"
#include "cli/log.h"
#include "producer/presence.h"

void claims_init(struct claims *claims, snapbus_writer *writer)
{
    const struct sb_host *host = sb_writer_host(writer);
    *claims = (struct claims){.writer = writer, .log.fd = host->lock.fd, .serial = 1};
    claims->directory = open(host->paths.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void take_out_of_force(struct claims *claims, struct claim *claim)
{
    claim->branch = sb_tree_remove(&claims->in_force, &claim->pattern);
    claims->ephemeral_count -= claim->flags == SNAPBUS_EPHEMERAL;
    SB_LIST_REMOVE(claim);
}

static void free_claim(struct claims *claims, struct claim *claim)
{
    if (!claim->branch)
        take_out_of_force(claims, claim);
    free(claim->branch);
    free(claim);
}

void claims_deinit(struct claims *claims)
{
    for (struct holder *holder = claims->holders, *next; holder; holder = next) {
        next = holder->next;
        for (struct claim *claim = holder->claims, *after; claim; claim = after) {
            after = claim->next;
            free_claim(claims, claim);
        }
        free(holder);
    }
    claims->holders = NULL;
    for (struct claim *claim = claims->ended, *next; claim; claim = next) {
        next = claim->next;
        free_claim(claims, claim);
    }
    sb_buffer_free(&claims->lease_looks.heap);
    sb_buffer_free(&claims->standbys);
    sb_table_clear(&claims->sessions, NULL);
    claim_log_deinit(&claims->log);
    sb_close(&claims->directory);
}

struct holder *claims_find_holder(const struct claims *claims, uint64_t session)
{
    return (struct holder *)sb_table_find(&claims->sessions, (const char *)&session,
                                          sizeof session);
}

struct holder *claims_add_holder(struct claims *claims, uint64_t session, pid_t pid)
{
    struct holder *holder = malloc(sizeof *holder);
    if (!holder)
        return NULL;
    *holder = (struct holder){.session = session, .pid = pid, .record = CLAIM_LOG_NONE};
    const char *key = (const char *)&holder->session;
    if (sb_table_insert(&claims->sessions, &holder->named, key, sizeof session) < 0) {
        free(holder);
        return NULL;
    }
    SB_LIST_PUSH(&claims->holders, holder);
    return holder;
}

void claims_discard(struct claims *claims, struct claim *claim)
{
    claim_log_erase(&claims->log, &claim->record);
    free_claim(claims, claim);
}

static void end_claim(struct claims *claims, struct claim *claim)
{
    claims->endings++;
    if (!(claim->flags & SNAPBUS_EPHEMERAL)) {
        claims_discard(claims, claim);
        return;
    }
    if (!claim->branch)
        take_out_of_force(claims, claim);
    claim->holder = NULL;
    SB_LIST_PUSH(&claims->ended, claim);
    /* A file that still had this claim would lose its successor's keys at a restore. */
    claims->changes++;
}

static void release_claims(struct claims *claims, struct holder *holder)
{
    for (struct claim *claim = holder->claims, *next; claim; claim = next) {
        next = claim->next;
        end_claim(claims, claim);
    }
    holder->lease_ns = 0;
}

/* After a claim with this lease has gone. */
static void find_shortest_lease(struct holder *holder, int64_t gone_ns)
{
    if (!gone_ns || gone_ns != holder->lease_ns)
        return;
    holder->lease_ns = 0;
    for (const struct claim *claim = holder->claims; claim && holder->lease_ns != gone_ns;
         claim = claim->next)
        if (claim->terms.lease_ns &&
            (!holder->lease_ns || claim->terms.lease_ns < holder->lease_ns))
            holder->lease_ns = claim->terms.lease_ns;
}

static void release(struct claims *claims, struct claim *claim)
{
    struct holder *holder = claim->holder;
    int64_t lease_ns = claim->terms.lease_ns;
    end_claim(claims, claim);
    find_shortest_lease(holder, lease_ns);
    claims->changes++;
}

void claims_release(struct claims *claims, struct holder *holder, const char *pattern)
{
    struct sb_pattern parsed;
    if (sb_pattern_parse(pattern, &parsed) < 0)
        return;
    struct claim *claim = (struct claim *)sb_tree_find(&claims->in_force, parsed);
    if (claim && claim->holder == holder)
        release(claims, claim);
}

void claims_release_others(struct claims *claims, struct holder *holder, uint64_t connection)
{
    for (struct claim *claim = holder->claims, *next; claim; claim = next) {
        next = claim->next;
        if (claim->connection != connection)
            release(claims, claim);
    }
}

static void end_holder(struct claims *claims, struct holder *holder)
{
    release_claims(claims, holder);
    claim_log_erase(&claims->log, &holder->record);
    deadlines_remove(&claims->lease_looks, &holder->lease_place);
    if (claims->next_to_check == holder)
        claims->next_to_check = holder->next;
    sb_table_remove(&claims->sessions, &holder->named);
    SB_LIST_REMOVE(holder);
    free(holder);
}

void claims_join(struct claims *claims, struct claimant *claimant)
{
    struct holder *holder = claims_find_holder(claims, claimant->session);
    if (!holder)
        return;
    holder->claimant = claimant;
    holder->pid = claimant->pid;
    claimant->holder = holder;
    if (holder->fenced)
        claims_notify(claims, claimant);
}

void claims_leave(struct claims *claims, struct claimant *claimant, bool may_return)
{
    struct holder *holder = claimant->holder;
    if (!holder)
        return;
    holder->claimant = NULL;
    claimant->holder = NULL;
    if (may_return)
        claims->has_new_absence = true;
    else
        end_holder(claims, holder);
    claims_reap(claims, false);
}

void claims_notify(struct claims *claims, struct claimant *claimant)
{
    if (claimant->is_notified)
        return;
    claimant->is_notified = true;
    claimant->next_notified = claims->notified;
    claims->notified = claimant;
}

struct claimant *claims_take_notified(struct claims *claims)
{
    struct claimant *claimant = claims->notified;
    if (!claimant)
        return NULL;
    claims->notified = claimant->next_notified;
    claimant->is_notified = false;
    return claimant;
}

void claims_fence(struct claims *claims, struct holder *holder)
{
    holder->fenced = true;
    if (holder->claimant)
        claims_notify(claims, holder->claimant);
    /* One of its own records says so, since a new one could fail for lack of space. */
    if (holder->record == CLAIM_LOG_NONE && holder->claims &&
        !(holder->claims->flags & SNAPBUS_EPHEMERAL)) {
        holder->record = holder->claims->record;
        holder->claims->record = CLAIM_LOG_NONE;
    }
    struct claim_entry entry = {.holder = {.session = holder->session, .pid = holder->pid}};
    if (claim_log_write(&claims->log, &entry, &holder->record) < 0)
        sb_log("%s", snapbus_error());
    release_claims(claims, holder);
}

void claims_expel(struct claims *claims, struct holder *holder, const char *reason)
{
    if (holder->fenced)
        return;
    sb_log("pid %d is fenced: %s", holder->pid, reason);
    sb_count(&sb_writer_region(claims->writer)->header->fencings, 1);
    claims_fence(claims, holder);
    claims->changes++;
}

void claims_count_failover(const struct claims *claims)
{
    sb_count(&sb_writer_region(claims->writer)->header->failovers, 1);
}

bool claims_end_if_gone(struct claims *claims, struct holder *holder)
{
    if (holder->claimant || sb_presence_is_held(claims->directory, holder->session))
        return false;
    end_holder(claims, holder);
    return true;
}

/* Which claims a search is for. */
struct query {
    const struct claims *claims;
    const struct holder *holder;
    bool of_holder; /* or else of any other */
    int64_t granted_from_ns;
    const struct claim *replacing;   /* NULL, or one whose rivals do not count */
    claimant_goes_first *goes_first; /* NULL, or only such claimants count */
};

static struct claim *find_overlap(struct query *query, struct sb_pattern pattern);

static bool is_wanted(void *context, struct sb_pattern *leaf)
{
    const struct query *query = context;
    const struct claim *claim = (const struct claim *)leaf;
    if ((claim->holder == query->holder) != query->of_holder)
        return false;
    if (claim->terms.granted_ns < query->granted_from_ns)
        return false;
    const struct claimant *other = claim->holder->claimant;
    if (query->goes_first && !(other && query->goes_first(other, query->holder->claimant)))
        return false;
    struct query same_holder = {query->claims, claim->holder, true, INT64_MIN};
    return !query->replacing || !find_overlap(&same_holder, query->replacing->pattern);
}

static struct claim *find_overlap(struct query *query, struct sb_pattern pattern)
{
    const struct sb_tree *tree = &query->claims->in_force;
    struct sb_pattern *leaf = sb_tree_visit_covering(tree, pattern, is_wanted, query);
    if (!leaf && pattern.prefix)
        leaf = sb_tree_visit_covered(tree, pattern, is_wanted, query);
    return (struct claim *)leaf;
}

/* It ends the holders that it finds to be gone. */
static struct claim *find_live_overlap(struct claims *claims, struct query *query,
                                       struct sb_pattern pattern)
{
    for (;;) {
        struct claim *claim = find_overlap(query, pattern);
        if (!claim || !claims_end_if_gone(claims, claim->holder))
            return claim;
    }
}

const struct claim *claims_find_rival(struct claims *claims, const struct holder *holder,
                                      struct sb_pattern pattern, const struct claim *replacing)
{
    struct query rivals = {claims, holder, false, INT64_MIN, replacing};
    return find_live_overlap(claims, &rivals, pattern);
}

bool claims_has_rival(const struct claims *claims, const struct holder *holder,
                      struct sb_pattern pattern)
{
    struct query rivals = {claims, holder, false, INT64_MIN};
    return find_overlap(&rivals, pattern);
}

bool claims_overlap_own(const struct claims *claims, const struct holder *holder,
                        struct sb_pattern pattern)
{
    struct query own = {claims, holder, true, INT64_MIN};
    return holder && find_overlap(&own, pattern);
}

static bool stage_keys(void *context, struct sb_pattern *leaf)
{
    const struct query *rivals = context;
    struct holder *rival = ((const struct claim *)leaf)->holder;
    if (rival == rivals->holder || rival->last_sweep == rivals->claims->sweeps)
        return false;
    rival->last_sweep = rivals->claims->sweeps;
    for (const struct claim *claim = rival->claims; claim; claim = claim->next)
        if (claim->flags & SNAPBUS_EPHEMERAL)
            snapbus_delete(rivals->claims->writer, claim->text);
    return false;
}

void claims_stage_rivals_keys(struct claims *claims, const struct claim *claim)
{
    claims->sweeps++;
    struct query rivals = {claims, claim->holder};
    sb_tree_visit_covering(&claims->in_force, claim->pattern, stage_keys, &rivals);
    sb_tree_visit_covered(&claims->in_force, claim->pattern, stage_keys, &rivals);
}

static bool is_ephemeral(void *context, struct sb_pattern *leaf)
{
    (void)context;
    return ((const struct claim *)leaf)->flags & SNAPBUS_EPHEMERAL;
}

static bool is_under_ephemeral_claim(const void *context, struct sb_pattern key)
{
    const struct claims *claims = context;
    return claims->ephemeral_count &&
           sb_tree_visit_covering(&claims->in_force, key, is_ephemeral, NULL);
}

static bool is_any_key(const void *context, struct sb_pattern key)
{
    (void)context, (void)key;
    return true;
}

void claims_mark_keys(const struct claims *claims, struct sb_pattern pattern)
{
    sb_writer_mark_covered(claims->writer, pattern,
                           (struct sb_marker){is_under_ephemeral_claim, claims});
}

void claims_mark_frame(const struct claims *claims, const struct claim *coming)
{
    if (claims->ephemeral_count)
        sb_writer_mark_new(claims->writer, (struct sb_marker){is_under_ephemeral_claim, claims});
    if (coming && (coming->flags & SNAPBUS_EPHEMERAL))
        sb_writer_mark_covered(claims->writer, coming->pattern, (struct sb_marker){is_any_key});
}

/* A take-over's frame may have put some of their keys again. */
void claims_forget_ended(struct claims *claims)
{
    for (struct claim *claim = claims->ended, *next; claim; claim = next) {
        next = claim->next;
        claims_mark_keys(claims, claim->pattern);
        claims_discard(claims, claim);
    }
    claims->ended = NULL;
}

void claims_reap(struct claims *claims, bool spare_claimed)
{
    if (!claims->ended)
        return;
    struct query any = {claims, NULL, false, INT64_MIN};
    for (const struct claim *claim = claims->ended; claim; claim = claim->next)
        if (!spare_claimed || !find_overlap(&any, claim->pattern))
            snapbus_delete(claims->writer, claim->text);
    snapbus_commit(claims->writer);
    claims_forget_ended(claims);
}

struct claimant *claims_find_departing(const struct claims *claims, const struct claim *claim,
                                       claimant_goes_first *goes_first)
{
    struct query rivals = {claims, claim->holder, false, INT64_MIN, .goes_first = goes_first};
    const struct claim *rival = find_overlap(&rivals, claim->pattern);
    return rival ? rival->holder->claimant : NULL;
}

void claims_end_absent_rivals(struct claims *claims, const struct claim *claim)
{
    struct query later_rivals = {claims, claim->holder, false, claim->terms.granted_ns};
    find_live_overlap(claims, &later_rivals, claim->pattern);
}

int claims_prepare(struct holder *holder, const char *pattern, struct claim **claim)
{
    struct sb_pattern parsed;
    if (sb_pattern_parse(pattern, &parsed) < 0)
        return -EBADMSG;
    struct claim *made = malloc(sizeof *made + strlen(pattern) + 1);
    struct sb_branch *branch = malloc(sizeof *branch);
    if (!made || !branch) {
        free(made);
        free(branch);
        return sb_fail_memory();
    }
    *made = (struct claim){
        .branch = branch, .holder = holder, .record = CLAIM_LOG_NONE, .pattern = parsed};
    stpcpy(made->text, pattern);
    made->pattern.text = made->text;
    *claim = made;
    return 0;
}

static int log_claim(struct claims *claims, struct claim *claim, uint64_t generation)
{
    const struct holder *holder = claim->holder;
    struct claim_entry entry = {
        .holder = {holder->session, claim->terms, holder->pid, claim->flags},
        .bus_id = sb_writer_region(claims->writer)->bus_id,
        .generation = generation};
    stpcpy(entry.pattern, claim->text);
    return claim_log_write(&claims->log, &entry, &claim->record);
}

int claims_propose(struct claims *claims, struct claim *claim)
{
    int64_t now_ns = sb_writer_now(claims->writer);
    claim->terms.granted_ns = SB_MAX(now_ns, claims->last_granted_ns + 1);
    return log_claim(claims, claim, sb_writer_generation(claims->writer) + 1);
}

static bool is_outranked(const struct claims *claims, const struct claim *claim)
{
    struct query later_rivals = {claims, claim->holder, false, claim->terms.granted_ns};
    return find_overlap(&later_rivals, claim->pattern);
}

static void fence_rivals(struct claims *claims, const struct claim *claim)
{
    struct query rivals = {claims, claim->holder, false, INT64_MIN};
    if (find_overlap(&rivals, claim->pattern))
        claims_count_failover(claims);
    for (;;) {
        const struct claim *rival = find_overlap(&rivals, claim->pattern);
        if (!rival)
            return;
        sb_log("pid %d takes '%s' over from pid %d", claim->holder->pid, claim->text,
               rival->holder->pid);
        claims_expel(claims, rival->holder, "its claim was taken over");
    }
}

static void put_in_force(struct claims *claims, struct claim *claim)
{
    struct holder *holder = claim->holder;
    struct claim *earlier = (struct claim *)sb_tree_find(&claims->in_force, claim->pattern);
    int64_t earlier_lease_ns = earlier ? earlier->terms.lease_ns : 0;
    uint32_t earlier_flags = earlier ? earlier->flags : 0;
    if (earlier)
        claims_discard(claims, earlier);
    find_shortest_lease(holder, earlier_lease_ns);
    sb_tree_insert(&claims->in_force, &claim->pattern, claim->branch);
    claim->branch = NULL;
    claims->ephemeral_count += claim->flags == SNAPBUS_EPHEMERAL;
    if (claim->flags != earlier_flags)
        claims_mark_keys(claims, claim->pattern);
    SB_LIST_PUSH(&holder->claims, claim);
    if (claim->terms.lease_ns && (!holder->lease_ns || claim->terms.lease_ns < holder->lease_ns))
        holder->lease_ns = claim->terms.lease_ns;
}

void claims_grant(struct claims *claims, struct claim *claim)
{
    struct holder *holder = claim->holder;
    struct claim *same = (struct claim *)sb_tree_find(&claims->in_force, claim->pattern);
    if (same && same->holder == holder && same->terms.granted_ns >= claim->terms.granted_ns) {
        same->connection = claim->connection;
        claims_discard(claims, claim);
        return;
    }
    /* A record that has outlived its holder's fence: its keys are still to be deleted. */
    if (holder->fenced && claim->record != CLAIM_LOG_NONE) {
        end_claim(claims, claim);
        return;
    }
    if (is_outranked(claims, claim))
        claims_expel(claims, holder, "another producer has claimed its keys since");
    if (holder->fenced) {
        claims_discard(claims, claim);
        return;
    }
    /* Before the rivals' records go: after a death here, the next daemon fences them. */
    if (log_claim(claims, claim, 0) < 0)
        sb_log("%s", snapbus_error());
    fence_rivals(claims, claim);
    put_in_force(claims, claim);
    claims->last_granted_ns = SB_MAX(claims->last_granted_ns, claim->terms.granted_ns);
    claims->changes++;
    claims->serial++;
}
