/* The exporter: an ordinary reader, with a sender for each importer. One loop owns them all. */
#include <stdlib.h>

#include "support/bus.h"
#include "support/stop.h"
#include "verbs/bridge/bridge.h"
#include "verbs/bridge/sender.h"

enum { SENDERS_MAX = 256, SILENT_SENDERS_MAX = 4 };

/* A silent importer gets no more messages after the first, and loses its delivery after the second.
 */
#define SILENT_NS (10 * SB_SECOND)
#define FORGOTTEN_NS (600 * SB_SECOND)

struct exporter {
    const struct command *command;
    struct source source;
    snapbus_watch *watch;
    struct sender *senders[SENDERS_MAX];
    size_t count;
    int64_t look_at_ns; /* at the writer, and for a new bus */
    int64_t glance_at_ns;
    int64_t beat_at_ns;
};

static bool is_silent(const struct exporter *exporter, const struct sender *sender, int64_t now_ns)
{
    return now_ns - sender->heard_ns > SILENT_NS + BEATS_TO_SILENCE * exporter->source.beat_ns;
}

static void remove_sender(struct exporter *exporter, size_t index)
{
    sender_deinit(exporter->senders[index]);
    free(exporter->senders[index]);
    exporter->senders[index] = exporter->senders[--exporter->count];
    if (!exporter->count)
        source_forget(&exporter->source);
}

/* Each holds the names of its keys and a frame, so few are kept for importers that may never
 * return. */
static void forget_silent(struct exporter *exporter, int64_t now_ns)
{
    size_t silent = 0;
    size_t oldest = 0;
    for (size_t i = 0; i < exporter->count; i++) {
        silent += is_silent(exporter, exporter->senders[i], now_ns);
        if (exporter->senders[i]->heard_ns < exporter->senders[oldest]->heard_ns)
            oldest = i;
    }
    if (silent > SILENT_SENDERS_MAX ||
        (silent && now_ns - exporter->senders[oldest]->heard_ns > FORGOTTEN_NS))
        remove_sender(exporter, oldest);
}

static int add_sender(struct exporter *exporter, uint64_t importer, const uint8_t *call,
                      size_t size)
{
    if (exporter->count == SENDERS_MAX)
        return sb_fail(EUSERS, "an importer is over the limit of %d", SENDERS_MAX);
    struct sender *sender = must(malloc(sizeof *sender));
    exporter->senders[exporter->count++] = sender;
    int r = sender_init(sender, &exporter->source, importer, call, size);
    if (r < 0)
        remove_sender(exporter, exporter->count - 1);
    return r;
}

static int take_pull(struct exporter *exporter, const struct message *message)
{
    struct wire_head head;
    int r = wire_read_head(message->data, message->size, &head);
    if (r < 0 || !head.importer || (head.exporter && head.exporter != exporter->source.exporter))
        return r;
    size_t index = 0;
    while (index < exporter->count && exporter->senders[index]->head.importer != head.importer)
        index++;
    if (index == exporter->count && (head.flags & WIRE_ANSWER))
        r = add_sender(exporter, head.importer, message->data + sizeof head,
                       message->size - sizeof head);
    if (index == exporter->count)
        return r;
    if ((head.flags & WIRE_LEAVING) || sender_is_outdated(exporter->senders[index], &head))
        remove_sender(exporter, index);
    else
        sender_take(exporter->senders[index], &head);
    return 0;
}

static int take_beat(const struct exporter *exporter, const struct message *message)
{
    struct wire_head head;
    int r = wire_read_head(message->data, message->size, &head);
    if (r < 0)
        return r;
    if (head.exporter == exporter->source.exporter || (head.flags & WIRE_LEAVING))
        return 0;
    return sb_fail(EBUSY, "two exporters use this subject: stop one, or give it another --subject");
}

static void take_message(struct exporter *exporter, const struct message *message)
{
    bool is_pull = strcmp(message->topic, TOPIC_PULL) == 0;
    int r = is_pull ? take_pull(exporter, message) : take_beat(exporter, message);
    if (r < 0)
        link_complain(snapbus_error());
}

static int send_beat(struct exporter *exporter, uint16_t flags)
{
    const struct source *source = &exporter->source;
    struct wire_head head = {WIRE_MAGIC, WIRE_PROTOCOL, flags, source->exporter};
    exporter->beat_at_ns = sb_now_ns() + source->beat_ns;
    return link_send(source->link, TOPIC_BEAT, &head, sizeof head, NULL, 0);
}

static enum source_state state_of(const struct snapbus_status *status)
{
    if (status->flags & SNAPBUS_ALIVE)
        return SOURCE_ALIVE;
    return status->flags & SNAPBUS_CRASHED ? SOURCE_DEAD : SOURCE_STOPPED;
}

static int look_at_bus(struct exporter *exporter)
{
    struct source *source = &exporter->source;
    struct snapbus_status status = {sizeof status};
    int r = bus_advise(exporter->command, snapbus_reader_status(source->reader, &status));
    if (r < 0 && r != -ENOENT)
        return r;
    if (r < 0 && source->state != SOURCE_ABSENT)
        sb_log("waiting, since %s", snapbus_error());
    enum source_state state = status.bus_id && r == 0 ? state_of(&status) : SOURCE_ABSENT;
    for (size_t i = 0; state != source->state && i < exporter->count; i++)
        exporter->senders[i]->beat_at_ns = 0;
    source->state = state;
    source->bus_id = state == SOURCE_ABSENT ? 0 : status.bus_id;
    return 0;
}

