#include "verbs/bridge/receiver.h"

#include "stream/bundle.h"

/* Two clocks are taken to drift apart by at most one part in this many. */
enum { DRIFT_PARTS = 5000 };

/* Our last message arrived after it was sent, and so did this one. That bounds the offset from both
 * sides. Returns how far apart the bounds are. */
static int64_t relate_clocks(struct receiver *receiver, const struct wire_head *head)
{
    int64_t now_ns = sb_now_ns();
    int64_t most_ns = sb_time_subtract(now_ns, head->sent_ns);
    int64_t echo_age_ns = sb_time_subtract(head->sent_ns, head->echo_at_ns);
    int64_t least_ns = sb_time_subtract(head->echo_ns, head->echo_at_ns);
    least_ns = sb_time_subtract(least_ns, echo_age_ns / DRIFT_PARTS);
    int64_t known_ns =
        sb_time_subtract(receiver->clock_offset_ns, (now_ns - receiver->clock_at_ns) / DRIFT_PARTS);
    /* It is above the upper bound after this machine was suspended. */
    bool still_holds = receiver->clock_at_ns && known_ns <= most_ns;
    receiver->clock_offset_ns = still_holds ? SB_MAX(known_ns, least_ns) : least_ns;
    receiver->clock_at_ns = now_ns;
    return sb_time_subtract(most_ns, receiver->clock_offset_ns);
}

/* Returns the size of the frame at `start` if all of it is there, or else 0. */
static int64_t apply_frame(struct receiver *receiver, struct mirror *mirror, size_t start,
                           int64_t doubt_ns)
{
    size_t left = receiver->pending.size - start;
    uint64_t marked;
    if (left < sizeof marked)
        return 0;
    memcpy(&marked, receiver->pending.data + start, sizeof marked);
    uint64_t size = marked & ~(WIRE_COMPRESSED | WIRE_FULL);
    int r = mirror_check_size(mirror, size);
    if (r < 0 || size > left - sizeof marked)
        return r;
    struct sb_buffer records = {receiver->pending.data + start + sizeof marked, (size_t)size};
    if (marked & WIRE_COMPRESSED) {
        r = sb_bundle_expand(&records, mirror->frame_limit, &receiver->expanded);
        records = receiver->expanded;
    }
    struct remote_frame frame = {sb_records_in(&records), marked & WIRE_FULL,
                                 receiver->clock_offset_ns, doubt_ns};
    if (r == 0 && (size % 8 || (!frame.is_full && !receiver->has_state)))
        r = sb_fail(EBADMSG, "a frame in the stream is out of place");
    if (r == 0)
        r = mirror_apply(mirror, &frame);
    sb_buffer_consume(&receiver->expanded, receiver->expanded.size);
    receiver->has_state = r == 0;
    return r < 0 ? r : (int64_t)(sizeof marked + size);
}

int receiver_take(struct receiver *receiver, struct mirror *mirror, const struct wire_head *head,
                  const uint8_t *bytes, size_t size)
{
    if (head->stream != receiver->stream) {
        receiver_deinit(receiver);
        receiver->stream = head->stream;
    }
    int64_t doubt_ns = relate_clocks(receiver, head);
    if (head->offset > receiver->offset)
        return 1;
    size_t known = (size_t)SB_MIN(receiver->offset - head->offset, size);
    int r = sb_buffer_append(&receiver->pending, bytes + known, size - known);
    if (r < 0)
        return r;
    receiver->offset += size - known;
    size_t start = 0;
    for (;;) {
        int64_t taken = apply_frame(receiver, mirror, start, doubt_ns);
        if (taken < 0)
            return (int)taken;
        if (!taken)
            break;
        start += (size_t)taken;
    }
    if (start)
        sb_buffer_consume(&receiver->pending, start);
    if ((head->flags & WIRE_CURRENT) && receiver->has_state && !receiver->pending.size)
        mirror_note_current(mirror, sb_time_add(head->sent_ns, receiver->clock_offset_ns));
    else if (!size)
        mirror->is_behind = true;
    return 0;
}

void receiver_deinit(struct receiver *receiver)
{
    sb_buffer_free(&receiver->pending);
    sb_buffer_free(&receiver->expanded);
    *receiver = (struct receiver){0};
}
