#include "control/server.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/sealed.h"
#include "control/clients.h"
#include "control/listener.h"

#define BATCH_NS (500 * SB_MICROSECOND)

enum { BATCH = 64 };

static int poll_for(struct sb_server *server, int operation, int fd, uint32_t events, void *client)
{
    struct epoll_event event = {.events = events, .data.ptr = client};
    return epoll_ctl(server->epoll, operation, fd, &event);
}

/* `protocol` is the client's, or 0 for ours. */
static void refuse(int fd, int error, uint16_t protocol)
{
    const char *cause = snapbus_error();
    struct sb_packet reply = {.message = {.protocol = protocol, .kind = SB_REPLY, .value = error},
                              .text = (char *)cause,
                              .text_size = strlen(cause)};
    sb_packet_send(fd, &reply);
}

void sb_client_refuse(const struct sb_client *client, int error)
{
    refuse(client->fd, error, 0);
}

int sb_client_reply(const struct sb_client *client, const struct sb_packet *request, int32_t result)
{
    struct sb_packet reply = {
        .message = {.kind = SB_REPLY, .value = result, .serial = request->message.serial}};
    return sb_packet_send(client->fd, &reply);
}

int sb_client_reply_with_rows(const struct sb_client *client, const struct sb_packet *request,
                              const struct sb_buffer *rows, size_t row_size)
{
    void *memory;
    size_t size = rows->size + 1;
    int fd = sb_sealed_memory("snapbus rows", size, &memory);
    if (fd < 0)
        return fd;
    if (rows->size)
        memcpy(memory, rows->data, rows->size);
    munmap(memory, size);
    struct sb_packet reply = {.message = {.kind = SB_REPLY,
                                          .value = (int32_t)(rows->size / row_size),
                                          .serial = request->message.serial},
                              .fds = {fd},
                              .fd_count = 1};
    int r = sb_packet_send(client->fd, &reply);
    sb_packet_close_fds(&reply);
    return r;
}

int sb_fail_out_of_place(const struct sb_packet *request)
{
    return sb_fail(EPROTO, "a control message of kind %u is out of place", request->message.kind);
}

static int admit(struct sb_server *server, int fd)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return sb_fail_errno("cannot identify a client");
    struct sb_client *client = malloc(sizeof *client);
    if (!client)
        return sb_fail_memory();
    int r = sb_quotas_add_client(&server->quotas, peer.uid, server->region->owner);
    if (r < 0) {
        free(client);
        return r;
    }
    *client = (struct sb_client){.fd = fd, .uid = peer.uid, .gid = peer.gid, .pid = peer.pid};
    client->number = ++server->admitted;
    SB_LIST_PUSH(&server->clients, client);
    if (poll_for(server, EPOLL_CTL_ADD, fd, EPOLLIN, client) < 0)
        sb_server_drop(server, client, sb_fail_errno("the writer cannot poll a client"));
    return 0;
}

