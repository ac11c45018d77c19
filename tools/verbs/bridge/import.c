/* The importer: it follows one exporter, in a delivery, and publishes how the link is. A delivery
 * outlives the connection to NATS. */
#include <math.h>

#include "support/bus.h"
#include "support/inspect.h"
#include "support/stop.h"
#include "verbs/bridge/bridge.h"
#include "verbs/bridge/imported.h"
#include "verbs/bridge/receiver.h"

#define CALL_INTERVAL_NS (SB_SECOND / 2)

enum { CLAIM_TRIES = 4 };

struct importer {
    const struct command *command;
    struct link *link;
    bool is_connected;
    struct mirror mirror;
    struct receiver receiver;
    uint64_t id;

    uint64_t exporter; /* the one that it follows, or 0 */
    bool has_rival;    /* another was heard since */
    enum source_state source;
    int64_t beat_ns;
    int64_t silent_at_ns;
    int64_t call_at_ns; /* when to ask for a delivery, or for a sign of life */

    int64_t retry_ns; /* after a failure of the mirror */

    const char *why_down;
    bool shown_up;
    enum source_state shown_source;
    int64_t show_at_ns;
};

static void lose_exporter(struct importer *importer, const char *why)
{
    importer->exporter = 0;
    importer->source = SOURCE_UNKNOWN;
    importer->why_down = why;
}

/* Returns whether a message is from the exporter to follow. */
static bool listen_to(struct importer *importer, uint64_t exporter, uint32_t beat_ms)
{
    if (importer->exporter && exporter != importer->exporter) {
        importer->has_rival = true;
        return false;
    }
    if (importer->has_rival && importer->exporter)
        link_complain("two exporters use this subject: following the one that was heard first");
    importer->has_rival = false;
    importer->exporter = exporter;
    importer->beat_ns = SB_MIN(beat_ms, 60000U) * SB_MILLISECOND;
    importer->silent_at_ns = sb_now_ns() + BEATS_TO_SILENCE * importer->beat_ns + SB_TICK_NS;
    return true;
}

/* `answered` is the exporter's message that this answers, or NULL. */
static int send_pull(struct importer *importer, uint16_t flags, const struct wire_head *answered)
{
    struct wire_head head = {WIRE_MAGIC,
                             WIRE_PROTOCOL,
                             flags,
                             importer->exporter,
                             importer->id,
                             importer->receiver.stream,
                             importer->receiver.offset,
                             sb_now_ns()};
    if (answered) {
        head.echo_ns = answered->sent_ns;
        head.attempt = answered->attempt;
    }
    if (!(flags & WIRE_ANSWER))
        return link_send(importer->link, TOPIC_PULL, &head, sizeof head, NULL, 0);
    struct {
        struct wire_head head;
        struct wire_call call;
    } start = {head, importer->mirror.call};
    const struct sb_filter *filter = &importer->mirror.filter;
    size_t size = filter->text_size <= WIRE_PATTERNS_MAX ? filter->text_size : 0;
    return link_send(importer->link, TOPIC_PULL, &start, sizeof start, filter->text, size);
}

static int take_from_delivery(struct importer *importer, const struct wire_head *head,
                              const struct message *message)
{
    if (!listen_to(importer, head->exporter, head->beat_ms))
        return 0;
    importer->source = head->source <= SOURCE_DEAD ? head->source : SOURCE_UNKNOWN;
    importer->why_down = "the exporter has started again";
    int r = receiver_take(&importer->receiver, &importer->mirror, head,
                          message->data + sizeof *head, message->size - sizeof *head);
    listen_to(importer, head->exporter, head->beat_ms); /* a large frame takes time to commit */
    importer->call_at_ns = sb_now_ns() + importer->beat_ns + CALL_INTERVAL_NS;
    if (r < 0 || (r == 0 && !(head->flags & WIRE_ANSWER)))
        return r;
    return send_pull(importer, r ? WIRE_MISSING : 0, head);
}

static void take_beat(struct importer *importer, const struct wire_head *head)
{
    if (head->flags & WIRE_LEAVING) {
        if (head->exporter == importer->exporter)
            lose_exporter(importer, "the exporter has stopped");
    } else if (!importer->exporter) {
        importer->call_at_ns = 0;
    } else if (head->exporter != importer->exporter) {
        importer->has_rival = true;
    }
}

