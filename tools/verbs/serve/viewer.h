/* /api/watch: server-sent events.
 *
 * A viewer pulls on a timer, and only once its connection has taken the last events. So a slow one
 * skips versions and holds one frame at most. Its watch never sleeps, and so costs the writer no
 * wake: it is there to make snapbus_watched() true. */
#pragma once

#include <poll.h>

#include "verbs/serve/site.h"

#define VIEWERS_MAX 128

struct viewers {
    struct viewer *all[VIEWERS_MAX];
    size_t count;
};

enum MHD_Result viewers_add(struct viewers *viewers, struct site *site,
                            struct MHD_Connection *connection);

/* Fills in a descriptor for each viewer, which shows when it has hung up. Returns when the next one
 * is due. */
int64_t viewers_prepare(const struct viewers *viewers, struct pollfd *fds);

/* Serves those that are due. `fds` are those from before, with no viewer added or ended since. */
void viewers_serve(struct viewers *viewers, struct site *site, const struct pollfd *fds);

/* Makes each end in the next turns of libmicrohttpd. */
void viewers_end(struct viewers *viewers);
