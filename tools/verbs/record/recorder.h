/* Turns events into a recording: a frame for each commit, and a gap for each loss. */
#pragma once

#include "stream/recording.h"
#include "support/commit.h"
#include "verbs/record/losses.h"

struct recorder {
    struct sb_recording recording;
    struct sb_filter excluded; /* empty if no key is */
    struct losses losses;
    uint64_t frames;

    /* The recording's clock is CLOCK_BOOTTIME, set to the date of the start. */
    int64_t first_offset_ns; /* the date minus CLOCK_BOOTTIME, at the start */
    int64_t boot_offset_ns;  /* the same now */
    int64_t wall_offset_ns;  /* the date minus CLOCK_MONOTONIC */
    int64_t time_ns;         /* of the last frame, on the recording's clock */

    /* The frame that is being gathered. */
    struct commit commit;
    struct sb_buffer gaps;
    bool is_whole; /* its puts are all the keys that its bus has */
    bool follows_lap;
    int64_t newest_ns; /* among its values */
    uint64_t bytes;
    const struct named_bus *new_bus; /* the frame is this bus's empty start, which has no time */
};

/* Call recorder_deinit() after a failure too. */
int recorder_begin(struct recorder *recorder, const struct sb_recording_options *options,
                   const struct buses *buses);
void recorder_deinit(struct recorder *recorder);

/* Notices that the wall clock was set, or that the machine was suspended. */
void recorder_read_clocks(struct recorder *recorder);

/* No later frame has an earlier time than this one, which is on CLOCK_MONOTONIC. */
void recorder_reach(struct recorder *recorder, int64_t time_ns);

/* Call this before each event, with its time, and when there are no more. It ends the frame in
 * which the keys of a replaced bus go, if that frame is waiting for a time. */
int recorder_date_new_bus(struct recorder *recorder, int64_t time_ns);

/* The event's key has the user's name. -ETIME: the recording has reached its size. */
int recorder_take(struct recorder *recorder, const struct named_bus *bus,
                  const struct snapbus_event *event);
