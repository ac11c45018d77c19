#include "verbs/bridge/sender.h"

#include "stream/bundle.h"

enum { COMPRESSED_LEAST = 1024 };

int sender_init(struct sender *sender, const struct source *source, uint64_t importer,
                const uint8_t *call, size_t size)
{
    *sender = (struct sender){
        .head = {.magic = WIRE_MAGIC,
                 .protocol = WIRE_PROTOCOL,
                 .exporter = source->exporter,
                 .importer = importer,
                 .stream = wire_new_id(),
                 .beat_ms = (uint16_t)(source->beat_ns / SB_MILLISECOND)},
        .topic = wire_topic_to(importer),
    };
    window_init(&sender->window);
    struct frames *content = &sender->content;
    size_t before = sizeof content->importer;
    if (size < before || size > before + WIRE_PATTERNS_MAX)
        return sb_fail(EBADMSG, "an importer's call is malformed");
    memcpy(&content->importer, call, before);
    if (size > before)
        return sb_filter_init_text(&content->filter, (const char *)call + before, size - before);
    return sb_filter_init(&content->filter, NULL, 0);
}

void sender_deinit(struct sender *sender)
{
    frames_deinit(&sender->content);
    sb_bundle_free_compressor(sender->compressor);
    sb_buffer_free(&sender->packed);
    sb_buffer_free(&sender->stream);
}

static void acknowledge(struct sender *sender, uint64_t offset)
{
    size_t done = 0;
    while (done < sender->frames && sender->frame_ends[done] <= offset)
        done++;
    sender->frames -= done;
    memmove(sender->frame_ends, sender->frame_ends + done, sender->frames * sizeof(uint64_t));
    sender->acknowledged = offset;
    sender->sent = SB_MAX(sender->sent, offset);
    size_t spent = (size_t)(offset - sender->start);
    if (spent >= sender->stream.size / 2) {
        sb_buffer_consume(&sender->stream, spent);
        sender->start = offset;
    }
}

bool sender_is_outdated(const struct sender *sender, const struct wire_head *head)
{
    return head->stream == sender->head.stream && head->offset < sender->acknowledged &&
           (head->flags & WIRE_MISSING) && head->attempt == sender->head.attempt;
}

void sender_take(struct sender *sender, const struct wire_head *head)
{
    int64_t now_ns = sb_now_ns();
    sender->heard_ns = now_ns;
    sender->head.echo_ns = head->sent_ns;
    sender->head.echo_at_ns = now_ns;
    if (head->flags & WIRE_ANSWER)
        sender->beat_at_ns = 0;
    if (head->stream != sender->head.stream || head->offset < sender->acknowledged ||
        head->offset > sender->reached)
        return;
    if (head->echo_ns > 0 && head->echo_ns <= now_ns)
        window_note_answer(&sender->window, now_ns - head->echo_ns,
                           (size_t)(head->offset - sender->acknowledged),
                           (size_t)(sender->sent - sender->acknowledged));
    acknowledge(sender, head->offset);
    if ((head->flags & WIRE_MISSING) && head->attempt == sender->head.attempt) {
        sender->head.attempt++;
        sender->sent = sender->acknowledged;
        sender->asked = sender->acknowledged;
        sender->beat_at_ns = 0;
        window_init(&sender->window);
    }
}

static uint64_t end_of(const struct sender *sender)
{
    return sender->start + sender->stream.size;
}

static size_t in_flight(const struct sender *sender)
{
    return (size_t)(sender->sent - sender->acknowledged);
}

bool sender_has_room(const struct sender *sender)
{
    return sender->sent == end_of(sender) && sender->frames < sender->window.frames &&
           in_flight(sender) < sender->window.bytes;
}