static int accept_one(const struct sb_server *server)
{
    sb_private_fd_begin();
    return sb_private_fd_end(accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

static void accept_clients(struct sb_server *server)
{
    for (int i = 0; i < BATCH; i++) {
        int fd = accept_one(server);
        if (fd < 0 && errno != EAGAIN) {
            poll_for(server, EPOLL_CTL_MOD, server->listener, 0, NULL);
            server->listen_at_ns = sb_now_ns() + SB_TICK_NS;
        }
        if (fd < 0)
            return;
        int r = admit(server, fd);
        if (r < 0) {
            refuse(fd, r, 0);
            sb_hang_up(&fd);
        }
    }
}

void sb_server_drop(struct sb_server *server, struct sb_client *client, int error)
{
    if (client->fd < 0)
        return;
    if (error)
        sb_client_refuse(client, error);
    if (client->watch)
        server->watches.leave(server->watches.context, client);
    if (client->producer)
        server->producers.leave(server->producers.context, client);
    poll_for(server, EPOLL_CTL_DEL, client->fd, 0, NULL);
    sb_hang_up(&client->fd);
    sb_quotas_remove_client(&server->quotas, client->uid);
    SB_LIST_REMOVE(client);
    SB_LIST_PUSH(&server->gone, client);
}

static int send_clients(const struct sb_server *server, const struct sb_client *asking,
                        const struct sb_packet *request)
{
    struct sb_buffer rows = {0};
    int r = sb_clients_list(server, asking, &rows);
    if (r == 0)
        r = sb_client_reply_with_rows(asking, request, &rows, sizeof(struct sb_client_row));
    sb_buffer_free(&rows);
    return r;
}

static int handle(struct sb_server *server, struct sb_client *client,
                  const struct sb_packet *request)
{
    unsigned kind = request->message.kind;
    if (request->message.bus_id != server->region->bus_id)
        return sb_fail(ESTALE, "the socket belongs to a newer bus of this name");
    if (client->watch || kind < SB_WATCH || kind > SB_CLIENTS)
        return sb_fail_out_of_place(request);
    if (kind == SB_CLIENTS)
        return send_clients(server, client, request);
    if (kind == SB_WATCH || kind == SB_VIEWERS)
        return server->watches.receive(server->watches.context, client, request);
    if (!server->producers.receive)
        return sb_fail(ENOTCONN, "the bus's writer is not snapbusd, and takes no producers");
    return server->producers.receive(server->producers.context, client, request);
}

static void on_hang_up(struct sb_server *server, struct sb_client *client)
{
    if (client->producer && server->producers.lingers(server->producers.context, client))
        poll_for(server, EPOLL_CTL_DEL, client->fd, 0, NULL);
    else
        sb_server_drop(server, client, 0);
}

static void serve(struct sb_server *server, struct sb_client *client)
{
    struct sb_packet request = {
        .text = server->text, .text_size = SB_TEXT_MAX + 1, .fd_count = client->producer != NULL};
    int r = sb_packet_receive(client->fd, &request);
    if (r == -EAGAIN)
        return;
    if (r == 0)
        r = handle(server, client, &request);
    sb_packet_close_fds(&request);
    if (r >= 0)
        return;
    if (r != -ECONNRESET)
        refuse(client->fd, r, r == -EPROTONOSUPPORT ? request.message.protocol : 0);
    on_hang_up(server, client);
}

static void free_gone(struct sb_server *server)
{
    while (server->gone) {
        struct sb_client *client = server->gone;
        server->gone = client->next;
        free(client);
    }
}

int64_t sb_server_dispatch(struct sb_server *server)
{
    struct epoll_event events[BATCH];
    int count = epoll_wait(server->epoll, events, BATCH, 0);
    int64_t until_ns = sb_now_ns() + BATCH_NS;
    bool has_callers = false;
    for (int i = 0; i < count; i++) {
        struct sb_client *client = events[i].data.ptr;
        if (!client)
            has_callers = true;
        else if (client->producer && (events[i].events & EPOLLHUP))
            on_hang_up(server, client); /* at once, and not after the knocks that are unread */
        else if (client->fd >= 0)
            serve(server, client);
        /* The rest are reported again. */
        if (i + 1 < count && sb_now_ns() > until_ns) {
            has_callers = false;
            break;
        }
    }
    /* Last, so that a client that reconnects at once finds its old place free. */
    if (has_callers)
        accept_clients(server);
    free_gone(server);

    if (server->listen_at_ns && sb_now_ns() >= server->listen_at_ns) {
        poll_for(server, EPOLL_CTL_MOD, server->listener, EPOLLIN, NULL);
        server->listen_at_ns = 0;
    }
    return server->listen_at_ns ? server->listen_at_ns : INT64_MAX;
}

void sb_server_init(struct sb_server *server, const struct sb_region *region)
{
    *server = (struct sb_server){.epoll = -1, .listener = -1, .region = region};
}

void sb_server_take_producers(struct sb_server *server, struct sb_service service)
{
    server->producers = service;
}

int sb_server_listen(struct sb_server *server, const struct sb_paths *paths, mode_t mode,
                     gid_t group)
{
    server->text = malloc(SB_TEXT_MAX + 1);
    if (!server->text)
        return sb_fail_memory();
    server->epoll = sb_fd_raise(epoll_create1(EPOLL_CLOEXEC));
    if (server->epoll < 0)
        return sb_fail_errno("cannot make a socket");
    server->listener = sb_listener_open(paths, mode, group, &server->socket_inode);
    if (server->listener < 0)
        return server->listener;
    if (poll_for(server, EPOLL_CTL_ADD, server->listener, EPOLLIN, NULL) < 0)
        return sb_fail_errno("cannot listen on %s", paths->socket);
    return 0;
}

void sb_server_listen_again(struct sb_server *server, const struct sb_paths *paths, mode_t mode,
                            gid_t group)
{
    int listener = sb_listener_open(paths, mode, group, &server->socket_inode);
    if (listener < 0)
        return;
    if (poll_for(server, EPOLL_CTL_ADD, listener, EPOLLIN, NULL) < 0) {
        unlink(paths->socket);
        sb_private_fd_close(&listener);
        return;
    }
    poll_for(server, EPOLL_CTL_DEL, server->listener, 0, NULL);
    sb_private_fd_close(&server->listener);
    server->listener = listener;
}

void sb_server_refuse_new(struct sb_server *server)
{
    if (server->listener < 0)
        return;
    shutdown(server->listener, SHUT_RDWR);
    /* Those that have connected already must not wait for an answer. */
    for (int fd = accept_one(server); fd >= 0; fd = accept_one(server))
        sb_hang_up(&fd);
}

void sb_server_stop(struct sb_server *server)
{
    sb_server_refuse_new(server);
    while (server->clients)
        sb_server_drop(server, server->clients, 0);
}

void sb_server_deinit(struct sb_server *server)
{
    free_gone(server);
    sb_quotas_deinit(&server->quotas);
    sb_server_abandon(server);
}

void sb_server_abandon(struct sb_server *server)
{
    free(server->text);
    sb_private_fd_close(&server->listener);
    sb_close(&server->epoll);
}
