/* The changes of a commit that was copied out of the log. */
#pragma once

#include "region/log.h"

/* A checked change. It points into the copy. */
struct sb_change {
    struct sb_change_head *head;
    uint32_t number;
    uint32_t flags;
    void *value; /* NULL unless it is in the log */

    /* The rest is NULL unless the change is described. */
    const struct sb_description *description;
    const char *key;
    const char *old_type;
    const char *new_type;
};

/* Those that are still to be read. */
struct sb_changes {
    uint8_t *at;
    uint8_t *end;
};

/* `commit` is aligned to 8 bytes, and `size` is from sb_log_size_at(). */
static inline struct sb_changes sb_changes_in(void *commit, uint32_t size)
{
    return (struct sb_changes){(uint8_t *)commit + sizeof(struct sb_commit_head),
                               (uint8_t *)commit + size};
}

/* Returns 1 for a change, 0 at the end, and -EBADMSG. It sets no message. */
int sb_changes_next(struct sb_changes *changes, struct sb_change *change);
