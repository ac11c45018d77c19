#include "verbs/bridge/link.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "verbs/bridge/dial.h"
#include "verbs/bridge/login.h"
#include "verbs/bridge/wire.h"

enum {
    CLOSE_MS = 1000,
    TOPICS_MAX = 2,
    PENDING_MESSAGES = 65536,
    PENDING_BYTES = 256 << 20,
    INBOX_MAX = 4096,
    REFUSALS_MAX = 16,
};

struct link {
    struct dialer dialer;
    natsConnection *connection;
    natsSubscription *subscriptions[TOPICS_MAX];
    size_t count;
    struct topic topics[TOPICS_MAX];
    char subject[SUBJECT_MAX + 64]; /* with its dot, and then the topic of the last send */
    size_t subject_size;
    struct sb_buffer sending;
    natsMsg *received;
    uint64_t heeded_ducks;
    int64_t connected_ns;
    int64_t move_at_ns;

    /* The threads of libnats share the rest, under the mutex. No other lock is taken under it. */
    pthread_mutex_t mutex;
    pthread_cond_t has_messages;
    snapbus_watch *watch;
    uint64_t lame_ducks; /* notices that a server is about to stop */
    natsMsg *inbox[INBOX_MAX];
    size_t inbox_start;
    size_t inbox_count;
    char refusals[REFUSALS_MAX][SB_MESSAGE_MAX];
    size_t refusal_count;
};

/* Static, since a thread of libnats may still be in a handler after the connection's end. */
static struct link only_link = {.mutex = PTHREAD_MUTEX_INITIALIZER,
                                .has_messages = PTHREAD_COND_INITIALIZER};

/* The server's last words say more than the status of the call that finds the connection closed. */
static int check(const struct link *link, natsStatus status)
{
    if (status == NATS_OK)
        return 0;
    const char *reason = nats_reason(status);
    const char *said = NULL;
    if (natsConnection_IsClosed(link->connection) &&
        natsConnection_GetLastError(link->connection, &said) != NATS_OK && said && *said)
        reason = said;
    return sb_fail(ENOLINK, "the connection to %s has ended: %.300s", link->dialer.url, reason);
}

void link_complain(const char *text)
{
    static char last[SB_MESSAGE_MAX];
    static int64_t again_at_ns;
    if (strcmp(text, last) == 0 && sb_now_ns() < again_at_ns)
        return;
    again_at_ns = sb_now_ns() + 60 * SB_SECOND;
    snprintf(last, sizeof last, "%s", text);
    sb_log("%s", last);
}

static bool is_new_refusal(struct link *link, const char *text)
{
    pthread_mutex_lock(&link->mutex);
    bool is_new = link->refusal_count < REFUSALS_MAX;
    for (size_t i = 0; i < link->refusal_count; i++)
        is_new &= strcmp(link->refusals[i], text) != 0;
    if (is_new)
        stpcpy(link->refusals[link->refusal_count++], text);
    pthread_mutex_unlock(&link->mutex);
    return is_new;
}

/* The server's text ends with the subject, in quotes. */
static void note_refusal(struct link *link, const char *report)
{
    char text[SB_MESSAGE_MAX];
    snprintf(text, sizeof text - sizeof "*\"", "%s", report);
    char *quote = strchr(text, '"');
    char *topic = quote && strlen(quote) > link->subject_size ? quote + 1 + link->subject_size : "";
    if (strncmp(topic, TOPIC_TO, strlen(TOPIC_TO)) == 0)
        stpcpy(topic + strlen(TOPIC_TO), "*\"");
    if (is_new_refusal(link, text))
        sb_log("the server refuses: %s; the bridge needs that permission", text);
}

static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                     void *context)
{
    const char *report = NULL;
    (void)subscription;
    if (status == NATS_NOT_PERMITTED && natsConnection_GetLastError(connection, &report) == status)
        note_refusal(context, report);
    else
        sb_log("NATS reports: %s", natsStatus_GetText(status));
}

