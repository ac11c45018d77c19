/* The table of watches, by which the committing thread finds the bells of a key.
 *
 * The thread that serves the socket writes `table` and `serial`. A table never changes once it is
 * published. The committing thread writes `busy`, which is odd while it uses a table; the serving
 * thread frees the old table, and the bells that only it had, when `busy` is even or has moved.
 * The committing thread never waits.
 */
#pragma once

#include "base/names.h"
#include "wake/bell.h"

#define SB_NO_ROW UINT32_MAX

struct sb_row {
    struct sb_pattern pattern; /* first, for sorting */
    const struct sb_bell *bell;
    uint32_t next; /* the closest row before it that covers its pattern */
};

struct sb_watches {
    uint64_t serial;
    uint32_t count;
    struct sb_row rows[];
};

/* A commit of a key that nobody watches must not miss a table that comes at the same moment. */
enum sb_sharing {
    SB_NOT_SHARED,           /* one thread commits and serves */
    SB_SHARED_BY_MEMBARRIER, /* the serving thread fences for both, after each new table */
    SB_SHARED_BY_FENCES,     /* the kernel refuses that, so each commit fences */
};

struct sb_waker {
    _Atomic(struct sb_watches *) table;
    sb_atomic64 serial; /* that of the table */
    sb_atomic64 busy;
    enum sb_sharing sharing;
};

/* The result of looking up a key, which its owner keeps until the table changes. All zero is right
 * while there has been no table. */
struct sb_watch_lookup {
    uint32_t serial;
    uint32_t row; /* plus one; 0 for nobody */
};

/* Before a second thread starts to serve. */
void sb_waker_share(struct sb_waker *waker);

/* For the serving thread. Takes a table with its patterns and bells filled in, or NULL. */
void sb_waker_publish(struct sb_waker *waker, struct sb_watches *table);
uint32_t sb_waker_count(const struct sb_waker *waker, struct sb_pattern key);

/* For the committing thread: whether it is certain that nobody watches the key. */
SB_INLINE bool sb_waker_ignores(const struct sb_waker *waker, struct sb_watch_lookup lookup)
{
    return lookup.serial == (uint32_t)sb_atomic_load(&waker->serial, relaxed) && !lookup.row;
}

/* These two bracket the use of a table. */
const struct sb_watches *sb_waker_enter(struct sb_waker *waker);
void sb_waker_leave(struct sb_waker *waker);

static inline bool sb_watches_known(const struct sb_watches *table, struct sb_watch_lookup lookup)
{
    return table && lookup.serial == (uint32_t)table->serial;
}

struct sb_watch_lookup sb_watches_find(const struct sb_watches *table, struct sb_pattern key);

void sb_watches_note_deletion(const struct sb_watches *table, struct sb_watch_lookup lookup);

/* Returns how many bells were armed. */
uint32_t sb_watches_wake(const struct sb_watches *table, struct sb_watch_lookup lookup);