static int take_message(struct importer *importer, const struct message *message)
{
    struct wire_head head;
    if (wire_read_head(message->data, message->size, &head) < 0) {
        link_complain(snapbus_error());
        return 0;
    }
    if (strcmp(message->topic, TOPIC_BEAT) != 0)
        return take_from_delivery(importer, &head, message);
    take_beat(importer, &head);
    return 0;
}

static bool is_up(const struct importer *importer)
{
    return importer->exporter && importer->receiver.has_state && importer->source != SOURCE_ABSENT;
}

static struct link_detail detail_of(const struct importer *importer, int64_t now_ns)
{
    static const char *const words[] = {"unknown", "absent", "alive", "stopped", "dead"};
    const struct mirror *mirror = &importer->mirror;
    struct link_detail detail = {.lag_seconds = NAN};
    stpcpy(detail.source, words[importer->source]);
    detail.pending_bytes = importer->receiver.pending.size;
    bool is_current = is_up(importer) && !detail.pending_bytes && !mirror->is_behind;
    int64_t lag_ns = is_current ? mirror->delay_ns : sb_time_subtract(now_ns, mirror->as_of_ns);
    if (mirror->as_of_ns)
        detail.lag_seconds = (double)lag_ns / 1e9;
    return detail;
}

static int show_link(struct importer *importer)
{
    int64_t now_ns = sb_now_ns();
    bool up = is_up(importer);
    if (up == importer->shown_up && importer->source == importer->shown_source &&
        now_ns < importer->show_at_ns)
        return 0;
    if (up && !importer->shown_up)
        sb_log("the link is up, at the source's generation %" PRIu64, importer->mirror.generation);
    if (!up && importer->shown_up)
        sb_log("the link is down: %s",
               importer->source == SOURCE_ABSENT ? "the source has no bus" : importer->why_down);
    if (up)
        importer->retry_ns = LINK_RETRY_NS;
    importer->show_at_ns = now_ns + SB_SECOND;
    importer->shown_up = up;
    importer->shown_source = importer->source;
    struct link_detail detail = detail_of(importer, now_ns);
    return mirror_show_link(&importer->mirror, up, &detail);
}

static int listen_on_topics(struct importer *importer)
{
    struct topic own = wire_topic_to(importer->id);
    importer->call_at_ns = 0;
    return link_listen(importer->link, (const char *[]){own.text, TOPIC_BEAT}, 2);
}

/* A call does not make the exporter repeat what is still on its way. */
static int call(struct importer *importer, int64_t now_ns)
{
    if (now_ns < importer->call_at_ns)
        return 0;
    importer->call_at_ns = now_ns + CALL_INTERVAL_NS;
    return send_pull(importer, WIRE_ANSWER, NULL);
}

static int take_turn(struct importer *importer)
{
    int r = call(importer, sb_now_ns());
    if (r < 0)
        return r;
    struct message message;
    r = link_receive(importer->link, SB_TICK_NS / 2, &message);
    bool has_come = r > 0;
    if (has_come)
        r = take_message(importer, &message);
    if (importer->exporter && sb_now_ns() > importer->silent_at_ns &&
        (!has_come || importer->has_rival))
        lose_exporter(importer, "the exporter is silent");
    return r;
}

static int connect_link(struct importer *importer)
{
    int r = link_connect(importer->link);
    importer->is_connected = r == 0;
    if (r < 0)
        return r;
    return listen_on_topics(importer);
}