static void on_lame_duck(natsConnection *connection, void *context)
{
    struct link *link = context;
    (void)connection;
    pthread_mutex_lock(&link->mutex);
    link->lame_ducks++;
    pthread_mutex_unlock(&link->mutex);
}

static uint64_t count_lame_ducks(struct link *link)
{
    pthread_mutex_lock(&link->mutex);
    uint64_t count = link->lame_ducks;
    pthread_mutex_unlock(&link->mutex);
    return count;
}

int link_open(const struct command *command, const char *subject, struct link **opened)
{
    struct link *link = *opened = &only_link;
    link->subject_size = (size_t)snprintf(link->subject, sizeof link->subject, "%s.", subject);
    link->dialer.command = command;
    link->dialer.on_error = on_error;
    link->dialer.on_lame_duck = on_lame_duck;
    link->dialer.context = link;
    return dialer_init(&link->dialer);
}

void link_interrupts(struct link *link, snapbus_watch *watch)
{
    pthread_mutex_lock(&link->mutex);
    link->watch = watch;
    pthread_mutex_unlock(&link->mutex);
}

static void disconnect(struct link *link)
{
    link_listen(link, NULL, 0);
    natsConnection_Destroy(link->connection);
    link->connection = NULL;
}

/* The old connection stays until there is a new one. Connections that end at once are not logged
 * over and over. */
int link_connect(struct link *link)
{
    char old_url[URL_MAX];
    stpcpy(old_url, link->dialer.url);
    uint64_t lame_ducks = count_lame_ducks(link);
    natsConnection *made = NULL;
    int r = dialer_connect(&link->dialer, link->connection, &made);
    if (r < 0)
        return r;
    disconnect(link);
    link->connection = made;
    link->heeded_ducks = lame_ducks;
    int64_t now_ns = sb_now_ns();
    if (strcmp(old_url, link->dialer.url) != 0 || now_ns - link->connected_ns > 2 * SB_SECOND)
        sb_log("connected to %s", link->dialer.url);
    link->connected_ns = now_ns;
    return 0;
}

static const char *subject_of(struct link *link, const char *topic)
{
    stpcpy(link->subject + link->subject_size, topic);
    return link->subject;
}

static void on_message(natsConnection *connection, natsSubscription *subscription, natsMsg *message,
                       void *context)
{
    struct link *link = context;
    (void)connection, (void)subscription;
    pthread_mutex_lock(&link->mutex);
    bool is_kept = link->watch && link->inbox_count < INBOX_MAX;
    if (is_kept) {
        link->inbox[(link->inbox_start + link->inbox_count++) % INBOX_MAX] = message;
        pthread_cond_signal(&link->has_messages);
        snapbus_watch_interrupt(link->watch);
    }
    pthread_mutex_unlock(&link->mutex);
    if (!is_kept)
        natsMsg_Destroy(message);
}

/* Without a watch, the caller's own thread takes the messages, which saves a wake. */
int link_listen(struct link *link, const char *const *topics, size_t count)
{
    while (link->count)
        natsSubscription_Destroy(link->subscriptions[--link->count]);
    for (; link->count < count; link->count++) {
        natsSubscription **made = &link->subscriptions[link->count];
        const char *subject = subject_of(link, topics[link->count]);
        stpcpy(link->topics[link->count].text, topics[link->count]);
        int r = check(
            link, link->watch
                      ? natsConnection_Subscribe(made, link->connection, subject, on_message, link)
                      : natsConnection_SubscribeSync(made, link->connection, subject));
        if (r < 0)
            return r;
        natsSubscription_SetPendingLimits(*made, PENDING_MESSAGES, PENDING_BYTES);
    }
    return 0;
}

size_t link_room(const struct link *link)
{
    int64_t room = natsConnection_GetMaxPayload(link->connection);
    return (size_t)SB_MAX(room, 0);
}

