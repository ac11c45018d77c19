#include "verbs/bridge/broadcast.h"

/* So little is on its way to the server that the pings of libnats get through a slow link. */
enum { CHUNK_MAX = 32 << 10, UNCONFIRMED_BYTES = 128 << 10, UNCONFIRMED_MESSAGES = 128 };

void broadcast_begin(struct broadcast *broadcast, const struct origin *origin)
{
    uint64_t stream = broadcast->head.stream;
    feed_deinit(&broadcast->feed);
    *broadcast =
        (struct broadcast){.head = {.magic = WIRE_MAGIC,
                                    .protocol = WIRE_PROTOCOL,
                                    .exporter = origin->exporter,
                                    .stream = stream + 1,
                                    .beat_ms = (uint32_t)(origin->beat_ns / SB_MILLISECOND)}};
}

void broadcast_take_request(struct broadcast *broadcast)
{
    if (sb_now_ns() < broadcast->asks_from_ns)
        return;
    broadcast->is_wanted = true;
    broadcast->feed.bus_id = 0;
}

static int send_chunk(struct broadcast *broadcast, struct link *link, const void *chunk,
                      size_t size)
{
    int r = link_send(link, TOPIC_FRAME, &broadcast->head, sizeof broadcast->head, chunk, size);
    broadcast->unconfirmed_bytes += size;
    broadcast->unconfirmed_messages++;
    if (r < 0 || (broadcast->unconfirmed_messages < UNCONFIRMED_MESSAGES &&
                  broadcast->unconfirmed_bytes < UNCONFIRMED_BYTES))
        return r;
    broadcast->unconfirmed_bytes = 0;
    broadcast->unconfirmed_messages = 0;
    return link_flush(link, 30 * SB_SECOND);
}

static int send_frame(struct broadcast *broadcast, struct link *link)
{
    const struct feed *feed = &broadcast->feed;
    struct wire_head *head = &broadcast->head;
    if (link_room(link) <= sizeof *head)
        return sb_fail(EMSGSIZE, "the server's max_payload is too small");
    size_t step = SB_MIN(link_room(link) - sizeof *head, (size_t)CHUNK_MAX);
    head->kind = feed->is_full ? WIRE_FULL : WIRE_DELTA;
    head->stream += feed->is_full;
    head->bus_id = feed->bus_id;
    head->previous = head->generation;
    head->generation = snapbus_snapshot_generation(feed->snapshot);
    head->size = feed->encoder.frame.size - SB_FRAME_HEAD;
    head->chunk = 0;
    const uint8_t *records = feed->encoder.frame.data + SB_FRAME_HEAD;
    int r = 0;
    for (size_t at = 0; r == 0 && at < head->size; at += step, head->chunk++)
        r = send_chunk(broadcast, link, records + at, (size_t)SB_MIN(step, head->size - at));
    return r;
}

/* Full frames take at most a third of the time, however often they are asked for. */
static int send_changes(struct broadcast *broadcast, const struct origin *origin)
{
    int64_t start_ns = sb_now_ns();
    int r = feed_encode(&broadcast->feed, origin, NULL);
    if (r <= 0)
        return r;
    r = send_frame(broadcast, origin->link);
    if (r < 0 || !broadcast->feed.is_full)
        return r;
    r = link_flush(origin->link, 30 * SB_SECOND);
    broadcast->asks_from_ns = start_ns + 3 * (sb_now_ns() - start_ns) + SB_TICK_NS;
    return r;
}

static int send_beat(const struct broadcast *broadcast, struct link *link, enum wire_kind kind)
{
    struct wire_head head = broadcast->head;
    head.kind = (uint16_t)kind;
    head.size = 0;
    head.chunk = link_forbids_sessions(link) ? 0 : WIRE_HAS_SESSIONS;
    return link_send(link, TOPIC_BEAT, &head, sizeof head, NULL, 0);
}

int broadcast_send(struct broadcast *broadcast, const struct origin *origin)
{
    int r = 0;
    if (broadcast->is_wanted && feed_is_behind(&broadcast->feed, origin))
        r = send_changes(broadcast, origin);
    int64_t now_ns = sb_now_ns();
    if (r < 0 || now_ns < broadcast->beat_at_ns || !origin->bus_id)
        return r;
    broadcast->beat_at_ns = now_ns + origin->beat_ns;
    return send_beat(broadcast, origin->link, WIRE_BEAT);
}

void broadcast_end(struct broadcast *broadcast, const struct origin *origin)
{
    if (send_beat(broadcast, origin->link, WIRE_END) == 0)
        link_flush(origin->link, SB_SECOND);
}
