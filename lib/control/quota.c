#include "control/quota.h"

#include <sys/resource.h>

enum { DEFAULT_CLIENTS = 4096 };

struct user {
    uid_t uid;
    uint32_t clients;
    uint32_t patterns;
};

/* Finds or adds the user. Returns NULL if memory has run out. */
static struct user *user_of(struct sb_quotas *quotas, uid_t uid)
{
    struct user *users = SB_ARRAY(struct user, &quotas->users);
    struct user *spare = NULL;
    for (size_t i = 0; i < SB_LENGTH(struct user, &quotas->users); i++) {
        if (users[i].uid == uid)
            return &users[i];
        if (!users[i].clients)
            spare = &users[i];
    }
    if (!spare)
        spare = sb_buffer_extend(&quotas->users, sizeof *spare);
    if (spare)
        *spare = (struct user){.uid = uid};
    return spare;
}

int sb_quotas_add_client(struct sb_quotas *quotas, uid_t uid, uid_t owner)
{
    struct user *user = user_of(quotas, uid);
    if (!user)
        return -ENOMEM;
    uint32_t all = 0;
    uint32_t others = 0;
    for (size_t i = 0; i < SB_LENGTH(struct user, &quotas->users); i++) {
        const struct user *each = &SB_ARRAY(struct user, &quotas->users)[i];
        all += each->clients;
        if (each->uid != owner)
            others += each->clients;
    }
    /* A quarter is kept for the bus's owner. */
    uint32_t limit = quotas->clients;
    if (all >= limit || (uid != owner && others >= limit - limit / 4))
        return sb_fail(EDQUOT, "the writer is at its limit of %u clients", limit);
    if (user->clients >= quotas->clients_per_user)
        return sb_fail(EDQUOT, "the writer is at its limit of %u clients for uid %u",
                       quotas->clients_per_user, uid);
    user->clients++;
    return 0;
}

void sb_quotas_remove_client(struct sb_quotas *quotas, uid_t uid)
{
    user_of(quotas, uid)->clients--;
}

int sb_quotas_add_patterns(struct sb_quotas *quotas, uid_t uid, size_t count)
{
    struct user *user = user_of(quotas, uid);
    if (user->patterns + count > SB_PATTERNS_PER_USER)
        return sb_fail(EDQUOT, "the writer is at its limit of %d watched patterns for uid %u",
                       SB_PATTERNS_PER_USER, uid);
    user->patterns += (uint32_t)count;
    return 0;
}

void sb_quotas_remove_patterns(struct sb_quotas *quotas, uid_t uid, size_t count)
{
    user_of(quotas, uid)->patterns -= (uint32_t)count;
}

void sb_quotas_set(struct sb_quotas *quotas, uint32_t clients, uint32_t clients_per_user)
{
    if (!clients) {
        struct rlimit files = {0};
        getrlimit(RLIMIT_NOFILE, &files);
        clients = (uint32_t)SB_MIN(files.rlim_cur / 3, DEFAULT_CLIENTS);
    }
    quotas->clients = clients;
    quotas->clients_per_user = clients_per_user ? clients_per_user : (clients + 1) / 2;
}

void sb_quotas_deinit(struct sb_quotas *quotas)
{
    sb_buffer_free(&quotas->users);
}
