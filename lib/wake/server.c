#include "wake/server.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

enum { DEFAULT_CLIENTS = 4096, BATCH = 64 };

struct user {
    uid_t uid;
    uint32_t clients;
    uint32_t patterns;
};

/* Closing a descriptor that a stranger sent can block. Linux 6.16 and later can refuse them. */
static void allow_descriptors(int socket, int allowed)
{
    setsockopt(socket, SOL_SOCKET, SO_PASSRIGHTS, &allowed, sizeof allowed);
}

static int poll_for(struct sb_server *server, int operation, int fd, uint32_t events, void *client)
{
    struct epoll_event event = {.events = events, .data.ptr = client};
    return epoll_ctl(server->epoll, operation, fd, &event);
}

static struct user *user_of(struct sb_server *server, uid_t uid)
{
    struct user *users = SB_ARRAY(struct user, &server->users);
    struct user *spare = NULL;
    for (size_t i = 0; i < SB_LENGTH(struct user, &server->users); i++) {
        if (users[i].uid == uid)
            return &users[i];
        if (!users[i].clients)
            spare = &users[i];
    }
    if (spare || (spare = sb_buffer_extend(&server->users, sizeof *spare)))
        *spare = (struct user){.uid = uid};
    return spare;
}

static int charge(struct sb_server *server, uid_t uid)
{
    struct user *user = user_of(server, uid);
    if (!user)
        return -ENOMEM;
    uint32_t all = 0;
    uint32_t others = 0;
    for (size_t i = 0; i < SB_LENGTH(struct user, &server->users); i++) {
        const struct user *each = &SB_ARRAY(struct user, &server->users)[i];
        all += each->clients;
        others += each->uid == server->region->owner ? 0 : each->clients;
    }
    /* A quarter is kept for the bus's owner. */
    uint32_t limit = server->quotas.clients;
    if (all >= limit || (uid != server->region->owner && others >= limit - limit / 4))
        return sb_fail(EDQUOT, "the writer is at its limit of %u clients", limit);
    if (user->clients >= server->quotas.clients_per_user)
        return sb_fail(EDQUOT, "the writer is at its limit of %u clients for uid %u",
                       server->quotas.clients_per_user, uid);
    user->clients++;
    return 0;
}

static void refuse(int fd, int error)
{
    const char *cause = snapbus_error();
    struct sb_packet reply = {.message = {.kind = SB_REPLY, .value = error},
                              .text = (char *)cause,
                              .text_size = strlen(cause)};
    sb_packet_send(fd, &reply);
}

static int admit(struct sb_server *server, int fd)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return sb_fail_errno("cannot identify a client");
    struct sb_client *client = malloc(sizeof *client);
    int r = client ? charge(server, peer.uid) : sb_fail_memory();
    if (r < 0) {
        free(client);
        return r;
    }
    *client = (struct sb_client){.next = server->clients,
                                 .fd = fd,
                                 .uid = peer.uid,
                                 .gid = peer.gid,
                                 .pid = peer.pid,
                                 .bell.eventfd = -1};
    server->clients = client;
    if (poll_for(server, EPOLL_CTL_ADD, fd, EPOLLIN, client) < 0)
        sb_server_drop(server, client, sb_fail_errno("the writer cannot poll a client"));
    return 0;
}

static void accept_clients(struct sb_server *server)
{
    for (int i = 0; i < BATCH; i++) {
        int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0) {
            if (errno != EAGAIN) {
                poll_for(server, EPOLL_CTL_MOD, server->listener, 0, NULL);
                server->listen_at_ns = sb_now_ns() + SB_TICK_NS;
            }
            return;
        }
        int r = admit(server, fd);
        if (r < 0) {
            refuse(fd, r);
            sb_hang_up(&fd);
        }
    }
}

void sb_server_drop(struct sb_server *server, struct sb_client *client, int error)
{
    if (client->fd < 0)
        return;
    if (error)
        refuse(client->fd, error);
    if (client->guest)
        server->guests.leave(server->guests.context, client);
    poll_for(server, EPOLL_CTL_DEL, client->fd, 0, NULL);
    sb_hang_up(&client->fd);
    sb_packet_close_fds(&client->reply);
    server->changed = true;
}

