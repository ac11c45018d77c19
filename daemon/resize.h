/* Giving the bus the measures that the settings ask for, while it is served.
 *
 * A thread puts pages behind the new region while commits go on. The loop then copies the bus in
 * one step, and only for that do producers wait.
 */
#pragma once

#include "bus.h"
#include "producers/producer.h"
#include "system/pager.h"

struct resize {
    struct pager pager; /* the new region's */
    struct sb_replacement move;
    bool is_begun;
};

int resize_init(struct resize *resize);

/* Returns whether a resize has begun. If the keys do not fit, it logs that. */
bool resize_begin(struct resize *resize, struct bus *bus);

/* After the pager's event, or to wait for that. No save is running, the old region's pager is not
 * either, and no frame is open. A resize that cannot be done is logged as above. The daemon cannot
 * go on after a failure. */
int resize_finish(struct resize *resize, struct bus *bus, struct producers *producers);

/* Gives up the resize that has begun, if any. */
void resize_cancel(struct resize *resize);
