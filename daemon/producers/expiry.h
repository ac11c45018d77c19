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
    struct deadlines looks; /* at most one for each entry, whichever key that has by then */
    uint32_t *places;       /* by entry */
    size_t noted;           /* keys, since the last step */
};

/* Takes up the keys that the bus has. */
int expiry_init(struct expiry *expiry, snapbus_writer *writer);
void expiry_deinit(struct expiry *expiry);

/* For a key that is staged with this time, and may have got a time to live, or a shorter one. */
int expiry_note(struct expiry *expiry, uint32_t entry, int64_t time_ns);

/* Deletes some of the keys that were over at this time, while no frame is open. A step is bounded,
 * but looks at more keys than were noted since the last one. */
void expiry_step(struct expiry *expiry, int64_t until_ns);

static inline int64_t expiry_next_ns(const struct expiry *expiry)
{
    return deadlines_next_ns(&expiry->looks);
}
