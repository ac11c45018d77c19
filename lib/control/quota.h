/* How many connections and watched patterns each user holds, and the limits on them. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

#define SB_PATTERNS_PER_USER 262144

struct sb_quotas {
    uint32_t clients;
    uint32_t clients_per_user;
    struct sb_buffer users;
};

/* Zeros mean the defaults. Clients that are already over a limit stay. */
void sb_quotas_set(struct sb_quotas *quotas, uint32_t clients, uint32_t clients_per_user);
void sb_quotas_deinit(struct sb_quotas *quotas);

/* Each "add" fails with -EDQUOT, and then counts nothing. `owner` is the bus's. */
int sb_quotas_add_client(struct sb_quotas *quotas, uid_t uid, uid_t owner);
void sb_quotas_remove_client(struct sb_quotas *quotas, uid_t uid);

/* For a user that has a client. */
int sb_quotas_add_patterns(struct sb_quotas *quotas, uid_t uid, size_t count);
void sb_quotas_remove_patterns(struct sb_quotas *quotas, uid_t uid, size_t count);
