#include "claims/roster.h"

#include "claims/standbys.h"

static int add_row(struct sb_buffer *rows, const struct claim *claim, struct sb_claim_row row)
{
    row.lease_ns = claim->terms.lease_ns;
    row.flags |= claim->flags;
    row.pid = claim->holder->pid;
    stpcpy(row.pattern, claim->text);
    return sb_buffer_append(rows, &row, sizeof row);
}

static int list(const struct claims *claims, struct sb_buffer *rows)
{
    int64_t now_ns = sb_writer_now(claims->writer);
    int r = 0;
    for (const struct holder *holder = claims->holders; holder; holder = holder->next) {
        struct sb_claim_row row = {.is_away = !holder->claimant};
        if (holder->lease_ns)
            row.left_ns = SB_MAX(holder->renewed_ns + holder->lease_ns - sb_now_ns(), 1);
        for (const struct claim *claim = holder->claims; r == 0 && claim; claim = claim->next) {
            row.age_ns = sb_time_subtract(now_ns, claim->terms.granted_ns);
            r = add_row(rows, claim, row);
        }
    }
    for (size_t i = 0; r == 0 && i < standbys_count(claims); i++) {
        const struct claimant *standby = standbys_list(claims)[i];
        struct sb_claim_row row = {.age_ns = sb_time_subtract(now_ns, standby->since_ns),
                                   .flags = SNAPBUS_WAIT};
        r = add_row(rows, standby->awaited, row);
    }
    return r;
}

int roster_send(const struct claims *claims, const struct sb_client *client,
                const struct sb_packet *request)
{
    struct sb_buffer rows = {0};
    int r = list(claims, &rows);
    if (r == 0)
        r = sb_client_reply_with_rows(client, request, &rows, sizeof(struct sb_claim_row));
    sb_buffer_free(&rows);
    return r;
}