int link_send(struct link *link, const char *topic, const void *head, size_t head_size,
              const void *body, size_t body_size)
{
    struct sb_buffer *message = &link->sending;
    message->size = 0;
    if (sb_buffer_append(message, head, head_size) < 0 ||
        sb_buffer_append(message, body, body_size) < 0)
        return -ENOMEM;
    return check(link, natsConnection_Publish(link->connection, subject_of(link, topic),
                                              message->data, (int)message->size));
}

int link_flush(struct link *link, int64_t timeout_ns)
{
    return check(link, natsConnection_FlushTimeout(link->connection, timeout_ns / SB_MILLISECOND));
}

static natsMsg *take_from_inbox(struct link *link, int64_t timeout_ns)
{
    natsMsg *message = NULL;
    pthread_mutex_lock(&link->mutex);
    if (!link->inbox_count && timeout_ns > 0) {
        struct timespec end = sb_timespec(sb_now_ns() + timeout_ns);
        pthread_cond_clockwait(&link->has_messages, &link->mutex, CLOCK_MONOTONIC, &end);
    }
    if (link->inbox_count) {
        message = link->inbox[link->inbox_start];
        link->inbox_start = (link->inbox_start + 1) % INBOX_MAX;
        link->inbox_count--;
    }
    pthread_mutex_unlock(&link->mutex);
    return message;
}

static int take_from_subscriptions(struct link *link, int64_t timeout_ns)
{
    natsSubscription *chosen = link->subscriptions[0];
    for (size_t i = 1; i < link->count; i++) {
        int pending = 0;
        natsSubscription_GetPending(link->subscriptions[i], &pending, NULL);
        if (pending)
            chosen = link->subscriptions[i];
    }
    int64_t timeout_ms = SB_MAX(timeout_ns / SB_MILLISECOND, 1);
    natsStatus status = natsSubscription_NextMsg(&link->received, chosen, timeout_ms);
    return status == NATS_TIMEOUT || status == NATS_SLOW_CONSUMER ? 0 : check(link, status);
}

/* A lame duck takes no new connection, so any that can be made is to another server. Until there is
 * one, the link stays where it is. */
static int leave_lame_duck(struct link *link)
{
    if (count_lame_ducks(link) == link->heeded_ducks || sb_now_ns() < link->move_at_ns)
        return 0;
    link->move_at_ns = sb_now_ns() + SB_SECOND;
    link_complain("the server is about to stop: looking for another");
    struct topic topics[TOPICS_MAX] = {link->topics[0], link->topics[1]};
    size_t count = link->count;
    if (link_connect(link) < 0)
        return 0;
    return link_listen(link, (const char *[]){topics[0].text, topics[1].text}, count);
}

int link_receive(struct link *link, int64_t timeout_ns, struct message *message)
{
    natsMsg_Destroy(link->received);
    link->received = NULL;
    int r = leave_lame_duck(link);
    if (r < 0)
        return r;
    link->received = link->watch ? take_from_inbox(link, timeout_ns) : NULL;
    r = link->watch ? 0 : take_from_subscriptions(link, timeout_ns);
    if (r == 0 && !link->received && natsConnection_IsClosed(link->connection))
        r = check(link, NATS_CONNECTION_CLOSED);
    if (r < 0 || !link->received)
        return r;
    *message = (struct message){natsMsg_GetSubject(link->received) + link->subject_size,
                                (const uint8_t *)natsMsg_GetData(link->received),
                                (size_t)natsMsg_GetDataLength(link->received)};
    return 1;
}

void link_close(struct link *link)
{
    link_interrupts(link, NULL);
    disconnect(link);
    do {
        natsMsg_Destroy(link->received);
        link->received = take_from_inbox(link, 0);
    } while (link->received);
    sb_buffer_free(&link->sending);
    nats_CloseAndWait(CLOSE_MS);
}
