/* Following keys for as long as a verb runs: across writers and buses, and until a signal. */
#pragma once

#include "support/bus.h"
#include "support/stop.h"

struct follower {
    struct view view;
    snapbus_watch *watch;
    bool fresh;       /* the last pull was the first on this bus */
    bool whole;       /* the snapshot shows a state of the bus */
    bool outrun;      /* the last refresh gave up */
    uint64_t reached; /* the generation of the last one that did not */
    bool may_sleep;   /* the last look has armed the descriptor of the watch */
    bool stopping;    /* the last pull came after SIGINT or SIGTERM */
    int output;       /* a descriptor whose reader's end also ends the following, or -1 */
};

/* The patterns are the operands from `first` on. The bus need not exist yet. The verb has the
 * flag "passive". `flags` are those of the watch. */
int follower_open(struct follower *follower, const struct command *command, size_t first,
                  int64_t interval_ns, uint32_t flags);
void follower_close(struct follower *follower);

/* For a pollable watch. Waits, refreshes the snapshot, and returns the number of changes. That can
 * be 0 on a fresh bus. -ETIME: the deadline. -EINTR: it was
 * told to stop. -EAGAIN: one of those came while it was behind, and the message says what it
 * missed. */
int follower_pull(struct follower *follower, int64_t deadline_ns);

/* The same without waiting. It refreshes only after an event, unless told otherwise, and returns 0
 * while there is no bus or it is behind. */
int follower_look(struct follower *follower, bool without_event);

/* Says what a follower that is behind has missed. */
int follower_fail_outrun(const struct follower *follower);
