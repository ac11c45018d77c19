/* Noticing that a holder which has no connection has ended.
 *
 * Its presence lock is on a descriptor of the directory of buses, and inotify reports when the last
 * copy of any such descriptor is closed. A sweep then looks at each holder that is away. Between
 * such reports those holders cost nothing. Without inotify, sweeps follow each other.
 */
#pragma once

#include "claims/claims.h"

struct absences {
    int inotify; /* -1 if there is none */
    int watch;   /* -1 unless a holder is away */

    /* Times are on CLOCK_MONOTONIC. */
    int64_t sweep_at_ns;
    int64_t rest_until_ns; /* so that sweeps take a small share of the time */
    int64_t delay_ns;      /* between the end of this sweep and the next */
    int64_t spent_ns;      /* on this sweep */
    bool is_sweeping;
    bool has_news;      /* since this sweep began, a holder may have ended or gone away */
    bool has_found_any; /* in this sweep: a holder that is away, and lives */
};

void absences_init(struct absences *absences);

/* Takes a bounded step, while no frame is open. `has_report` says that `inotify` is readable.
 * Returns when it must be called again. */
int64_t absences_check(struct absences *absences, struct claims *claims, bool has_report,
                       int64_t now_ns);
