/* A feed of each of a verb's buses, as one: whole commits, in the order of their times.
 *
 * It is read in passes. A pass gives what was committed before it began, so it ends beside any
 * writer. */
#pragma once

#include "support/buses.h"

struct bus_feed {
    snapbus_reader *reader; /* its own, which no look moves to a new bus before the old is read */
    snapbus_feed *feed;
    const struct snapbus_event *waiting; /* taken from the feed, and not given yet */
    bool is_passed;                      /* it has no more for this pass */
    bool is_outrun;                      /* the writer is too fast for a copy of the state */
};

struct feeds {
    struct buses *buses;
    struct bus_feed all[BUSES_MAX];
    size_t current; /* the bus of the last event */
    bool is_within_commit;
    bool has_more; /* the last pass has left something, so a sleep would not end */
    struct snapbus_event renamed;
};

/* The buses are open. */
int feeds_open(struct feeds *feeds, struct buses *buses, struct snapbus_feed_options options);
void feeds_close(struct feeds *feeds);

/* Also looks at the buses. */
int feeds_begin_pass(struct feeds *feeds);

/* Returns 1, or 0 at the end of the pass. The event's key has the user's name. */
int feeds_next(struct feeds *feeds, const struct snapbus_event **event);

static inline const struct named_bus *feeds_bus(const struct feeds *feeds)
{
    return &feeds->buses->all[feeds->current];
}

/* For pollable feeds, after a pass. Sleeps until a commit, a signal or a time. The end of the
 * reader of `output`, unless that is -1, requests a stop. */
void feeds_sleep(const struct feeds *feeds, int output, int64_t until_ns);

/* Fails if a feed has yet to get the state that it needs. */
int feeds_check_not_outrun(const struct feeds *feeds);
