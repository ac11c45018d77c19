#include "control/client.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"

static int connect_to_owner(int fd, const struct sb_paths *paths, uid_t owner)
{
    const char *path = paths->socket;
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (sb_socket_connect(fd, paths, path) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return sb_fail_errno("cannot connect to %s", path);
    if (peer.uid != owner)
        return sb_fail(EPERM, "%s is served by uid %u, who does not own the bus", path, peer.uid);
    return 0;
}

int sb_connect(const struct sb_paths *paths, const struct sb_region *region)
{
    int fd = sb_socket();
    if (fd < 0)
        return sb_fail_errno("cannot connect to %s", paths->socket);
    int r = connect_to_owner(fd, paths, region->owner);
    if (r < 0) {
        sb_private_fd_close(&fd);
        return r;
    }
    return fd;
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
        if (left_ns <= 0)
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
    if (r < 0)
        return r;
    return sb_await_reply(socket, serial, timeout_ns, NULL, 0);
}
