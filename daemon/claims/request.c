#include "claims/request.h"

#include "claims/leases.h"
#include "claims/standbys.h"
#include "cli/log.h"

static void note_if_departing(struct request *request, struct claimant *other)
{
    if (other && request->goes_first(other, request->claimant))
        request->departing = other;
}

static int check_rivals(struct request *request, struct sb_pattern pattern, int error)
{
    const struct claim *rival =
        claims_find_rival(request->claims, request->claimant->holder, pattern, request->claim);
    if (!rival)
        return 0;
    note_if_departing(request, rival->holder->claimant);
    return sb_fail(error, "'%s' is claimed by another producer, pid %d", rival->text,
                   rival->holder->pid);
}

int request_check_write(struct request *request, struct sb_pattern pattern)
{
    return check_rivals(request, pattern, EPERM);
}

static int prepare_claim(const struct request *request, const struct sb_record *record,
                         struct claim **claim)
{
    struct claimant *claimant = request->claimant;
    if (request->claim || !sb_lease_is_valid(record->terms.lease_ns))
        return sb_record_fail_out_of_place(record);
    if (!claimant->holder)
        claimant->holder = claims_add_holder(request->claims, claimant->session, claimant->pid);
    if (!claimant->holder)
        return sb_fail_memory();
    claimant->holder->claimant = claimant;
    int r = claims_prepare(claimant->holder, record->key, claim);
    if (r < 0)
        return r;
    (*claim)->connection = claimant->connection;
    (*claim)->terms.granted_ns = SB_MIN(record->terms.granted_ns, request->now_ns);
    (*claim)->terms.lease_ns = record->terms.lease_ns;
    (*claim)->flags = record->id & SNAPBUS_EPHEMERAL;
    return 0;
}

/* A holder that has closed is not fenced: what it has queued comes first. */
static int take_over(struct request *request, const struct claim *claim)
{
    request->departing = claims_find_departing(request->claims, claim, request->goes_first);
    if (request->departing)
        return -EBUSY;
    claims_stage_rivals_keys(request->claims, claim);
    return 0;
}

static int check_free(struct request *request, const struct claim *claim)
{
    int r = check_rivals(request, claim->pattern, EBUSY);
    if (r < 0)
        return r;
    struct claimant *earlier = standbys_find_earlier(request->claims, request->claimant,
                                                     claim->pattern, request->standby_since_ns);
    if (!earlier)
        return 0;
    note_if_departing(request, earlier);
    return sb_fail(EBUSY, "'%s' is about to be claimed by a standby, pid %d",
                   earlier->awaited->text, earlier->pid);
}

static int stand_by(struct request *request, struct claim *claim)
{
    int r = standbys_add(request->claims, request->claimant, claim, request->standby_since_ns);
    if (r < 0)
        return r;
    request->stands_by = true;
    return -EBUSY;
}

int request_claim(struct request *request, const struct sb_record *record)
{
    struct claim *claim = NULL;
    int r = prepare_claim(request, record, &claim);
    if (r < 0)
        return r;
    if (record->id & SNAPBUS_TAKE_OVER)
        r = take_over(request, claim);
    else
        r = check_free(request, claim);
    bool waits = (record->id & SNAPBUS_WAIT) && request->standby_since_ns;
    if (r == -EBUSY && waits && !request->departing)
        return stand_by(request, claim);
    request->claim = claim;
    return r;
}

int request_renew(struct request *request, const struct sb_record *record, bool is_allowed)
{
    struct claim *claim = NULL;
    int r = prepare_claim(request, record, &claim);
    if (r < 0)
        return r;
    if (!is_allowed)
        claims_expel(request->claims, claim->holder, "a rule forbids its claim");
    claims_end_absent_rivals(request->claims, claim);
    claims_grant(request->claims, claim);
    leases_note(request->claims, request->claimant->holder);
    return 0;
}

void request_release_others(const struct request *request)
{
    const struct claimant *claimant = request->claimant;
    if (claimant->holder)
        claims_release_others(request->claims, claimant->holder, claimant->connection);
}

int request_propose(const struct request *request)
{
    int r = request->claim ? claims_propose(request->claims, request->claim) : 0;
    if (r < 0)
        return r;
    claims_mark_frame(request->claims, request->claim);
    return 0;
}

static void release_claims(const struct request *request, struct sb_records records)
{
    struct holder *holder = request->claimant->holder;
    struct sb_record record;
    while (holder && sb_records_next(&records, &record) > 0)
        if (record.op == SB_OP_RELEASE)
            claims_release(request->claims, holder, record.key);
    claims_reap(request->claims, false);
}

void request_grant(struct request *request, struct sb_records records)
{
    if (request->claim && (request->claimant->awaited || request->stood_by_before)) {
        sb_log("the standby pid %d takes '%s' over", request->claimant->pid, request->claim->text);
        claims_count_failover(request->claims);
    }
    if (request->claim) {
        claims_grant(request->claims, request->claim);
        claims_forget_ended(request->claims);
        leases_note(request->claims, request->claimant->holder);
        request->claim = NULL;
    }
    if (request->releases)
        release_claims(request, records);
}

void request_end(struct request *request, bool has_outcome)
{
    if (request->claim)
        claims_discard(request->claims, request->claim);
    if (has_outcome)
        standbys_remove(request->claims, request->claimant);
}
