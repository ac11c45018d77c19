/* Appending commits to the log. region/log.h has the invariants that this keeps.
 *
 * The committing thread is the one writer. A death before the commit point leaves bytes behind a
 * cleared word, where nobody looks. A death after it leaves a commit for a successor to finish.
 */
#pragma once

#include "region/log.h"

/* How far ahead the writer takes the log's lines into its cache. */
#define SB_LOG_AHEAD (UINT64_C(8) * SB_LINE)

struct sb_appender {
    uint64_t end;    /* where the next commit starts */
    uint64_t limit;  /* the end of the part that `end` is in */
    uint64_t newest; /* where the last commit started */
    uint64_t at;     /* within the commit that is being added */
};

/* Empties the log. Readers that were in it find themselves lapped. */
void sb_log_reset(struct sb_appender *log, struct sb_region *region);

/* Finds the end of a log that another writer has left. Returns the generation of its last commit,
 * which is the header's or the next; or the header's if it is empty. It changes nothing, and
 * returns UINT64_MAX for a log that is damaged. */
uint64_t sb_log_find_end(struct sb_appender *log, const struct sb_region *region);

/* After that, does what the last writer may have left undone after its commit point. */
void sb_log_mend(const struct sb_appender *log, struct sb_region *region);

/* Any commit. `size` is that of the whole commit, and at most a quarter of the log. The caller adds
 * exactly what follows the commit's head, and may skip padding. */
void sb_log_begin(struct sb_appender *log, struct sb_region *region, uint64_t size);
void sb_log_add(struct sb_appender *log, struct sb_region *region, const void *bytes, size_t size);
void sb_log_finish(struct sb_appender *log, struct sb_region *region, struct sb_commit_head commit);

static inline void sb_log_pad(struct sb_appender *log)
{
    log->at = sb_round_up(log->at, 8);
}

SB_INLINE void sb_commit_point(sb_atomic64 *first_word, uint64_t generation)
{
    /* Release: pairs with the acquire load in sb_log_generation_at(). */
    sb_atomic_store(first_word, generation, release);
}

/* Whether sb_log_put() can take a value of this size. */
SB_INLINE bool sb_log_takes_put(const struct sb_appender *log, uint32_t size)
{
    return size <= SB_LOGGED_SIZE && log->end + sb_log_span(SB_ONE_PUT_HEADS + size) < log->limit;
}

/* A commit of one put that stays within the present part of the log. Readers spin on its first
 * line, so all the stores to that line come together at the end. `value` is NULL if the
 * change has none. */
SB_INLINE void sb_log_put(struct sb_appender *log, const struct sb_region *region,
                          struct sb_commit_head commit, struct sb_change_head change,
                          const void *value)
{
    uint64_t size = SB_ONE_PUT_HEADS + (value ? sb_round_up(change.size, 8) : 0);
    uint64_t span = sb_log_span(size);
    uint64_t start = log->end;
    sb_atomic64 *words = sb_log_word(region, start);
    char *ahead = sb_log_at(region, start + SB_LOG_AHEAD);
    log->newest = start;
    log->end = start + span;
    sb_atomic_store(&words[span / 8], 0, relaxed);
    if (value)
        sb_payload_copy((char *)words + SB_ONE_PUT_HEADS, value, change.size);
    sb_atomic_store(&words[1], size | (uint64_t)commit.writer << 32, relaxed);
    sb_atomic_store(&words[2], (uint64_t)commit.time_ns, relaxed);
    sb_atomic_store(&words[3], change.number_and_flags | (uint64_t)change.size << 32, relaxed);
    sb_atomic_store(&words[4], change.version, relaxed);
    sb_atomic_store(&words[5], (uint64_t)change.time_ns, relaxed);
    sb_commit_point(&words[0], commit.generation);
    for (uint64_t at = 0; at < span; at += SB_LINE)
        __builtin_prefetch(ahead + at, 1);
}
