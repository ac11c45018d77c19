/* A producer's session: what outlives its connections, as one state machine. docs/session.md
 * derives the promises from it.
 *
 *                  connect                    send the greeting and the backlog
 *        AWAY  ---------------->  RESUMING  ------------------------------------>  READY
 *         ^                          |                                               |
 *         |                          +------> ENDING <-------------------------------+
 *         +-----------------------------------+     the daemon closes the ring, or dies
 *           it can apply no more: take back what it left undone
 *
 * Commits are numbered from 1. Each is pending until it is settled: applied, refused, dropped, or
 * given up as unknown.
 *
 * Invariants
 * - The pending commits are the latest ones. They are in the ring, and after those in the backlog.
 * - A commit enters the backlog only when no daemon can apply it any more. It leaves for another
 *   ring only if it is certainly not on that daemon's bus.
 * - Every settled commit is on the bus at `place`, or is counted in `report`.
 */
#pragma once

#include "base/identity.h"
#include "producer/backlog.h"
#include "producer/held.h"
#include "producer/numbers.h"

/* What snapbus_flush() has yet to tell. */
struct sb_report {
    int refusal;
    uint64_t lost; /* commits that the refusal took */
    uint64_t unknown;
    uint64_t last_unknown; /* the number of the latest of those */
    bool bus_was_lost;     /* that is why some are unknown */
    char cause[SB_MESSAGE_MAX];
};

struct sb_session {
    struct sb_channel channel;
    struct sb_backlog backlog;
    uint64_t commits;
    bool resuming;
    bool greeted;
    uint64_t
        greetings; /* how many of the channel's first frames are the greeting, and no commits */
    bool fenced;

    struct sb_key_numbers numbers;
    struct sb_held_claims claims;
    int64_t granted_ns; /* of the daemon's last grant */
    uint64_t id;
    int presence;             /* -1 while it has no claim */
    int64_t standby_since_ns; /* bus time; 0 unless it waits for a claim */
    uint64_t parked_since_ns; /* that time, for the last claim that an earlier daemon made wait */

    struct sb_place place;
    struct sb_region last_region; /* while it is away: that of `place` */

    /* The commits up to this one are on disk or were reported, if the bus has that generation. */
    uint64_t secured;
    uint64_t secured_generation;

    /* The daemon died within the first frame of the backlog, which it began at this generation. */
    bool in_doubt;
    uint64_t doubt_generation;

    struct sb_report report;
    uint64_t connections;
    struct sb_commit_clock clock;
    struct snapbus_identity identity;
    struct snapbus_connect_options options;
    struct sb_paths paths;
};

/* Tries once to connect, with the options and paths that are in `session` already. */
int sb_session_init(struct sb_session *session);

/* In a forked child, `owned` is false: the connection is left alone. */
void sb_session_deinit(struct sb_session *session, bool owned);

static inline bool sb_is_absence(int result)
{
    return result == -ENOENT || result == -ENOTCONN;
}

static inline bool sb_session_blocks(const struct sb_session *session)
{
    return !(session->options.flags & SNAPBUS_NONBLOCK);
}

/* Whether it is READY and has nothing to report, so that a commit can be sent. */
SB_INLINE bool sb_session_is_clear(const struct sb_session *session)
{
    const struct sb_ring *ring = session->channel.ring;
    return sb_channel_is_current(&session->channel) && !session->resuming &&
           !session->report.refusal && !session->fenced &&
           !sb_atomic_load(&ring->fenced, relaxed) &&
           sb_atomic_load(&ring->refusals, relaxed) == sb_atomic_load(&ring->acknowledged, relaxed);
}

uint64_t sb_session_pending(const struct sb_session *session);

/* Takes note of the daemon's refusal, fence or grant. */
void sb_session_observe(struct sb_session *session);

/* Clears the refusal. No commit is pending. */
void sb_session_acknowledge(struct sb_session *session);

/* From ENDING to AWAY. It does nothing in another state. Without `block`: -EAGAIN. */
int sb_session_leave(struct sb_session *session, bool block);

/* From AWAY to RESUMING. With `until_saved`, it returns 1 instead once the last daemon has saved
 * every commit. -ENOTCONN: no daemon came in time. Without `block`: -EAGAIN. */
int sb_session_reconnect(struct sb_session *session, bool block, bool until_saved);

/* From any state to READY. */
int sb_session_resume(struct sb_session *session, bool block);

/* Sends a frame as the next commit. It is READY. */
int sb_session_send(struct sb_session *session, struct sb_buffer *frame);

/* Takes back the last commit, if that is certainly on no bus and in no ring. */
bool sb_session_withdraw(struct sb_session *session);

/* Waits until no commit is pending, and the settled ones are known to be on the present bus or
 * are in the report. It needs a daemon only for that. */
int sb_session_settle(struct sb_session *session);

/* Whether every settled commit and grant is in a state file. */
bool sb_session_is_saved(struct sb_session *session);
void sb_session_note_saved(struct sb_session *session);
