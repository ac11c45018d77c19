/* The claims as records in the bus's lock file, from which the next daemon takes them over.
 *
 * A record lies within one page, so the daemon's death leaves it whole or untouched.
 */
#pragma once

#include "codec/frame.h"

#define CLAIM_LOG_NONE UINT32_MAX

struct claim_entry {
    struct sb_holder holder; /* its session is 0 if the record is free */

    /* The record counts only if this bus has reached this generation. So a claim and the frame that
     * makes it take effect at the same commit point. */
    uint64_t bus_id;
    uint64_t generation;

    char pattern[464]; /* "" for a holder that is fenced */
};

struct claim_log {
    int fd; /* the lock's own: closing any other descriptor of that file would release the lock */
    uint32_t length;
    struct sb_buffer free_numbers;
};

/* Appends the file's entries that are in use to `entries`, and their numbers to `numbers`. */
int claim_log_open(struct claim_log *log, int fd, struct sb_buffer *entries,
                   struct sb_buffer *numbers);
void claim_log_deinit(struct claim_log *log);

/* Writes over a record, or with CLAIM_LOG_NONE takes a new one. */
int claim_log_write(struct claim_log *log, const struct claim_entry *entry, uint32_t *number);

/* Frees the record, if it is one, and sets `number` to CLAIM_LOG_NONE. */
void claim_log_erase(struct claim_log *log, uint32_t *number);
