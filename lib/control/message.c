#include "control/message.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

_Static_assert(sizeof(struct sb_message) == 24, "protocol");

union control {
    struct cmsghdr head;
    char space[CMSG_SPACE(2 * sizeof(int))];
};

int sb_socket(void)
{
    sb_private_fd_begin();
    return sb_private_fd_end(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

/* A path that is too long for an address is reached through a descriptor of its directory. */
static int use_address(int socket, const struct sb_paths *paths, const char *path, bool binds)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int directory = -1;
    if (strlen(path) < sizeof address.sun_path) {
        memcpy(address.sun_path, path, strlen(path));
    } else {
        directory = sb_open(paths->directory, O_PATH | O_DIRECTORY, 0);
        if (directory < 0)
            return -1;
        snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", directory,
                 strrchr(path, '/'));
    }
    int r = binds ? bind(socket, (struct sockaddr *)&address, sizeof address)
                  : connect(socket, (struct sockaddr *)&address, sizeof address);
    int saved = errno;
    sb_close(&directory);
    errno = saved;
    return r;
}

int sb_socket_bind(int socket, const struct sb_paths *paths, const char *path)
{
    return use_address(socket, paths, path, true);
}

int sb_socket_connect(int socket, const struct sb_paths *paths, const char *path)
{
    return use_address(socket, paths, path, false);
}

int sb_packet_send(int socket, struct sb_packet *packet)
{
    packet->message.magic = SB_MESSAGE_MAGIC;
    if (!packet->message.protocol)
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

static int fail_other_protocol(unsigned other)
{
    return sb_fail(EPROTONOSUPPORT,
                   "snapbus %s speaks protocol %d, and the other side protocol %u: install the "
                   "same release for the daemon, the library and the Python package, and restart "
                   "the side that is older",
                   snapbus_version(), SB_PROTOCOL, other);
}

static int check(const struct sb_message *message, size_t size, int flags)
{
    if (size < offsetof(struct sb_message, value) || message->magic != SB_MESSAGE_MAGIC)
        return sb_fail(EPROTO, "the peer does not speak the snapbus protocol");
    if (message->protocol != SB_PROTOCOL)
        return fail_other_protocol(message->protocol);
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
    for (int i = 0; i < packet->fd_count; i++) {
        packet->fds[i] = sb_fd_raise(packet->fds[i]);
        if (packet->fds[i] < 0)
            header.msg_flags |= MSG_CTRUNC;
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

void sb_hang_up(int *socket)
{
    if (*socket >= 0)
        shutdown(*socket, SHUT_RDWR);
    sb_private_fd_close(socket);
}
