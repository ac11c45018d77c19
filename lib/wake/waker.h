/* The table of watches, by which the committing thread finds the bells of a key.
 *
 * The thread that serves the socket adds and removes rows and listeners, and then raises `serial`.
 * The committing thread writes `busy`, which is odd while it uses the table. The serving thread
 * frees what it has removed when `busy` is even or has moved. The committing thread never waits.
 */
#pragma once

#include "base/tree.h"
#include "wake/bell.h"

/* One pattern of one watch. */
struct sb_listener {
    sb_link next;
    sb_link *place; /* the link that leads to it */
    struct sb_row *row;
    const struct sb_bell *bell;
    bool is_viewer;
};

/* A pattern that is watched. */
struct sb_row {
    struct sb_pattern pattern; /* first, as the tree's leaf */
    sb_link listeners;
    struct sb_tree *tree;       /* the one that it is in */
    const struct sb_row *wider; /* the waking thread's: the next row that covers this one */
    sb_atomic32 viewers;        /* among its listeners */
    struct sb_branch *branch;   /* these two are for a row that has been removed */
    struct sb_row *next_removed;
    char text[];
};

/* A commit of a key that nobody watches must not miss a watch that comes at the same moment. */
enum sb_sharing {
    SB_NOT_SHARED,           /* one thread commits and serves */
    SB_SHARED_BY_MEMBARRIER, /* the serving thread fences for both, after each change */
    SB_SHARED_BY_FENCES,     /* the kernel refuses that, so each commit fences */
    SB_SHARED_FOR_TIMER,     /* commits wake nobody: the serving thread does */
};

struct sb_waker {
    sb_atomic64 serial;
    sb_atomic64 busy;
    enum sb_sharing sharing;
    struct sb_tree rows;  /* of those that commits wake */
    struct sb_tree feeds; /* of feeds. One that sleeps is in both. */
    struct sb_row *removed;
};

/* Whether a key was watched, which its owner keeps until the table changes. All zero is right
 * while there has been no watch. */
struct sb_watch_lookup {
    uint32_t serial;
    bool watched;
};

/* Before a second thread starts to serve. */
void sb_waker_share(struct sb_waker *waker);

/* For the serving thread. A change is certain to count only after sb_waker_publish(), and until
 * then a listener that was removed must stay in place, with its bell. */
int sb_waker_add(struct sb_tree *tree, struct sb_listener *listener, struct sb_pattern pattern,
                 const struct sb_bell *bell, bool is_viewer);
void sb_waker_remove(struct sb_waker *waker, struct sb_listener *listener);
void sb_waker_publish(struct sb_waker *waker);

/* For the committing thread: whether it is certain that nobody watches the key. */
SB_INLINE bool sb_waker_ignores(const struct sb_waker *waker, uint32_t unwatched_at)
{
    return unwatched_at == (uint32_t)sb_atomic_load(&waker->serial, relaxed);
}

/* These two bracket the calls below. The first returns the serial. A row that was found under one
 * serial can be used under that serial again. */
uint32_t sb_waker_enter(struct sb_waker *waker);
void sb_waker_leave(struct sb_waker *waker);

/* Also for the serving thread, without the bracket. */
uint32_t sb_waker_count_viewers(const struct sb_waker *waker, struct sb_pattern key);

bool sb_waker_has_feed(const struct sb_waker *waker, struct sb_pattern key);

/* Notes in the bells of the key's feeds that this generation deletes it. */
void sb_waker_tell_feeds(const struct sb_waker *waker, struct sb_pattern key, uint64_t generation);

/* The narrowest row that covers the key, which leads to the others; or NULL. Only one thread, the
 * one that wakes, makes this call. */
const struct sb_row *sb_waker_find(const struct sb_waker *waker, struct sb_pattern key);

void sb_row_note_deletion(const struct sb_row *row);

/* Wakes the watches for a commit. Returns how many bells were armed. */
uint32_t sb_row_wake(const struct sb_row *row, struct sb_ringing ringing);
