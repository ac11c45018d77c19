/* The exporter: an ordinary reader, whose pulls become frames.
 *
 * It keeps no queue. While the link is slow it pulls less often, and so skips versions.
 */
#include <sys/random.h>

#include "stream/encoder.h"
#include "support/follower.h"
#include "verbs/bridge/link.h"
#include "verbs/bridge/wire.h"

enum {
    CHUNK_MAX = 256 << 10,
    UNCONFIRMED_BYTES = 1 << 20, /* at most this much is on its way to the server */
    UNCONFIRMED_MESSAGES = 128,
    CONFIRM_MS = 30000,
};

struct exporter {
    struct follower follower;
    struct link *link;
    struct sb_encoder encoder;
    struct wire_head head; /* of the last frame */
    struct sb_buffer message;
    size_t unconfirmed_bytes;
    size_t unconfirmed_messages;
    int64_t beat_ns;
    int64_t beat_at_ns;
    int64_t full_at_ns; /* a full frame comes no sooner */

    /* Set by libnats's threads, and cleared by the main one. */
    atomic_bool asked;
    atomic_bool has_rival;
    uint64_t id;
};

static void on_ask(natsConnection *connection, natsSubscription *subscription, natsMsg *message,
                   void *context)
{
    struct exporter *exporter = context;
    (void)connection, (void)subscription;
    if (!atomic_exchange(&exporter->asked, true))
        snapbus_watch_interrupt(exporter->follower.watch);
    natsMsg_Destroy(message);
}

static void on_beat(natsConnection *connection, natsSubscription *subscription, natsMsg *message,
                    void *context)
{
    struct exporter *exporter = context;
    struct wire_head head;
    (void)connection, (void)subscription;
    if (wire_read_head(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message), &head) ==
            0 &&
        head.exporter != exporter->id && head.kind == WIRE_BEAT)
        exporter->has_rival = true;
    natsMsg_Destroy(message);
}

static int send_message(struct exporter *exporter, const char *subject, const void *chunk,
                        size_t size)
{
    natsConnection *connection = exporter->link->connection;
    struct sb_buffer *message = &exporter->message;
    message->size = 0;
    if (sb_buffer_append(message, &exporter->head, sizeof exporter->head) < 0 ||
        sb_buffer_append(message, chunk, size) < 0)
        return -ENOMEM;
    int r =
        link_check(natsConnection_Publish(connection, subject, message->data, (int)message->size));
    exporter->unconfirmed_bytes += message->size;
    if (r < 0 || (++exporter->unconfirmed_messages < UNCONFIRMED_MESSAGES &&
                  exporter->unconfirmed_bytes < UNCONFIRMED_BYTES))
        return r;
    exporter->unconfirmed_bytes = 0;
    exporter->unconfirmed_messages = 0;
    return link_check(natsConnection_FlushTimeout(connection, CONFIRM_MS));
}

static int send_frame(struct exporter *exporter, enum wire_kind kind, size_t count)
{
    const struct view *view = &exporter->follower.view;
    struct wire_head *head = &exporter->head;
    /* The mark gives the importer each value's age, by this machine's clock alone. */
    struct sb_origin mark = {0, snapbus_snapshot_generation(view->snapshot),
                             sb_time_convert(sb_now_ns(), exporter->encoder.wall_offset_ns)};
    int r = sb_encoder_begin(&exporter->encoder, &mark);
    for (size_t i = 0; r == 0 && i < count; i++)
        r = sb_encoder_add(&exporter->encoder, kind == WIRE_FULL
                                                   ? snapbus_snapshot_item(view->snapshot, i)
                                                   : snapbus_snapshot_change(view->snapshot, i));
    if (r < 0)
        return r;
    const uint8_t *records = exporter->encoder.frame.data + SB_FRAME_HEAD;
    int64_t room = natsConnection_GetMaxPayload(exporter->link->connection) - (int64_t)sizeof *head;
    if (room <= 0)
        return sb_fail(EMSGSIZE, "the server's max_payload is too small");
    size_t step = (size_t)SB_MIN(room, CHUNK_MAX);
    head->kind = (uint16_t)kind;
    head->bus_id = view->status.bus_id;
    head->previous = head->generation;
    head->generation = snapbus_snapshot_generation(view->snapshot);
    head->size = exporter->encoder.frame.size - SB_FRAME_HEAD;
    head->chunk = 0;
    for (size_t at = 0; r == 0 && (at < head->size || !at); at += step, head->chunk++)
        r = send_message(exporter, exporter->link->frames, records + at,
                         (size_t)SB_MIN(step, head->size - at));
    return r;
}

