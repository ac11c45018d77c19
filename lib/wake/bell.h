/* A bell: a word, in a page that only a watch and the writer share.
 *
 *     watch:   arm, fence, look once more, sleep
 *     writer:  commit, fence, take the word, and wake the watch as it says
 *
 * The two fences pair, so either the watch sees the commit or the writer sees the bell armed. A
 * writer that dies between taking the word and waking costs the watch one tick. The word is only
 * ever compared, so a watch that scribbles on it harms nobody else.
 *
 * A key that comes and goes between two looks leaves the watch nothing to find, although its user
 * may have read it. So the writer sets a second word at each deletion, before its fence,
 * and the watch clears that when it looks. For a watch of viewers, that word says that they have
 * changed.
 *
 * While a bell stays armed, no finished commit has changed its keys. So its watch need not look at
 * those commits. For the same reason the writer notes which commit takes the word.
 *
 * A feed that the log has lapped cannot see that one of its keys came and went. So the writer notes
 * in the feed's bell the generation of each deletion among its keys.
 */
#pragma once

#include "base/futex.h"

#define SB_BELL_SIZE 4096
#define SB_BELL_NOTICE 1 /* the second word's index */

/* The 64-bit words that follow those two. Only the writer stores them. */
enum sb_bell_note {
    SB_BELL_GENERATION = 1, /* of the last commit that found the bell armed */
    SB_BELL_POSITION,       /* of that commit in the log */
    SB_BELL_DELETION,       /* for a feed: the last generation that deleted one of its keys */
};

static inline sb_atomic64 *sb_bell_note(sb_atomic32 *word, enum sb_bell_note note)
{
    return (sb_atomic64 *)(void *)word + note;
}

/* What the watch tells of itself, for the list of clients. Only the watch stores it, in cache lines
 * that no commit touches. The writer trusts none of it. */
struct sb_bell_report {
    sb_atomic64 generation; /* for a feed: the last commit that it has passed */
    sb_atomic64 lost;       /* for a feed: the commits in its gaps */
    char name[SNAPBUS_WRITER_NAME_MAX + 1];
};

static inline struct sb_bell_report *sb_bell_report(sb_atomic32 *word)
{
    return (void *)((char *)word + 2 * (size_t)SB_LINE);
}

/* The commit that a wake is for, or the first of several. All zero is none. */
struct sb_ringing {
    uint64_t generation;
    uint64_t position;
};

enum sb_bell_state {
    SB_BELL_IDLE,
    SB_BELL_FUTEX,
    SB_BELL_EVENTFD,
    SB_BELL_RESTING, /* asleep, but not for commits */
};

/* The writer's end. */
struct sb_bell {
    sb_atomic32 *word;
    int eventfd; /* -1 unless the watch is pollable. It never leaves this process. */
};

/* Makes a bell, and gives the descriptors for its watch: the page and, if it is pollable, an epoll
 * descriptor that reports each wake. Returns how many. */
int sb_bell_init(struct sb_bell *bell, bool pollable, int fds[2]);
void sb_bell_deinit(struct sb_bell *bell);

/* Returns whether it was armed. */
bool sb_bell_wake(const struct sb_bell *bell, struct sb_ringing ringing);
void sb_bell_give_notice(const struct sb_bell *bell);
