#include "producer/held.h"

struct held {
    uint64_t commit;
    int64_t granted_ns; /* 0 while it waits */
    char pattern[SNAPBUS_KEY_MAX + 2];
};

static struct held *list_of(const struct sb_held_claims *held)
{
    return SB_ARRAY(struct held, &held->list);
}

static size_t count_of(const struct sb_held_claims *held)
{
    return SB_LENGTH(struct held, &held->list);
}

int sb_held_add(struct sb_held_claims *held, const char *pattern, uint64_t commit)
{
    struct held *made = sb_buffer_extend(&held->list, sizeof *made);
    if (!made)
        return -ENOMEM;
    *made = (struct held){.commit = commit};
    stpcpy(made->pattern, pattern);
    return 0;
}

void sb_held_drop_after(struct sb_held_claims *held, uint64_t commit)
{
    while (count_of(held) && list_of(held)[count_of(held) - 1].commit > commit)
        held->list.size -= sizeof(struct held);
}

static void drop_at(struct sb_held_claims *held, size_t index)
{
    struct held *list = list_of(held);
    memmove(&list[index], &list[index + 1], (count_of(held) - index - 1) * sizeof *list);
    held->list.size -= sizeof *list;
}

void sb_held_drop(struct sb_held_claims *held, uint64_t commit)
{
    for (size_t i = count_of(held); i--;)
        if (list_of(held)[i].commit == commit)
            drop_at(held, i);
}

/* Removes the earlier grant of a claim that has been granted again. Returns whether there was one.
 */
static bool drop_earlier(struct sb_held_claims *held, size_t index)
{
    struct held *list = list_of(held);
    for (size_t i = 0; i < index; i++) {
        if (!list[i].granted_ns || strcmp(list[i].pattern, list[index].pattern) != 0)
            continue;
        drop_at(held, i);
        return true;
    }
    return false;
}

void sb_held_grant(struct sb_held_claims *held, uint64_t commit, int64_t granted_ns)
{
    size_t next = count_of(held);
    while (next && !list_of(held)[next - 1].granted_ns)
        next--;
    while (next < count_of(held) && list_of(held)[next].commit <= commit) {
        list_of(held)[next].granted_ns = granted_ns;
        if (!drop_earlier(held, next))
            next++;
    }
}

int sb_held_renew(const struct sb_held_claims *held, bool with_times, struct sb_buffer *out)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < count_of(held) && list_of(held)[i].granted_ns; i++) {
        const struct held *one = &list_of(held)[i];
        if (with_times)
            r = sb_record_add_with_text(out, SB_OP_RENEW, &one->granted_ns, sizeof one->granted_ns,
                                        one->pattern);
        else
            r = sb_record_add_text(out, SB_OP_CLAIM, SB_CLAIM_RENEW, one->pattern);
    }
    return r;
}