static int add_watch(struct sb_server *server, struct sb_client *client,
                     const struct sb_packet *packet)
{
    int r = sb_filter_init_text(&client->filter, packet->text, packet->text_size);
    if (r < 0)
        return r;
    server->changed = true;
    struct user *user = user_of(server, client->uid);
    user->patterns += (uint32_t)client->filter.count;
    if (user->patterns > SB_PATTERNS_PER_USER)
        return sb_fail(EDQUOT, "the writer is at its limit of %d watched patterns for uid %u",
                       SB_PATTERNS_PER_USER, client->uid);
    r = sb_bell_init(&client->bell, packet->message.value, client->reply.fds);
    if (r < 0)
        return r;
    client->reply.fd_count = r;
    client->reply.message = (struct sb_message){.kind = SB_REPLY, .serial = packet->message.serial};
    return 0;
}

static int handle(struct sb_server *server, struct sb_client *client,
                  const struct sb_packet *packet)
{
    struct sb_packet reply = {.message = {.kind = SB_REPLY, .serial = packet->message.serial}};
    unsigned kind = packet->message.kind;
    if (packet->message.bus_id != server->region->bus_id)
        return sb_fail(ESTALE, "the socket belongs to a newer bus of this name");
    if (client->filter.count || kind < SB_WATCH || kind > SB_KNOCK ||
        (kind == SB_WATCH && client->guest))
        return sb_fail(EPROTO, "a control message of kind %u is out of place", kind);
    if (kind == SB_WATCH)
        return add_watch(server, client, packet);
    if (kind == SB_VIEWERS) {
        struct sb_pattern key = sb_pattern_of_key(packet->text, packet->text_size);
        reply.message.value = (int32_t)sb_waker_count(server->waker, key);
        return sb_packet_send(client->fd, &reply);
    }
    if (!server->guests.receive)
        return sb_fail(ENOTCONN, "the bus's writer is not snapbusd, and takes no producers");
    int r = server->guests.receive(server->guests.context, client, packet);
    if (r < 0 || kind == SB_KNOCK)
        return r;
    allow_descriptors(client->fd, kind == SB_PRODUCE);
    return sb_packet_send(client->fd, &reply);
}

static void serve(struct sb_server *server, struct sb_client *client)
{
    struct sb_packet packet = {
        .text = server->text, .text_size = SB_TEXT_MAX + 1, .fd_count = client->guest != NULL};
    int r = sb_packet_receive(client->fd, &packet);
    if (r == -EAGAIN)
        return;
    if (r == 0)
        r = handle(server, client, &packet);
    sb_packet_close_fds(&packet);
    if (r < 0)
        sb_server_drop(server, client, r == -ECONNRESET ? 0 : r);
}

static void free_client(struct sb_client *client)
{
    sb_close(&client->fd);
    sb_packet_close_fds(&client->reply);
    sb_bell_deinit(&client->bell);
    sb_filter_deinit(&client->filter);
    free(client);
}

static bool publish_table(struct sb_server *server)
{
    size_t rows = 0;
    uint64_t watches = 0;
    for (struct sb_client *client = server->clients; client; client = client->next)
        rows += client->fd < 0 ? 0 : client->filter.count;
    struct sb_watches *table = malloc(sizeof *table + rows * sizeof *table->rows);
    if (!table)
        return false;
    table->count = 0;
    for (struct sb_client *client = server->clients; client; client = client->next) {
        for (size_t i = 0; client->fd >= 0 && i < client->filter.count; i++)
            table->rows[table->count++] =
                (struct sb_row){.pattern = client->filter.patterns[i], .bell = &client->bell};
        watches += client->fd >= 0 && client->filter.count;
    }
    sb_waker_publish(server->waker, table);
    sb_atomic_store(&server->region->header->watches, watches, relaxed);
    sb_count(&server->region->header->watch_serial, 1);
    return true;
}

/* Takes at most a tenth of this thread's time, however fast clients come and go. */
static void publish(struct sb_server *server, int64_t now_ns)
{
    int64_t start_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    server->changed = !publish_table(server);
    int64_t cost_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    server->publish_at_ns = now_ns + (server->changed ? SB_TICK_NS : 10 * cost_ns);
    if (server->changed)
        return;

    for (struct sb_client **place = &server->clients, *client; (client = *place);) {
        if (client->fd < 0) {
            struct user *user = user_of(server, client->uid);
            user->clients--;
            user->patterns -= (uint32_t)client->filter.count;
            *place = client->next;
            free_client(client);
            continue;
        }
        int r = client->reply.fd_count ? sb_packet_send(client->fd, &client->reply) : 0;
        sb_packet_close_fds(&client->reply);
        if (r < 0)
            sb_server_drop(server, client, r);
        place = &client->next;
    }
}

static void note_wall_clock(struct sb_server *server)
{
    sb_atomic64 *shared = &server->region->header->wall_offset_ns;
    int64_t known_ns = (int64_t)sb_atomic_load(shared, relaxed);
    int64_t offset_ns = sb_wall_offset_ns(sb_time_subtract(known_ns, server->namespace_offset_ns)) +
                        server->namespace_offset_ns;
    if (offset_ns != known_ns)
        sb_atomic_store(shared, (uint64_t)offset_ns, relaxed);
}

