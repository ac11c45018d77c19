/* ZeroMQ over ipc://, keeping only the latest message. PUSH and PULL lose no first message, as a
 * subscriber that is still joining would. */
#include <zmq.h>

#include "peers/transport.h"

static void *end;
static size_t size;

static void check(bool good)
{
    if (!good)
        die("ZeroMQ: %s", zmq_strerror(zmq_errno()));
}

static void open_end(const struct entry *entry, int type, int (*attach)(void *, const char *))
{
    size = entry->size;
    check((end = zmq_socket(zmq_ctx_new(), type)));
    check(zmq_setsockopt(end, ZMQ_CONFLATE, &(int){1}, sizeof(int)) == 0);
    check(attach(end, text("ipc://%s/%s.zmq", settings.directory, entry->name)) == 0);
}

static void open_sender(const struct entry *entry)
{
    open_end(entry, ZMQ_PUSH, zmq_bind);
}

static void open_receiver(const struct entry *entry)
{
    open_end(entry, ZMQ_PULL, zmq_connect);
}

static void send_value(const uint64_t *value)
{
    check(zmq_send(end, value, size, 0) == (int)size);
}

static const uint64_t *receive_value(uint64_t *value)
{
    check(zmq_recv(end, value, size, 0) == (int)size);
    return value;
}

const struct transport zeromq_transport = {
    "zeromq", ASLEEP, 0, NULL, open_sender, open_receiver, send_value, receive_value,
};
