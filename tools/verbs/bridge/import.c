/* The importer: it follows one exporter's chain of frames, and commits only frames that continue
 * the mirror's state, or replace it. */
#include "support/follower.h"
#include "verbs/bridge/link.h"
#include "verbs/bridge/mirror.h"
#include "verbs/bridge/wire.h"

#define ASK_INTERVAL_NS (SB_SECOND / 2)

enum { POLL_MS = 100, PENDING_MESSAGES = 65536, PENDING_BYTES = 256 << 20, CLAIM_TRIES = 4 };

struct importer {
    const struct command *command;
    struct link *link;
    struct mirror mirror;
    struct assembly assembly;
    uint64_t frame_limit;     /* no larger frame can fit in the local bus */
    struct wire_head applied; /* holds while `in_sync` */
    bool in_sync;
    bool shown_up;
    uint64_t exporter; /* the one that it follows, or 0 */
    bool has_rival;    /* another was heard since */
    int64_t silent_at_ns;
    int64_t ask_at_ns;
    int64_t ask_delay_ns;
    int64_t show_at_ns;
};

static void mark_out_of_sync(struct importer *importer, const char *why)
{
    if (importer->shown_up)
        sb_log("the link is down: %s", why);
    importer->in_sync = false;
}

/* Returns whether the message is from the exporter to follow. */
static bool listen_to(struct importer *importer, const struct wire_head *head, int64_t now_ns)
{
    if (importer->exporter && head->exporter != importer->exporter) {
        importer->has_rival = true;
        return false;
    }
    if (importer->has_rival && importer->exporter && head->kind != WIRE_END)
        link_complain("two exporters use this subject: following the one that was heard first");
    importer->has_rival = false;
    importer->exporter = head->kind == WIRE_END ? 0 : head->exporter;
    int64_t beat_ns = SB_MIN(head->beat_ms, 60000U) * SB_MILLISECOND;
    importer->silent_at_ns = now_ns + BEATS_TO_SILENCE * beat_ns + SB_TICK_NS;
    return true;
}

static bool continues(const struct importer *importer, const struct wire_head *head)
{
    const struct wire_head *applied = &importer->applied;
    return importer->in_sync && head->exporter == applied->exporter &&
           head->bus_id == applied->bus_id &&
           head->stream == applied->stream + (head->kind == WIRE_FULL) &&
           (head->kind == WIRE_DELTA ? head->previous : head->generation) == applied->generation;
}

static int take_frame(struct importer *importer, const struct wire_head *head)
{
    const struct sb_buffer *records = &importer->assembly.records;
    enum mirror_action action = MIRROR_REPLACE;
    if (head->kind == WIRE_DELTA)
        action = MIRROR_CHANGE;
    else if (continues(importer, head))
        action = MIRROR_RENUMBER;
    int r = mirror_apply(&importer->mirror, action,
                         (struct sb_records){records->data, records->data + records->size});
    if (r == 0 && action == MIRROR_REPLACE)
        r = snapbus_flush(importer->mirror.decoder.writer, 0, NULL);
    if (r < 0)
        return r;
    if (action == MIRROR_REPLACE) {
        sb_log("the link is up, at the source's generation %" PRIu64, head->generation);
        importer->shown_up = true;
        importer->ask_delay_ns = ASK_INTERVAL_NS;
    }
    importer->applied = *head;
    importer->in_sync = true;
    return 0;
}

static int take_message(struct importer *importer, const char *message, size_t size)
{
    struct wire_head head;
    int64_t now_ns = sb_now_ns();
    if (wire_read_head(message, size, &head) < 0) {
        link_complain(snapbus_error());
        return 0;
    }
    if (!listen_to(importer, &head, now_ns))
        return 0;
    if (head.kind == WIRE_END || (head.kind != WIRE_FULL && !continues(importer, &head))) {
        mark_out_of_sync(importer,
                         head.kind == WIRE_END ? "the exporter has stopped" : "a frame was lost");
        return 0;
    }
    if (head.kind == WIRE_BEAT)
        return 0;
    int r = assembly_add(&importer->assembly, &head, message + sizeof head, size - sizeof head,
                         importer->frame_limit);
    if (r >= 0)
        importer->ask_at_ns = SB_MAX(importer->ask_at_ns, now_ns + ASK_INTERVAL_NS / 4);
    if (r != -EPIPE) {
        if (r > 0)
            return take_frame(importer, &head);
        return r;
    }
    mark_out_of_sync(importer, snapbus_error());
    return 0;
}

static int show_link(struct importer *importer, int64_t now_ns)
{
    if (importer->in_sync == importer->shown_up && now_ns < importer->show_at_ns)
        return 0;
    importer->show_at_ns = now_ns + SB_SECOND;
    importer->shown_up = importer->in_sync;
    return mirror_show_link(&importer->mirror, importer->in_sync ? "up" : "down");
}

static int take_turn(struct importer *importer, natsSubscription *subscription)
{
    natsMsg *message = NULL;
    natsStatus status = natsSubscription_NextMsg(&message, subscription, POLL_MS);
    int r = status == NATS_TIMEOUT || status == NATS_SLOW_CONSUMER ? 0 : link_check(status);
    if (message)
        r = take_message(importer, natsMsg_GetData(message),
                         (size_t)natsMsg_GetDataLength(message));
    natsMsg_Destroy(message);
    int64_t now_ns = sb_now_ns();
    if (importer->exporter && now_ns > importer->silent_at_ns &&
        (!message || importer->has_rival)) {
        importer->exporter = 0;
        mark_out_of_sync(importer, "the exporter is silent");
    }
    if (r == 0 && !importer->in_sync && now_ns >= importer->ask_at_ns) {
        importer->ask_at_ns = now_ns + importer->ask_delay_ns;
        r = link_check(
            natsConnection_Publish(importer->link->connection, importer->link->asks, NULL, 0));
    }
    if (r < 0)
        return r;
    if (stop_requested())
        return -EINTR;
    return show_link(importer, now_ns);
}