int64_t sb_server_dispatch(struct sb_server *server)
{
    struct epoll_event events[BATCH];
    int count = epoll_wait(server->epoll, events, BATCH, 0);
    bool callers = false;
    for (int i = 0; i < count; i++) {
        struct sb_client *client = events[i].data.ptr;
        if (!client)
            callers = true;
        else if (client->fd >= 0)
            serve(server, client);
    }

    int64_t now_ns = sb_now_ns();
    if (server->changed && now_ns >= server->publish_at_ns)
        publish(server, now_ns);
    /* Last, so that a client that reconnects at once finds its old place free. */
    if (callers)
        accept_clients(server);
    if (server->listen_at_ns && now_ns >= server->listen_at_ns) {
        poll_for(server, EPOLL_CTL_MOD, server->listener, EPOLLIN, NULL);
        server->listen_at_ns = 0;
    }
    note_wall_clock(server);

    int64_t next_ns = server->listen_at_ns ? server->listen_at_ns : now_ns + SB_SECOND;
    return server->changed ? SB_MIN(next_ns, server->publish_at_ns) : next_ns;
}

void sb_server_set_quotas(struct sb_server *server, uint32_t clients, uint32_t clients_per_user)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    server->quotas.clients =
        clients ? clients : (uint32_t)SB_MIN(files.rlim_cur / 3, DEFAULT_CLIENTS);
    server->quotas.clients_per_user =
        clients_per_user ? clients_per_user : (server->quotas.clients + 1) / 2;
}

void sb_server_init(struct sb_server *server, struct sb_region *region, struct sb_waker *waker)
{
    *server = (struct sb_server){.epoll = -1,
                                 .listener = -1,
                                 .region = region,
                                 .waker = waker,
                                 .namespace_offset_ns = sb_namespace_offset_ns()};
}

int sb_server_listen(struct sb_server *server, const struct sb_paths *paths, mode_t mode,
                     gid_t group)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat file;
    int r = lstat(paths->socket, &file) == 0 ? sb_path_check_owner(paths->socket, &file) : 0;
    if (r < 0 || (r = sb_paths_temporary_socket(paths, address.sun_path)) < 0)
        return r;
    server->text = malloc(SB_TEXT_MAX + 1);
    if (!server->text)
        return sb_fail_memory();
    server->epoll = epoll_create1(EPOLL_CLOEXEC);
    server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->epoll < 0 || server->listener < 0)
        return sb_fail_errno("cannot make a socket");
    allow_descriptors(server->listener, false);

    /* Connecting takes write permission, which whoever may read the region gets. */
    if (bind(server->listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        chown(address.sun_path, (uid_t)-1, group) < 0 ||
        chmod(address.sun_path, mode | (mode & 0044) >> 1) < 0 ||
        listen(server->listener, SOMAXCONN) < 0 || lstat(address.sun_path, &file) < 0 ||
        poll_for(server, EPOLL_CTL_ADD, server->listener, EPOLLIN, NULL) < 0 ||
        rename(address.sun_path, paths->socket) < 0) {
        r = sb_fail_errno("cannot listen on %s", paths->socket);
        unlink(address.sun_path);
        return r;
    }
    server->socket_inode = file.st_ino;
    note_wall_clock(server);
    sb_atomic_store(&server->region->header->watches, 0, relaxed);
    sb_count(&server->region->header->watch_serial, 1);
    return 0;
}

void sb_server_stop(struct sb_server *server)
{
    if (server->listener < 0)
        return;
    shutdown(server->listener, SHUT_RDWR);
    /* Pairs with the fence of a watch that arms: it sees the writer gone, or is woken. */
    sb_fence(seq_cst);
    for (struct sb_client *client = server->clients; client; client = client->next) {
        if (client->bell.word)
            sb_bell_wake(&client->bell);
        sb_server_drop(server, client, 0);
    }
    sb_atomic_store(&server->region->header->watches, 0, relaxed);
}

void sb_server_deinit(struct sb_server *server)
{
    for (struct sb_client *client = server->clients, *next; client; client = next) {
        next = client->next;
        free_client(client);
    }
    free(atomic_exchange(&server->waker->table, NULL));
    sb_buffer_free(&server->users);
    sb_server_abandon(server);
}

void sb_server_abandon(struct sb_server *server)
{
    free(server->text);
    sb_close(&server->listener);
    sb_close(&server->epoll);
}
