#include "producer/held.h"

#include <stdlib.h>

struct claim {
    struct sb_named named;
    struct sb_terms terms;
    uint32_t flags;
    size_t requests;
    char pattern[];
};

struct request {
    uint64_t commit;
    struct claim *claim;
    bool is_release;
    uint32_t flags;
    int64_t lease_ns;
};

static struct request *requests_of(const struct sb_held_claims *held)
{
    return SB_ARRAY(struct request, &held->requests);
}

static size_t count_of(const struct sb_held_claims *held)
{
    return SB_LENGTH(struct request, &held->requests);
}

static struct claim *find_or_add(struct sb_held_claims *held, const char *pattern)
{
    size_t size = strlen(pattern);
    struct claim *claim = (struct claim *)sb_table_find(&held->patterns, pattern, size);
    if (claim)
        return claim;
    claim = calloc(1, sizeof *claim + size + 1);
    if (!claim)
        return NULL;
    memcpy(claim->pattern, pattern, size + 1);
    if (sb_table_insert(&held->patterns, &claim->named, claim->pattern, size) < 0) {
        free(claim);
        return NULL;
    }
    return claim;
}

bool sb_held_has(const struct sb_held_claims *held, const char *pattern)
{
    return sb_table_find(&held->patterns, pattern, strlen(pattern));
}

static const struct claim *next_claim(const struct sb_held_claims *held, const struct claim *claim)
{
    return (const struct claim *)sb_table_next(&held->patterns, claim ? &claim->named : NULL);
}

int sb_held_add(struct sb_held_claims *held, const struct sb_record *record, uint64_t commit)
{
    struct request request = {.commit = commit,
                              .is_release = record->op == SB_OP_RELEASE,
                              .flags = record->id & SNAPBUS_EPHEMERAL};
    if (record->op == SB_OP_CLAIM)
        request.lease_ns = record->terms.lease_ns;
    if (sb_buffer_reserve(&held->requests, sizeof request + 1) == 0)
        request.claim = find_or_add(held, record->key);
    if (!request.claim)
        return sb_fail_memory();
    request.claim->requests++;
    return sb_buffer_append(&held->requests, &request, sizeof request);
}

static void end_request(struct sb_held_claims *held, size_t index)
{
    struct request *list = requests_of(held);
    struct claim *claim = list[index].claim;
    memmove(&list[index], &list[index + 1], (count_of(held) - index - 1) * sizeof *list);
    held->requests.size -= sizeof *list;
    if (--claim->requests || claim->terms.granted_ns)
        return;
    sb_table_remove(&held->patterns, &claim->named);
    free(claim);
}

void sb_held_drop_after(struct sb_held_claims *held, uint64_t commit)
{
    while (count_of(held) && requests_of(held)[count_of(held) - 1].commit > commit)
        end_request(held, count_of(held) - 1);
}

void sb_held_drop(struct sb_held_claims *held, uint64_t commit)
{
    for (size_t i = count_of(held); i--;)
        if (requests_of(held)[i].commit == commit)
            end_request(held, i);
}

void sb_held_clear(struct sb_held_claims *held)
{
    sb_table_clear(&held->patterns, free);
    sb_buffer_free(&held->requests);
}

void sb_held_grant(struct sb_held_claims *held, uint64_t commit, int64_t granted_ns)
{
    while (count_of(held) && requests_of(held)->commit <= commit) {
        const struct request *request = requests_of(held);
        request->claim->terms =
            (struct sb_terms){request->is_release ? 0 : granted_ns, request->lease_ns};
        request->claim->flags = request->flags;
        held->has_released |= request->is_release;
        end_request(held, 0);
    }
}

int sb_held_renew(const struct sb_held_claims *held, struct sb_buffer *out)
{
    for (const struct claim *claim = next_claim(held, NULL); claim;
         claim = next_claim(held, claim)) {
        if (!claim->terms.granted_ns)
            continue;
        int r = sb_record_add_with_text(out, SB_OP_RENEW, claim->flags, &claim->terms,
                                        sizeof claim->terms, claim->pattern);
        if (r < 0)
            return r;
    }
    if (held->has_released)
        return sb_record_add_text(out, SB_OP_RELEASE, 0, "");
    return 0;
}
