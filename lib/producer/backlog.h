/* Frames that a daemon left undone, in order, until the next daemon takes them. All zero is empty.
 */
#pragma once

#include "producer/channel.h"

struct sb_backlog {
    struct sb_buffer frames; /* each starts with a struct sb_timed_head */
    size_t start;            /* of the first */
    uint64_t count;
};

/* Puts the channel's last `count` frames before those that are here. */
int sb_backlog_take_back(struct sb_backlog *backlog, const struct sb_channel *channel,
                         uint64_t count);

/* Replaces the content of `frame`. */
int sb_backlog_copy_first(const struct sb_backlog *backlog, struct sb_buffer *frame);
void sb_backlog_drop_first(struct sb_backlog *backlog);
void sb_backlog_drop_last(struct sb_backlog *backlog);
void sb_backlog_clear(struct sb_backlog *backlog);
