#include "claims/handover.h"

static int export_one(struct sb_holder fixed, const char *pattern, struct sb_buffer *out)
{
    return sb_record_add_with_text(out, SB_OP_HOLDER, 0, &fixed, sizeof fixed, pattern);
}

int handover_export(const struct claims *claims, struct sb_buffer *out)
{
    int r = 0;
    for (const struct holder *holder = claims->holders; r == 0 && holder; holder = holder->next) {
        if (holder->fenced)
            r = export_one((struct sb_holder){holder->session, .pid = holder->pid}, "", out);
        for (const struct claim *claim = holder->claims; r == 0 && claim; claim = claim->next)
            r = export_one(
                (struct sb_holder){holder->session, claim->terms, holder->pid, claim->flags},
                claim->text, out);
    }
    return r;
}

/* `record` is the one in the log that says this, if any. A bad pattern is passed over. */
static int import_one(struct claims *claims, const struct sb_holder *given, const char *pattern,
                      uint32_t record)
{
    struct holder *holder = claims_find_holder(claims, given->session);
    if (!holder)
        holder = claims_add_holder(claims, given->session, given->pid);
    if (!holder)
        return sb_fail_memory();
    struct claim *claim = NULL;
    int r = 0;
    if (*pattern)
        r = claims_prepare(holder, pattern, &claim);
    else
        claims_fence(claims, holder);
    if (!claim) {
        claim_log_erase(&claims->log, &record);
        return r == -EBADMSG ? 0 : r;
    }
    claim->terms = given->terms;
    if (!sb_lease_is_valid(claim->terms.lease_ns))
        claim->terms.lease_ns = 0;
    claim->flags = given->flags & SNAPBUS_EPHEMERAL;
    claim->record = record;
    claims_grant(claims, claim);
    return 0;
}

static int import_log(struct claims *claims)
{
    uint64_t bus_id = sb_writer_region(claims->writer)->bus_id;
    uint64_t generation = sb_writer_generation(claims->writer);
    struct sb_buffer entries = {0};
    struct sb_buffer numbers = {0};
    int r = claim_log_open(&claims->log, claims->log.fd, &entries, &numbers);
    for (size_t i = 0; r == 0 && i < SB_LENGTH(struct claim_entry, &entries); i++) {
        const struct claim_entry *entry = &SB_ARRAY(struct claim_entry, &entries)[i];
        uint32_t record = SB_ARRAY(uint32_t, &numbers)[i];
        bool was_committed = entry->bus_id == bus_id && entry->generation <= generation;
        if (!entry->generation || was_committed)
            r = import_one(claims, &entry->holder, entry->pattern, record);
        else
            claim_log_erase(&claims->log, &record);
    }
    sb_buffer_free(&entries);
    sb_buffer_free(&numbers);
    return r;
}

/* Holders that have ended come in first all the same, because they may have fenced others. */
int handover_import(struct claims *claims, const struct sb_buffer *saved)
{
    int r = import_log(claims);
    struct sb_records records = sb_records_in(saved);
    struct sb_record record;
    while (r == 0 && sb_records_next(&records, &record) > 0)
        if (record.op == SB_OP_HOLDER && record.holder.session)
            r = import_one(claims, &record.holder, record.key, CLAIM_LOG_NONE);
    for (struct holder *holder = claims->holders, *next; holder; holder = next) {
        next = holder->next;
        claims_end_if_gone(claims, holder);
    }
    claims->has_new_absence = claims->holders != NULL;
    claims_reap(claims, !sb_writer_host(claims->writer)->unpublished);
    /* The last daemon may have died between marking a claim's keys and granting it. */
    claims_mark_keys(claims, (struct sb_pattern){"", 0, true});

    /* Grants from before a reboot must not date the new ones. */
    claims->last_granted_ns = 0;
    return r;
}
