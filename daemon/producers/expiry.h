/* Deleting the keys whose time to live has passed.
 *
 * A put does nothing for this. Each key that has a time to live is looked at when it could be over,
 * and if a put has renewed it, again later. Times are bus times.
 */
#pragma once

#include "system/deadlines.h"
#include "writer/daemon.h"

struct expiry {
    snapbus_writer *writer;
    struct deadlines looks; /* their ids are entries */
    int64_t *look_at_ns;    /* by entry: its one look that counts, or 0 */
};

/* Takes up the keys that the bus has, and deletes those that are over. */
int expiry_init(struct expiry *expiry, snapbus_writer *writer);
void expiry_deinit(struct expiry *expiry);

/* For a key that is staged with this time, and may have got a time to live, or a shorter one. */
int expiry_note(struct expiry *expiry, uint32_t entry, int64_t time_ns);

/* Takes one bounded step, while no frame is open. */
void expiry_step(struct expiry *expiry, int64_t now_ns);

static inline int64_t expiry_next_ns(const struct expiry *expiry)
{
    return deadlines_next_ns(&expiry->looks);
}
