#include "claims/claim_log.h"

#include <unistd.h>

_Static_assert(sizeof(struct claim_entry) == 512, "format");

static off_t offset_of(uint32_t number)
{
    return (off_t)number * (off_t)sizeof(struct claim_entry);
}

int claim_log_open(struct claim_log *log, int fd, struct sb_buffer *entries,
                   struct sb_buffer *numbers)
{
    *log = (struct claim_log){.fd = fd};
    for (struct claim_entry entry;; log->length++) {
        ssize_t size = pread(fd, &entry, sizeof entry, offset_of(log->length));
        if (size < 0)
            return sb_fail_errno("cannot read the claims in the bus's lock file");
        if ((size_t)size < sizeof entry)
            return 0;
        entry.pattern[sizeof entry.pattern - 1] = '\0';
        bool in_use = entry.holder.session != 0;
        int r = sb_buffer_append(in_use ? numbers : &log->free_numbers, &log->length,
                                 sizeof log->length);
        if (r == 0 && in_use)
            r = sb_buffer_append(entries, &entry, sizeof entry);
        if (r < 0)
            return r;
    }
}

void claim_log_deinit(struct claim_log *log)
{
    sb_buffer_free(&log->free_numbers);
}

int claim_log_write(struct claim_log *log, const struct claim_entry *entry, uint32_t *number)
{
    struct sb_buffer *free_numbers = &log->free_numbers;
    bool is_new = *number == CLAIM_LOG_NONE;
    uint32_t chosen = is_new ? log->length : *number;
    if (is_new && free_numbers->size)
        chosen = SB_ARRAY(uint32_t, free_numbers)[SB_LENGTH(uint32_t, free_numbers) - 1];
    if (pwrite(log->fd, entry, sizeof *entry, offset_of(chosen)) != (ssize_t)sizeof *entry)
        return sb_fail_errno("cannot note a claim in the bus's lock file");
    if (chosen == log->length)
        log->length++;
    else if (is_new)
        free_numbers->size -= sizeof chosen;
    *number = chosen;
    return 0;
}

void claim_log_erase(struct claim_log *log, uint32_t *number)
{
    if (*number == CLAIM_LOG_NONE)
        return;
    /* The record's page exists, so this cannot run out of space. */
    if (claim_log_write(log, &(struct claim_entry){0}, number) == 0)
        sb_buffer_append(&log->free_numbers, number, sizeof *number);
    *number = CLAIM_LOG_NONE;
}
