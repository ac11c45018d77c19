#include "verbs/bridge/link.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "verbs/bridge/address.h"
#include "verbs/bridge/login.h"
#include "verbs/bridge/wire.h"

enum {
    CONNECT_MS = 5000,
    PING_MS = 2000,
    WRITE_MS = 10000,
    CLOSE_MS = 1000,
    TOPICS_MAX = 2,
    PENDING_MESSAGES = 65536,
    PENDING_BYTES = 256 << 20,
    INBOX_MAX = 4096,
    REFUSALS_MAX = 16,
};

struct link {
    natsOptions *options;
    natsConnection *connection;
    natsSubscription *subscriptions[TOPICS_MAX];
    size_t count;
    const char *server;
    char subject[SUBJECT_MAX + 64]; /* with its dot, and then the topic of the last send */
    size_t subject_size;
    struct sb_buffer sending;
    natsMsg *received;
    bool was_connected;

    /* The threads of libnats share the rest, under the mutex. No other lock is taken under it. */
    pthread_mutex_t mutex;
    pthread_cond_t has_messages;
    snapbus_watch *watch;
    natsMsg *inbox[INBOX_MAX];
    size_t inbox_start;
    size_t inbox_count;
    char refusals[REFUSALS_MAX][SB_MESSAGE_MAX];
    size_t refusal_count;
};

/* Static, since a thread of libnats may still be in a handler after the connection's end. */
static struct link only_link = {.mutex = PTHREAD_MUTEX_INITIALIZER,
                                .has_messages = PTHREAD_COND_INITIALIZER};

static int check(natsStatus status)
{
    if (status != NATS_OK)
        return sb_fail(ENOLINK, "the NATS connection has failed: %s", nats_reason(status));
    return 0;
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

int link_open(const struct command *command, const char *subject, struct link **opened)
{
    struct link *link = *opened = &only_link;
    link->server = address_check(command);
    link->subject_size = (size_t)snprintf(link->subject, sizeof link->subject, "%s.", subject);

    natsOptions_Create(&link->options);
    natsOptions *options = must(link->options);
    natsStatus status = natsOptions_SetURL(options, link->server);
    natsOptions_SetName(options, "snapbus bridge");
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetTimeout(options, CONNECT_MS);
    natsOptions_SetPingInterval(options, PING_MS);
    natsOptions_SetMaxPingsOut(options, WRITE_MS / PING_MS);
    natsOptions_SetWriteDeadline(options, WRITE_MS);
    natsOptions_SetErrorHandler(options, on_error, link);
    if (status != NATS_OK)
        return check(status);
    return login_set(options, command, link->server);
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

/* A link that has worked may work again, and a handshake that was cut says nothing about the login.
 */
static bool is_hopeless(const struct link *link, natsStatus status, const char *reason)
{
    if (link->was_connected)
        return false;
    if (status == NATS_SSL_ERROR)
        return strcasestr(reason, "certificate") || strcasestr(reason, "mismatch");
    if (status == NATS_CONNECTION_AUTH_FAILED)
        return !strcasestr(reason, "timeout");
    return status == NATS_SECURE_CONNECTION_WANTED || status == NATS_SECURE_CONNECTION_REQUIRED ||
           status == NATS_INVALID_ARG;
}

int link_connect(struct link *link)
{
    disconnect(link);
    natsStatus status = natsConnection_Connect(&link->connection, link->options);
    if (status == NATS_OK) {
        link->was_connected = true;
        sb_log("connected to %s", link->server);
        return 0;
    }
    const char *reason = nats_reason(status);
    int error = is_hopeless(link, status, reason) ? EACCES : ENOLINK;
    if (status == NATS_CONNECTION_AUTH_FAILED)
        return sb_fail(error, "%s refused the user, password or credentials: %s", link->server,
                       reason);
    return sb_fail(error, "cannot connect to %s: %s", link->server, reason);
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
        int r = check(link->watch ? natsConnection_Subscribe(made, link->connection, subject,
                                                             on_message, link)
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
    return check(natsConnection_Publish(link->connection, subject_of(link, topic), message->data,
                                        (int)message->size));
}

int link_flush(struct link *link, int64_t timeout_ns)
{
    return check(natsConnection_FlushTimeout(link->connection, timeout_ns / SB_MILLISECOND));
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
    return status == NATS_TIMEOUT || status == NATS_SLOW_CONSUMER ? 0 : check(status);
}

int link_receive(struct link *link, int64_t timeout_ns, struct message *message)
{
    natsMsg_Destroy(link->received);
    link->received = link->watch ? take_from_inbox(link, timeout_ns) : NULL;
    int r = link->watch ? 0 : take_from_subscriptions(link, timeout_ns);
    if (r == 0 && !link->received && natsConnection_IsClosed(link->connection))
        r = check(NATS_CONNECTION_CLOSED);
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
    natsOptions_Destroy(link->options);
    sb_buffer_free(&link->sending);
    nats_CloseAndWait(CLOSE_MS);
}