/* While nobody can take a change it waits for the link alone, and so costs the writer no wakes. */
static int await_event(struct exporter *exporter, bool wants_changes, int64_t until_ns)
{
    struct source *source = &exporter->source;
    int64_t left_ns = SB_MAX(until_ns - sb_now_ns(), 0);
    int event = wants_changes ? snapbus_watch_wait(exporter->watch, left_ns) : 0;
    if (event < 0 && event != -EINTR)
        return event;
    if (event > 0)
        source->events++;
    if (event > 0 && (event & SNAPBUS_WRITER_CHANGED))
        exporter->look_at_ns = 0;
    for (left_ns = wants_changes ? 0 : left_ns;; left_ns = 0) {
        struct message message;
        int r = link_receive(source->link, left_ns, &message);
        if (r <= 0)
            return r;
        take_message(exporter, &message);
    }
}

static int take_turn(struct exporter *exporter)
{
    struct source *source = &exporter->source;
    int64_t now_ns = sb_now_ns();
    if (now_ns >= exporter->look_at_ns) {
        exporter->look_at_ns = now_ns + SB_MIN(source->beat_ns / 2, SB_TICK_NS);
        forget_silent(exporter, now_ns);
        int r = look_at_bus(exporter);
        if (r < 0)
            return r;
    }
    bool wants_changes = false;
    for (size_t i = 0; i < exporter->count; i++) {
        if (is_silent(exporter, exporter->senders[i], now_ns))
            continue;
        int r = sender_send(exporter->senders[i], source);
        if (r < 0)
            return r;
        wants_changes |= sender_has_room(exporter->senders[i]);
    }
    int r = now_ns >= exporter->beat_at_ns ? send_beat(exporter, 0) : 0;
    if (r < 0)
        return r;
    if (!wants_changes && now_ns >= exporter->glance_at_ns) {
        /* A watch finds a new writer, and so counts as a viewer again, only in a wait. */
        exporter->glance_at_ns = now_ns + SB_TICK_NS;
        return await_event(exporter, true, 0);
    }
    return await_event(exporter, wants_changes, exporter->look_at_ns);
}

static int serve(struct exporter *exporter)
{
    static const char *const topics[] = {TOPIC_BEAT, TOPIC_PULL};
    int r = link_connect(exporter->source.link);
    if (r < 0)
        return r;
    r = link_listen(exporter->source.link, topics, SB_COUNT(topics));
    if (r < 0)
        return r;
    exporter->beat_at_ns = 0;
    /* Nobody could be heard without a connection. */
    for (size_t i = 0; i < exporter->count; i++) {
        exporter->senders[i]->beat_at_ns = 0;
        exporter->senders[i]->heard_ns = sb_now_ns();
    }
    while (!stop_requested()) {
        r = take_turn(exporter);
        if (r < 0)
            return r;
    }
    if (send_beat(exporter, WIRE_LEAVING) == 0)
        link_flush(exporter->source.link, SB_SECOND);
    return 0;
}

static int open_bus(struct exporter *exporter)
{
    const struct command *command = exporter->command;
    struct source *source = &exporter->source;
    int64_t interval_ns = flag_duration(command, "interval", 0);
    struct snapbus_watch_options options = {sizeof options, .interval_ns = SB_MAX(interval_ns, 0)};
    if (flag_text(command, "passive"))
        options.flags = SNAPBUS_PASSIVE;
    command_check_patterns(command, 1);
    command_check(command,
                  sb_filter_init(&source->filter, command->operands + 1, command->count - 1));
    int r = bus_open(command, SNAPBUS_LAZY, &source->reader);
    if (r < 0)
        return r;
    return snapbus_watch_open(source->reader, command->operands + 1, command->count - 1, &options,
                              &exporter->watch);
}

int bridge_export(const struct command *command, struct link *link)
{
    struct exporter exporter = {command,
                                {.link = link,
                                 .serial = 1,
                                 .floor = 1,
                                 .exporter = wire_new_id(),
                                 .beat_ns = flag_duration(command, "heartbeat", SB_SECOND)}};
    if (exporter.source.beat_ns < 10 * SB_MILLISECOND || exporter.source.beat_ns > 60 * SB_SECOND)
        command_refuse(command, "--heartbeat is from 10ms to 60s");
    stop_on_signals();
    int r = open_bus(&exporter);
    stop_interrupts(exporter.watch);
    link_interrupts(link, exporter.watch);
    while (r == 0 && !stop_requested()) {
        r = serve(&exporter);
        if (r != -ENOLINK)
            break;
        link_complain(snapbus_error());
        sleep_until(sb_now_ns() + LINK_RETRY_NS);
        r = 0;
    }
    link_interrupts(link, NULL);
    stop_interrupts(NULL);
    while (exporter.count)
        remove_sender(&exporter, 0);
    snapbus_watch_close(exporter.watch);
    sb_filter_deinit(&exporter.source.filter);
    snapbus_reader_close(exporter.source.reader);
    return r;
}