/* Returns when the mirror cannot go on. */
static int serve(struct importer *importer)
{
    int r = importer->is_connected ? listen_on_topics(importer) : 0;
    while (!stop_requested()) {
        if (r == 0)
            r = importer->is_connected ? take_turn(importer) : connect_link(importer);
        bool is_cut = r == -ENOLINK;
        if (is_cut) {
            link_complain(snapbus_error());
            lose_exporter(importer, "the connection to NATS has ended");
            importer->is_connected = false;
            r = 0;
        }
        if (r == 0)
            r = show_link(importer);
        if (r < 0)
            return r;
        if (is_cut)
            sleep_until(sb_now_ns() + LINK_RETRY_NS);
    }
    return sb_fail_constant(EINTR, "the importer is stopping");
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

/* The first check keeps a refused importer from fencing anybody. Only the second is under the
 * claim, and so still holds when the keys are replaced. */
static int take_keys(struct importer *importer)
{
    bool may_replace = flag_text(importer->command, "replace");
    int r = may_replace ? 0 : imported_review(&importer->mirror, false);
    if (r < 0)
        return r;
    r = claim_keys(importer);
    if (r < 0)
        return r;
    return imported_review(&importer->mirror, may_replace);
}

/* Each frame builds on those before it, so the importer starts again when its daemon does. */
static int join_bus(struct importer *importer)
{
    const struct command *command = importer->command;
    struct mirror *mirror = &importer->mirror;
    struct snapbus_connect_options options = {sizeof options, SNAPBUS_NO_RECONNECT,
                                              .name = bus_client_name(command)};
    struct snapbus_status status = {sizeof status};
    int r = snapbus_writer_connect(bus_name(command), &options, &mirror->stager.writer);
    if (r < 0)
        return bus_advise(command, r);
    r = bus_open(command, 0, &mirror->reader);
    if (r < 0)
        return r;
    r = snapbus_reader_status(mirror->reader, &status);
    if (r < 0)
        return r;
    r = take_keys(importer);
    if (r < 0)
        return r;
    inspect_bus_ids(mirror->reader, mirror->call.bus_ids, SB_COUNT(mirror->call.bus_ids));
    mirror->frame_limit = status.size + SB_FRAME_SLACK;
    importer->show_at_ns = 0;
    return show_link(importer);
}

static bool is_final(int failure)
{
    return failure == -EINTR || failure == -EACCES || failure == -EBUSY || failure == -EEXIST ||
           failure == -EKEYREVOKED || failure == -EPERM || failure == -EPROTONOSUPPORT;
}

static int run_until_failure(struct importer *importer)
{
    char cause[SB_MESSAGE_MAX];
    importer->id = wire_new_id();
    int r = join_bus(importer);
    bool has_joined = r == 0;
    if (has_joined)
        r = serve(importer);
    snprintf(cause, sizeof cause, "%s", snapbus_error());
    if (has_joined && importer->is_connected && send_pull(importer, WIRE_LEAVING, NULL) == 0)
        link_flush(importer->link, SB_TICK_NS);
    /* The caller logs the cause of a failure. */
    lose_exporter(importer, r == -EINTR ? cause : "the mirror cannot be updated");
    if (has_joined) {
        /* The first flush clears a refusal, which would keep "down" from being committed. */
        snapbus_flush(importer->mirror.stager.writer, 0, NULL);
        if (show_link(importer) == 0)
            snapbus_flush(importer->mirror.stager.writer, 0, NULL);
    }
    importer->why_down = "";
    mirror_disconnect(&importer->mirror);
    receiver_deinit(&importer->receiver);
    /* A state that cannot be committed must not be asked for over and over. */
    if (r == -ENOSPC || r == -EMSGSIZE || r == -EBADMSG || r == -EINVAL)
        importer->retry_ns = SB_MIN(2 * importer->retry_ns, 30 * SB_SECOND);
    return sb_fail(-r, "%s", cause);
}

int bridge_import(const struct command *command, struct link *link, const char *subject)
{
    struct importer importer = {.command = command, .link = link, .retry_ns = LINK_RETRY_NS};
    struct mirror *mirror = &importer.mirror;
    mirror->prefix = flag_text(command, "prefix") ? flag_text(command, "prefix") : "";
    if (strlen(mirror->prefix) > LINK_PREFIX_MAX || strchr(mirror->prefix, '*'))
        command_refuse(command, "--prefix has up to %d bytes, and no '*'", LINK_PREFIX_MAX);
    snprintf(mirror->link_key, sizeof mirror->link_key, "%s" LINK_FOLDER "%s", mirror->prefix,
             subject);
    if (strlen(mirror->link_key) + strlen(LINK_NOTE) > SNAPBUS_KEY_MAX)
        command_refuse(command, "--prefix and --subject have up to %zu bytes together",
                       SNAPBUS_KEY_MAX - strlen(LINK_FOLDER LINK_NOTE));
    stpcpy(stpcpy(mirror->note_key, mirror->link_key), LINK_NOTE);
    stpcpy(stpcpy(mirror->routes_key, mirror->link_key), LINK_ROUTES);
    mirror->stager.copies_ttl = true;
    command_check(command, sb_key_check(mirror->link_key));
    command_check(command,
                  sb_filter_init(&mirror->filter, command->operands + 1, command->count - 1));
    stop_on_signals();
    int r = 0;
    while (!stop_requested()) {
        r = run_until_failure(&importer);
        if (is_final(r))
            break;
        link_complain(snapbus_error());
        sleep_until(sb_now_ns() + importer.retry_ns);
    }
    sb_filter_deinit(&mirror->filter);
    return r;
}
