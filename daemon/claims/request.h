/* What one frame asks of the claims: the right to write its keys, a claim, renewals and releases.
 *
 * The caller passes the records in order while it stages the frame, and brackets the commit with
 * request_propose() and request_grant(). It always calls request_end().
 */
#pragma once

#include "claims/claims.h"

struct request {
    struct claims *claims;
    struct claimant *claimant;
    int64_t now_ns;           /* a bus time after the frame was sent */
    int64_t standby_since_ns; /* 0 unless the claimant wants to wait */
    bool stood_by_before;     /* an earlier daemon made it wait */
    claimant_goes_first *goes_first;

    struct claim *claim; /* the one that it makes, which is not yet in force */
    bool releases;

    /* After a failure with one of these, the frame has had no outcome, and is to be tried again. */
    struct claimant *departing; /* once this one is gone */
    bool stands_by;             /* once the claimant is notified */
};

/* -EPERM if another holder has claimed any key that matches. */
int request_check_write(struct request *request, struct sb_pattern pattern);

/* For SB_OP_CLAIM. A take-over stages the deletion of its rivals' ephemeral keys. */
int request_claim(struct request *request, const struct sb_record *record);

/* For SB_OP_RENEW, and SB_OP_RELEASE without a pattern. These hold whatever becomes of the frame.
 */
/* Unless the claim `is_allowed`, its holder is fenced. */
int request_renew(struct request *request, const struct sb_record *record, bool is_allowed);
void request_release_others(const struct request *request);

/* Before the commit. If the frame has a claim, that counts from the commit point on. */
int request_propose(const struct request *request);

/* After the commit of these records. */
void request_grant(struct request *request, struct sb_records records);

void request_end(struct request *request, bool has_outcome);
