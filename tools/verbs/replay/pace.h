/* When each frame of a replay is due. Time in a pause, or while the process is suspended, does not
 * count. */
#pragma once

#include "base/clock.h"

struct pace {
    double speed; /* 0 for no waiting */
    bool has_begun;
    bool is_paused;
    int64_t start_ns;    /* when the first frame was played, had there been no pause */
    int64_t first_ns;    /* its recorded time */
    int64_t awake_at_ns; /* when the process was last seen to run */
    int64_t look_at_ns;  /* when to look at the keyboard again */
};

void pace_init(struct pace *pace, double speed);
void pace_deinit(void);

/* The next frame is a first one, and is due at once. */
static inline void pace_start_again(struct pace *pace)
{
    pace->has_begun = false;
}

/* Waits until the frame of this recorded time is due or a stop is requested. Returns the time. */
int64_t pace_wait(struct pace *pace, int64_t recorded_ns);

/* How long a recorded span takes. Without waiting, spans stay as they are. */
int64_t pace_scale(const struct pace *pace, int64_t span_ns);
