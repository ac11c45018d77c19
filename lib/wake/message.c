#include "wake/message.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"

_Static_assert(sizeof(struct sb_message) == 24, "protocol");

union control {
    struct cmsghdr head;
    char space[CMSG_SPACE(2 * sizeof(int))];
};

int sb_packet_send(int socket, struct sb_packet *packet)
{
    packet->message.magic = SB_MESSAGE_MAGIC;
    packet->message.protocol = SB_PROTOCOL;
    struct iovec parts[] = {{&packet->message, sizeof packet->message},
                            {packet->text, packet->text_size}};
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = 2};
    union control control = {.space = {0}};
    if (packet->fd_count) {
        size_t size = (size_t)packet->fd_count * sizeof(int);
        control.head.cmsg_len = CMSG_LEN(size);
        control.head.cmsg_level = SOL_SOCKET;
        control.head.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), packet->fds, size);
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(size);
    }
    if (sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return sb_fail_errno("cannot send on the bus's socket");
    return 0;
}

static int check(const struct sb_message *message, size_t size, int flags)
{
    if (size < offsetof(struct sb_message, value) || message->magic != SB_MESSAGE_MAGIC)
        return sb_fail(EPROTO, "the peer does not speak the snapbus protocol");
    if (message->protocol != SB_PROTOCOL)
        return sb_fail(EPROTONOSUPPORT, "one side speaks protocol %u, and the other protocol %d",
                       message->protocol, SB_PROTOCOL);
    if (size < sizeof *message || (flags & MSG_TRUNC))
        return sb_fail(EPROTO, "a control message has the wrong size");
    if (flags & MSG_CTRUNC)
        return sb_fail(EMFILE, "a descriptor was not received: too many open files");
    return 0;
}

int sb_packet_receive(int socket, struct sb_packet *packet)
{
    struct iovec parts[] = {{&packet->message, sizeof packet->message},
                            {packet->text, packet->text_size - 1}};
    union control control = {.space = {0}};
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = 2};
    if (packet->fd_count) {
        header.msg_control = &control;
        header.msg_controllen = CMSG_LEN((size_t)packet->fd_count * sizeof(int));
    }
    packet->fd_count = 0;
    ssize_t size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A peer that left a message of ours unread is reported first, and its last words after. */
    if (size < 0 && errno == ECONNRESET)
        size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EAGAIN)
        return sb_fail_constant(EAGAIN, "no message has come");
    if (size <= 0)
        return sb_fail_constant(ECONNRESET, "the connection was closed");

    if (header.msg_controllen && control.head.cmsg_type == SCM_RIGHTS) {
        size_t bytes = control.head.cmsg_len - CMSG_LEN(0);
        packet->fd_count = (int)(bytes / sizeof(int));
        memcpy(packet->fds, control.space + CMSG_LEN(0), bytes);
    }
    int r = check(&packet->message, (size_t)size, header.msg_flags);
    if (r < 0) {
        sb_packet_close_fds(packet);
        return r;
    }
    packet->text_size = (size_t)size - sizeof packet->message;
    packet->text[packet->text_size] = '\0';
    return 0;
}

void sb_packet_close_fds(struct sb_packet *packet)
{
    while (packet->fd_count > 0)
        sb_close(&packet->fds[--packet->fd_count]);
}

int sb_connect(const struct sb_paths *paths, const struct sb_region *region)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, paths->socket, strlen(paths->socket));
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct ucred peer;
    socklen_t size = sizeof peer;
    int r;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        r = sb_fail_errno("cannot connect to %s", paths->socket);
    else if (peer.uid != region->owner)
        r = sb_fail(EPERM, "%s is served by uid %u, who does not own the bus", paths->socket,
                    peer.uid);
    else
        return fd;
    sb_close(&fd);
    return r;
}

int sb_request(int socket, const struct sb_region *region, struct sb_packet *request)
{
    request->message.bus_id = region->bus_id;
    int r = sb_packet_send(socket, request);
    return r == -EPIPE || r == -ECONNRESET ? 0 : r;
}

static int result_of(struct sb_packet *reply, int *fds, int fd_count)
{
    int result = reply->message.value;
    if (reply->message.kind != SB_REPLY || result < -4095 ||
        (result >= 0 && reply->fd_count != fd_count))
        result = sb_fail(EPROTO, "the writer's reply is malformed");
    else if (result < 0)
        sb_error_format(0, "%s", reply->text);
    if (result < 0)
        sb_packet_close_fds(reply);
    else if (fd_count)
        memcpy(fds, reply->fds, (size_t)fd_count * sizeof *fds);
    return result;
}

int sb_await_reply(int socket, uint32_t serial, int64_t timeout_ns, int *fds, int fd_count)
{
    int64_t deadline_ns = sb_deadline_ns(sb_now_ns(), timeout_ns);
    for (;;) {
        char text[SB_MESSAGE_MAX];
        struct sb_packet reply = {.text = text, .text_size = sizeof text, .fd_count = fd_count};
        /* The clock first: a process that was suspended still finds the reply that came. */
        int64_t left_ns = deadline_ns - sb_now_ns();
        int r = sb_packet_receive(socket, &reply);
        if (r == 0 && (reply.message.serial == serial || reply.message.value < 0))
            return result_of(&reply, fds, fd_count);
        sb_packet_close_fds(&reply);
        if (r < 0 && r != -EAGAIN)
            return r;
        if (left_ns <= 0 || sb_given_up())
            return sb_fail_constant(ETIMEDOUT, "the writer has not answered");
        struct timespec timeout = sb_timespec(SB_MIN(left_ns, SB_SECOND));
        ppoll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, &timeout, NULL);
    }
}

int sb_ask_viewers(int socket, const struct sb_region *region, const char *key, uint32_t serial,
                   int64_t timeout_ns)
{
    struct sb_packet request = {.message = {.kind = SB_VIEWERS, .serial = serial},
                                .text = (char *)key,
                                .text_size = strlen(key)};
    int r = sb_request(socket, region, &request);
    return r < 0 ? r : sb_await_reply(socket, serial, timeout_ns, NULL, 0);
}

void sb_hang_up(int *socket)
{
    if (*socket >= 0)
        shutdown(*socket, SHUT_RDWR);
    sb_close(socket);
}
