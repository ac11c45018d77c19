/* A pair of Unix sockets. */
#include <sys/socket.h>

#include "peers/transport.h"

static int ends[2];
static size_t size;

static bool prepare(struct entry *entry)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, entry->fds) == 0;
}

static void open_end(const struct entry *entry)
{
    memcpy(ends, entry->fds, sizeof ends);
    size = entry->size;
}

static void send_value(const uint64_t *value)
{
    if (send(ends[0], value, size, 0) != (ssize_t)size)
        die("cannot send on a socket: %m");
}

static const uint64_t *receive_value(uint64_t *value)
{
    if (recv(ends[1], value, size, MSG_WAITALL) != (ssize_t)size)
        die("cannot receive on a socket: %m");
    return value;
}

const struct transport socket_transport = {
    "socket", ASLEEP, 0, prepare, open_end, open_end, send_value, receive_value,
};
