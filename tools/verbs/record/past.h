/* For --past: the keys that no commit in the log has changed. They had their present values when
 * the log began, so they come before its first commit. */
#pragma once

#include "verbs/record/recorder.h"

struct past {
    snapbus_snapshot *snapshot; /* NULL once it is recorded */
    uint64_t generation;        /* the last one before the log */
};

/* For a feed that was just opened from the oldest commit. */
int past_take(struct past *past, const struct named_bus *bus, const snapbus_feed *feed);

/* Records those keys at a time, unless that has been done. */
int past_record(struct past *past, struct recorder *recorder, const struct named_bus *bus,
                int64_t time_ns);
void past_forget(struct past *past);
