#include "wake/waker.h"

#include <linux/membarrier.h>
#include <stdlib.h>

/* Of `row` and the rows that cover it, the first that covers `pattern`. */
static uint32_t climb(const struct sb_watches *table, uint32_t row, struct sb_pattern pattern)
{
    while (row != SB_NO_ROW && !sb_pattern_covers(table->rows[row].pattern, pattern))
        row = table->rows[row].next;
    return row;
}

/* A pattern that covers a key sorts before it, and covers every pattern between the two. */
struct sb_watch_lookup sb_watches_find(const struct sb_watches *table, struct sb_pattern key)
{
    if (!table)
        return (struct sb_watch_lookup){0};
    uint32_t low = 0;
    for (uint32_t high = table->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (sb_pattern_compare(&table->rows[middle].pattern, &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct sb_watch_lookup){(uint32_t)table->serial, climb(table, low - 1, key) + 1};
}

void sb_watches_note_deletion(const struct sb_watches *table, struct sb_watch_lookup lookup)
{
    /* Release: pairs with the exchange in may_have_missed_a_key(), which then sees the commit.
     * Not in the weak-memory check: sb_commit_fence() comes before it too. */
    for (uint32_t row = lookup.row - 1; row != SB_NO_ROW; row = table->rows[row].next)
        sb_atomic_store(&table->rows[row].bell->word[SB_BELL_DELETED], 1, release);
}

uint32_t sb_watches_wake(const struct sb_watches *table, struct sb_watch_lookup lookup)
{
    uint32_t woken = 0;
    for (uint32_t row = lookup.row - 1; row != SB_NO_ROW; row = table->rows[row].next)
        woken += sb_bell_wake(table->rows[row].bell);
    return woken;
}

const struct sb_watches *sb_waker_enter(struct sb_waker *waker)
{
    /* Both are sequentially consistent, as are their counterparts in sb_waker_publish(): either
     * this loads the new table, or that sees `busy`. */
    sb_atomic_store(&waker->busy, sb_atomic_load(&waker->busy, relaxed) + 1, seq_cst);
    return sb_atomic_load(&waker->table, seq_cst);
}

void sb_waker_leave(struct sb_waker *waker)
{
    /* Release: pairs with the loads of `busy` in sb_waker_publish(). */
    sb_atomic_store(&waker->busy, sb_atomic_load(&waker->busy, relaxed) + 1, release);
}

void sb_waker_share(struct sb_waker *waker)
{
    long r = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    waker->sharing = r == 0 ? SB_SHARED_BY_MEMBARRIER : SB_SHARED_BY_FENCES;
}

void sb_waker_publish(struct sb_waker *waker, struct sb_watches *table)
{
    uint64_t serial = sb_atomic_load(&waker->serial, relaxed) + 1;
    if (table) {
        table->serial = serial;
        qsort(table->rows, table->count, sizeof *table->rows, sb_pattern_compare);
        for (uint32_t i = 0; i < table->count; i++)
            table->rows[i].next = climb(table, i - 1, table->rows[i].pattern);
    }
    struct sb_watches *old = sb_atomic_exchange(&waker->table, table, seq_cst);
    sb_atomic_store(&waker->serial, serial, relaxed);
    /* Pairs with sb_commit_may_be_watched(): a commit sees the new serial, or the new watch sees
     * it. */
    if (waker->sharing == SB_SHARED_BY_MEMBARRIER)
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);

    uint64_t busy = sb_atomic_load(&waker->busy, seq_cst);
    while (busy % 2 && sb_atomic_load(&waker->busy, acquire) == busy)
        nanosleep(&(struct timespec){.tv_nsec = 20 * SB_MICROSECOND}, NULL);
    free(old);
}

uint32_t sb_waker_count(const struct sb_waker *waker, struct sb_pattern key)
{
    const struct sb_watches *table = sb_atomic_load(&waker->table, relaxed);
    uint32_t count = 0;
    for (uint32_t row = sb_watches_find(table, key).row - 1; row != SB_NO_ROW; count++)
        row = table->rows[row].next;
    return count;
}