/* Full frames take at most a third of the time, however often they are asked for. */
static int send_full(struct exporter *exporter)
{
    int64_t start_ns = sb_now_ns();
    exporter->asked = false;
    exporter->head.stream++;
    sb_encoder_deinit(&exporter->encoder);
    exporter->encoder.wall_offset_ns = sb_wall_offset_ns(0);
    int r =
        send_frame(exporter, WIRE_FULL, snapbus_snapshot_count(exporter->follower.view.snapshot));
    exporter->full_at_ns = start_ns + 3 * (sb_now_ns() - start_ns) + SB_TICK_NS;
    return r;
}

static int send_beat(struct exporter *exporter, enum wire_kind kind)
{
    exporter->head.kind = (uint16_t)kind;
    exporter->head.size = 0;
    exporter->head.chunk = 0;
    if (atomic_exchange(&exporter->has_rival, false))
        link_complain("two exporters use this subject: stop one, or give it another --subject");
    return send_message(exporter, exporter->link->beats, NULL, 0);
}

static int take_turn(struct exporter *exporter, bool *must_restart)
{
    struct follower *follower = &exporter->follower;
    int64_t until_ns = exporter->beat_at_ns;
    if (exporter->asked && follower->whole)
        until_ns = SB_MIN(until_ns, exporter->full_at_ns);
    int r = follower_pull(follower, until_ns);
    *must_restart |= r >= 0 && follower->fresh;
    if (r > 0 && !*must_restart)
        r = send_frame(exporter, WIRE_DELTA, (size_t)r);
    if (r < 0 && r != -ETIME && r != -EAGAIN)
        return r;
    int64_t now_ns = sb_now_ns();
    r = 0;
    if (follower->whole && (*must_restart || (exporter->asked && now_ns >= exporter->full_at_ns))) {
        r = send_full(exporter);
        *must_restart = false;
    }
    if (r < 0 || now_ns < exporter->beat_at_ns)
        return r;
    exporter->beat_at_ns = now_ns + exporter->beat_ns;
    if (follower->attached && !*must_restart)
        return send_beat(exporter, WIRE_BEAT);
    return 0;
}

static int serve(struct exporter *exporter)
{
    struct link *link = exporter->link;
    natsSubscription *asks = NULL;
    natsSubscription *beats = NULL;
    int r =
        link_check(natsConnection_Subscribe(&asks, link->connection, link->asks, on_ask, exporter));
    if (r == 0)
        r = link_check(
            natsConnection_Subscribe(&beats, link->connection, link->beats, on_beat, exporter));
    exporter->beat_at_ns = 0;
    for (bool must_restart = true; r == 0;)
        r = take_turn(exporter, &must_restart);
    if (r == -EINTR && send_beat(exporter, WIRE_END) == 0)
        natsConnection_FlushTimeout(link->connection, 1000);
    natsSubscription_Destroy(asks);
    natsSubscription_Destroy(beats);
    link_close(link);
    return r;
}

int bridge_export(const struct command *command, struct link *link)
{
    /* Static, since a thread of libnats may still be in a handler after the connection's end. */
    static struct exporter exporter;
    exporter.link = link;
    exporter.beat_ns = flag_duration(command, "heartbeat", SB_SECOND);
    if (exporter.beat_ns < 10 * SB_MILLISECOND || exporter.beat_ns > 60 * SB_SECOND)
        command_refuse(command, "--heartbeat is from 10ms to 60s");
    if (getrandom(&exporter.id, sizeof exporter.id, 0) < 0)
        return sb_fail_errno("cannot get random numbers");
    exporter.head = (struct wire_head){.magic = WIRE_MAGIC,
                                       .protocol = WIRE_PROTOCOL,
                                       .exporter = exporter.id,
                                       .beat_ms = (uint32_t)(exporter.beat_ns / SB_MILLISECOND)};
    int64_t interval_ns = flag_duration(command, "interval", 0);
    int r = follower_open(&exporter.follower, command, 1, SB_MAX(interval_ns, 0), SNAPBUS_POLLABLE);
    while (r == 0) {
        r = link_connect(link);
        if (r == 0)
            r = serve(&exporter);
        if (r != -ENOLINK)
            break;
        link_complain(snapbus_error());
        sleep_until(sb_now_ns() + LINK_RETRY_NS);
        r = 0;
    }
    link_deinit(link);
    follower_close(&exporter.follower);
    sb_encoder_deinit(&exporter.encoder);
    sb_buffer_free(&exporter.message);
    return r;
}
