/* A watch. One thread uses it, but for the two fields that say otherwise. */
#pragma once

#include "reader/snapshot.h"
#include "reader/watch_connection.h"

/* For a feed, which looks for itself. Returns 1 if it has something, 0 if not, or a failure. */
typedef int sb_watch_source(void *context);

struct snapbus_watch {
    snapbus_reader *reader;
    snapbus_snapshot *snapshot;
    struct snapbus_watch_options options;
    sb_watch_source *source; /* NULL unless it is a feed's */
    void *context;
    struct sb_watch_connection connection;
    uint64_t mapping;
    uint64_t bus_id;      /* of that mapping */
    uint64_t generation;  /* at the last look */
    uint64_t writer;      /* the same: its epoch, or 0 */
    uint64_t dead_writer; /* the epoch of one that has died, although the region does not say so */
    uint64_t reported;    /* the generation at the last report of a change */
    uint64_t viewers_serial;     /* the header's, at the last look */
    int events;                  /* found, and not yet returned */
    bool had_no_bell;            /* since the last look, there was a time without a bell */
    enum sb_bell_state armed_as; /* before the last look, if that found nothing; or SB_BELL_IDLE */
    bool has_looked;
    bool replaced;
    unsigned fork_mark;
    int64_t check_at_ns;
    int64_t check_delay_ns; /* short after a new writer, and doubling */
    int64_t rest_until_ns;
    atomic_bool interrupted;  /* set by anyone, and cleared by the waiting thread */
    atomic_uint interrupters; /* calls of snapbus_watch_interrupt() that have not ended */

    /* For a pollable watch. */
    int poller;
    int timer;           /* an interrupt sets it too */
    int64_t timer_at_ns; /* its setting, unless it has expired; 0 if that is not known */
};

/* After a sleep, gives the place up to which the bell shows that no key of the watch has changed.
 * Returns false if it shows nothing. It answers once for each sleep. */
bool sb_watch_quiet_place(snapbus_watch *watch, struct sb_log_place *place);

/* A watch whose waits return what `source` does. Unless it is pollable, the writer does not look at
 * its bell until it first sleeps. */
int sb_watch_open_for(sb_watch_source *source, void *context, snapbus_reader *reader,
                      const char *const *patterns, size_t count,
                      const struct snapbus_watch_options *options, snapbus_watch **watch);

/* For a watch that has found a new bus. If that bus has gone again, the watch waits for the next.
 * -ESTALE: its reader does not follow. */
int sb_watch_move_to_new_bus(snapbus_watch *watch);

/* Whether a look would only ask the source. */
SB_INLINE bool sb_watch_is_settled(const snapbus_watch *watch)
{
    return watch->connection.connected && !watch->replaced && !watch->armed_as &&
           watch->mapping == watch->reader->mapping &&
           watch->writer == sb_region_writer(&watch->reader->region) &&
           !sb_atomic_load(&watch->interrupted, relaxed);
}
