#include "producer/held.h"

#include <stdlib.h>

#include "codec/frame.h"

struct claim {
    struct sb_named named;
    int64_t granted_ns; /* 0 until it is */
    size_t requests;
    char pattern[];
};

struct request {
    uint64_t commit;
    struct claim *claim;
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

int sb_held_add(struct sb_held_claims *held, const char *pattern, uint64_t commit)
{
    struct request request = {.commit = commit};
    if (sb_buffer_reserve(&held->requests, sizeof request + 1) == 0)
        request.claim = find_or_add(held, pattern);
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
    if (--claim->requests || claim->granted_ns)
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
        requests_of(held)->claim->granted_ns = granted_ns;
        end_request(held, 0);
    }
}

int sb_held_renew(const struct sb_held_claims *held, bool with_times, struct sb_buffer *out)
{
    int r = 0;
    for (const struct sb_named *named = sb_table_next(&held->patterns, NULL); r == 0 && named;
         named = sb_table_next(&held->patterns, named)) {
        const struct claim *claim = (const struct claim *)named;
        if (!claim->granted_ns)
            continue;
        if (with_times)
            r = sb_record_add_with_text(out, SB_OP_RENEW, &claim->granted_ns,
                                        sizeof claim->granted_ns, claim->pattern);
        else
            r = sb_record_add_text(out, SB_OP_CLAIM, SB_CLAIM_RENEW, claim->pattern);
    }
    return r;
}
