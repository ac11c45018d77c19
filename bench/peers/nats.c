/* Bare NATS publish-subscribe, on loopback. */
#include <nats/nats.h>
#include <signal.h>

#include "peers/transport.h"

static char url[64];
static natsConnection *connection;
static natsSubscription *subscription;
static char subject[32];
static size_t size;

const char *nats_url(void)
{
    return url;
}

static bool prepare(struct entry *entry)
{
    static pid_t server;
    (void)entry;
    if (server && kill(server, 0) == 0)
        return true;
    server = start_server((const char *[]){"nats-server", "--addr", "127.0.0.1", "--port", "-1",
                                           "--ports_file_dir", settings.directory, NULL});
    const char *path = text("%s/nats-server_%d.ports", settings.directory, server);
    for (int i = 0; i < 1000 && await_file(server, path); i++, usleep(1000)) {
        FILE *file = fopen(path, "re");
        bool found = file && fscanf(file, "{\"nats\":[\"%63[^\"]", url) == 1;
        if (file)
            fclose(file);
        if (found)
            return true;
    }
    return false;
}

static void check(natsStatus status)
{
    if (status != NATS_OK)
        die("NATS: %s", natsStatus_GetText(status));
}

/* A stream is faster if the client gathers messages, and a single one if it does not. */
static void open_sender(const struct entry *entry)
{
    natsOptions *options;
    size = entry->size;
    memcpy(subject, entry->name, sizeof subject);
    check(natsOptions_Create(&options));
    check(natsOptions_SetURL(options, url));
    check(natsOptions_SetSendAsap(options, !entry->keys));
    check(natsConnection_Connect(&connection, options));
}

static void open_receiver(const struct entry *entry)
{
    open_sender(entry);
    check(natsConnection_SubscribeSync(&subscription, connection, subject));
    check(natsSubscription_SetPendingLimits(subscription, -1, -1));
    check(natsConnection_Flush(connection));
}

static void send_value(const uint64_t *value)
{
    check(natsConnection_Publish(connection, subject, value, (int)size));
}

static const uint64_t *receive_value(uint64_t *value)
{
    natsMsg *message;
    check(natsSubscription_NextMsg(&message, subscription, 60000));
    check((size_t)natsMsg_GetDataLength(message) == size ? NATS_OK : NATS_INVALID_ARG);
    memcpy(value, natsMsg_GetData(message), size);
    natsMsg_Destroy(message);
    return value;
}

const struct transport nats_transport = {
    "nats", ASLEEP, 1 << 20, prepare, open_sender, open_receiver, send_value, receive_value,
};