static int add_frame(struct sender *sender)
{
    struct sb_buffer *frame = &sender->content.encoder.frame;
    struct sb_buffer records = {frame->data + SB_FRAME_HEAD, frame->size - SB_FRAME_HEAD};
    uint64_t marks = sender->content.is_full ? WIRE_FULL : 0;
    if (records.size >= COMPRESSED_LEAST && window_is_narrow(&sender->window)) {
        int r = sb_bundle_compress(&sender->compressor, &records, &sender->packed);
        if (r < 0)
            return r;
        if (sender->packed.size < records.size) {
            records = sender->packed;
            marks |= WIRE_COMPRESSED;
        }
    }
    uint64_t size = records.size | marks;
    if (!sender->stream.size && !(marks & WIRE_COMPRESSED)) {
        struct sb_buffer empty = sender->stream;
        memcpy(frame->data, &size, sizeof size);
        sender->stream = *frame;
        *frame = empty;
    } else if (sb_buffer_append(&sender->stream, &size, sizeof size) < 0 ||
               sb_buffer_append(&sender->stream, records.data, records.size) < 0) {
        return -ENOMEM;
    }
    sb_buffer_consume(frame, frame->size);
    sb_buffer_consume(&sender->packed, sender->packed.size);
    sender->frame_ends[sender->frames++] = end_of(sender);
    sender->unasked_frames++;
    return 0;
}

/* With no bytes, this is a heartbeat. */
static int send_bytes(struct sender *sender, const struct source *source, size_t size)
{
    struct wire_head head = sender->head;
    head.offset = sender->sent;
    head.source = (uint16_t)source->state;
    head.sent_ns = sb_now_ns();
    const uint8_t *bytes = size ? sender->stream.data + (sender->sent - sender->start) : NULL;
    sender->sent += size;
    sender->reached = SB_MAX(sender->reached, sender->sent);
    bool is_whole = sender->sent == end_of(sender);
    if (is_whole && !size && !frames_are_behind(&sender->content, source))
        head.flags |= WIRE_CURRENT;
    /* On a quick link few messages are answered, since an answer costs as much as a frame. */
    if (!size || sender->sent - sender->asked >= window_chunk(&sender->window) ||
        (is_whole && 2 * sender->unasked_frames >= sender->window.frames)) {
        head.flags |= WIRE_ANSWER;
        sender->asked = sender->sent;
        sender->unasked_frames = 0;
    }
    if (head.flags & WIRE_ANSWER)
        sender->beat_at_ns = head.sent_ns + source->beat_ns;
    return link_send(source->link, sender->topic.text, &head, sizeof head, bytes, size);
}

static int send_stream(struct sender *sender, const struct source *source)
{
    size_t room = link_room(source->link);
    if (room <= sizeof sender->head)
        return sb_fail(EMSGSIZE, "the server's max_payload is too small");
    size_t chunk = SB_MIN(window_chunk(&sender->window), room - sizeof sender->head);
    int r = 0;
    while (r == 0 && sender->sent < end_of(sender) && in_flight(sender) < sender->window.bytes)
        r = send_bytes(sender, source, (size_t)SB_MIN(end_of(sender) - sender->sent, chunk));
    return r;
}

static int make_frame(struct sender *sender, struct source *source)
{
    if (!sender_has_room(sender) || !frames_are_behind(&sender->content, source))
        return 0;
    int r = frames_encode(&sender->content, source);
    if (r <= 0)
        return r;
    return add_frame(sender);
}

int sender_send(struct sender *sender, struct source *source)
{
    /* First, so that the answer to a new delivery's heartbeat measures the empty link. */
    int r = sb_now_ns() >= sender->beat_at_ns ? send_bytes(sender, source, 0) : 0;
    if (r < 0)
        return r;
    r = make_frame(sender, source);
    if (r < 0)
        return r;
    r = send_stream(sender, source);
    if (r < 0)
        return r;
    bool awaits_nothing = sender->asked <= sender->acknowledged;
    if (!sender_has_room(sender) && awaits_nothing)
        return send_bytes(sender, source, 0);
    return 0;
}