static int serve(struct importer *importer)
{
    struct link *link = importer->link;
    natsSubscription *subscription = NULL;
    int r = link->connection ? 0 : link_connect(link);
    if (r == 0)
        r = link_check(natsConnection_SubscribeSync(&subscription, link->connection, link->both));
    if (r == 0)
        natsSubscription_SetPendingLimits(subscription, PENDING_MESSAGES, PENDING_BYTES);
    while (r == 0)
        r = take_turn(importer, subscription);
    natsSubscription_Destroy(subscription);
    if (r == -ENOLINK)
        link_close(link);
    mark_out_of_sync(importer, r == -EINTR ? "the importer is stopping" : snapbus_error());
    return r;
}

/* A predecessor that was killed holds its claim until the daemon has noticed. */
static int claim_keys(struct importer *importer)
{
    uint32_t flags = flag_text(importer->command, "take-over") ? SNAPBUS_TAKE_OVER : 0;
    for (int tries = 1;; tries++) {
        int r = mirror_claim(&importer->mirror, flags);
        if (r != -EBUSY || tries == CLAIM_TRIES)
            return r;
        sleep_until(sb_now_ns() + SB_TICK_NS);
    }
}

static int learn_frame_limit(struct importer *importer)
{
    snapbus_reader *reader;
    int r = snapbus_reader_open(bus_name(importer->command), NULL, &reader);
    if (r < 0)
        return r;
    struct snapbus_status status = {.struct_size = sizeof status};
    r = snapbus_reader_status(reader, &status);
    snapbus_reader_close(reader);
    importer->frame_limit = status.size + SB_FRAME_SLACK;
    return r;
}

/* Each frame builds on those before it, so the importer starts again when its daemon does. */
static int join_bus(struct importer *importer)
{
    const struct command *command = importer->command;
    struct snapbus_connect_options options = {sizeof options, SNAPBUS_NO_RECONNECT};
    int r = snapbus_writer_connect(bus_name(command), &options, &importer->mirror.decoder.writer);
    if (r < 0)
        return bus_advise(command, r);
    r = learn_frame_limit(importer);
    if (r < 0)
        return r;
    r = claim_keys(importer);
    if (r < 0)
        return r;
    if (sb_decoder_keep_ages(&importer->mirror.decoder) < 0)
        link_complain("the daemon is of release 0.1, so mirrored values do not keep their ages");
    importer->show_at_ns = 0;
    return show_link(importer, sb_now_ns());
}

static bool is_final(int failure)
{
    return failure == -EINTR || failure == -EACCES || failure == -EBUSY ||
           failure == -EKEYREVOKED || failure == -EPERM || failure == -EPROTONOSUPPORT;
}

static int run_until_failure(struct importer *importer)
{
    char cause[SB_MESSAGE_MAX];
    int r = join_bus(importer);
    if (r == 0)
        r = serve(importer);
    snprintf(cause, sizeof cause, "%s", snapbus_error());
    snapbus_writer *writer = importer->mirror.decoder.writer;
    if (writer && importer->shown_up) {
        /* The first flush clears a refusal, which would keep "down" from being committed. */
        snapbus_flush(writer, 0, NULL);
        if (show_link(importer, sb_now_ns()) == 0)
            snapbus_flush(writer, 0, NULL);
    }
    mirror_disconnect(&importer->mirror);
    /* A full frame that cannot be committed must not be asked for over and over. */
    if (r == -ENOSPC || r == -EMSGSIZE || r == -EBADMSG)
        importer->ask_delay_ns = SB_MIN(2 * importer->ask_delay_ns, 30 * SB_SECOND);
    return sb_fail(-r, "%s", cause);
}

int bridge_import(const struct command *command, struct link *link, const char *subject)
{
    struct importer importer = {.command = command, .link = link, .ask_delay_ns = ASK_INTERVAL_NS};
    struct mirror *mirror = &importer.mirror;
    mirror->prefix = flag_text(command, "prefix") ? flag_text(command, "prefix") : "";
    mirror->link_max_age_ns = 3 * SB_SECOND;
    if (strlen(mirror->prefix) > SNAPBUS_KEY_MAX / 2 - 8 || strchr(mirror->prefix, '*'))
        command_refuse(command, "--prefix has up to %d bytes, and no '*'", SNAPBUS_KEY_MAX / 2 - 8);
    snprintf(mirror->link_key, sizeof mirror->link_key, "%s_bridge/%s", mirror->prefix, subject);
    command_check(command, sb_key_check(mirror->link_key));
    command_check(command,
                  sb_filter_init(&mirror->filter, command->operands + 1, command->count - 1));
    stop_on_signals();
    int r;
    for (;;) {
        r = run_until_failure(&importer);
        if (is_final(r) || stop_requested())
            break;
        link_complain(snapbus_error());
        sleep_until(sb_now_ns() + LINK_RETRY_NS);
    }
    link_deinit(link);
    sb_filter_deinit(&mirror->filter);
    sb_buffer_free(&importer.assembly.records);
    return r;
}
