#include "producer/backlog.h"

static size_t size_at(const struct sb_backlog *backlog, size_t position)
{
    struct sb_timed_head head;
    memcpy(&head, backlog->frames.data + position, sizeof head);
    return sizeof head + (size_t)head.size;
}

int sb_backlog_take_back(struct sb_backlog *backlog, const struct sb_channel *channel,
                         uint64_t count)
{
    struct sb_buffer frames = {0};
    int r = sb_channel_take_back(channel, count, &frames);
    if (r == 0 && backlog->count)
        r = sb_buffer_append(&frames, backlog->frames.data + backlog->start,
                             backlog->frames.size - backlog->start);
    if (r < 0) {
        sb_buffer_free(&frames);
        return r;
    }
    sb_buffer_free(&backlog->frames);
    *backlog = (struct sb_backlog){frames, 0, count + backlog->count};
    return 0;
}

int sb_backlog_copy_first(const struct sb_backlog *backlog, struct sb_buffer *frame)
{
    frame->size = 0;
    return sb_buffer_append(frame, backlog->frames.data + backlog->start,
                            size_at(backlog, backlog->start));
}

void sb_backlog_drop_first(struct sb_backlog *backlog)
{
    backlog->start += size_at(backlog, backlog->start);
    if (--backlog->count == 0)
        sb_backlog_clear(backlog);
}

void sb_backlog_drop_last(struct sb_backlog *backlog)
{
    size_t end = backlog->start;
    for (uint64_t i = 1; i < backlog->count; i++)
        end += size_at(backlog, end);
    backlog->frames.size = end;
    if (--backlog->count == 0)
        sb_backlog_clear(backlog);
}

void sb_backlog_clear(struct sb_backlog *backlog)
{
    sb_buffer_free(&backlog->frames);
    *backlog = (struct sb_backlog){0};
}
