/* A snapshot of each of a verb's buses, as one. Each bus is at a generation of its own. */
#pragma once

#include "support/buses.h"

/* The caller sets `buses`, and the rest to zero. */
struct overview {
    const struct buses *buses;
    snapbus_snapshot *snapshots[BUSES_MAX]; /* NULL for a bus with no chosen keys */

    /* Of the last refresh, and valid until the next. Keys have the user's names. */
    struct sb_buffer changes; /* pointers to items */
    struct sb_buffer copies;
};

/* Opens the snapshot of one bus. */
int overview_add(struct overview *overview, size_t index, const char *const *patterns, size_t count,
                 uint32_t flags);

/* The same for each bus, with the verb's patterns. */
int overview_open(struct overview *overview, const struct buses *buses, uint32_t flags);
void overview_close(struct overview *overview);

/* Returns the number of changes, which at first are all the keys. A bus that is not there has none,
 * and if no bus is there this fails with -ENOENT. After a failure `changes` still holds. */
int overview_refresh(struct overview *overview);

static inline size_t overview_change_count(const struct overview *overview)
{
    return SB_LENGTH(void *, &overview->changes);
}

static inline const struct snapbus_item *overview_change(const struct overview *overview,
                                                         size_t index)
{
    return SB_ARRAY(const struct snapbus_item *, &overview->changes)[index];
}

/* The sum of the snapshots' generations. */
uint64_t overview_generation(const struct overview *overview);
