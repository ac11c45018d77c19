#include "reader/watch_connection.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "control/client.h"

int sb_watch_connection_init(struct sb_watch_connection *connection, int poller, uint32_t flags)
{
    *connection = (struct sb_watch_connection){.socket = -1, .wakes = -1, .poller = poller};
    connection->flags = flags;
    void *page =
        mmap(NULL, SB_BELL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return sb_fail_mapping("a page for the watch");
    connection->bell = page;
    return 0;
}

void sb_watch_connection_deinit(struct sb_watch_connection *connection, bool owned)
{
    if (!connection->bell)
        return;
    if (owned)
        sb_watch_connection_end(connection, "");
    sb_private_fd_close(&connection->socket);
    sb_close(&connection->wakes);
    munmap((void *)connection->bell, SB_BELL_SIZE);
}

static int add(const struct sb_watch_connection *connection, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    if (connection->poller >= 0 && epoll_ctl(connection->poller, EPOLL_CTL_ADD, fd, &event) < 0)
        return sb_fail_errno("cannot poll the writer");
    return 0;
}

void sb_watch_connection_end(struct sb_watch_connection *connection, const char *why)
{
    /* Closing would not take them out while a forked child has copies. */
    if (connection->poller >= 0 && connection->socket >= 0)
        epoll_ctl(connection->poller, EPOLL_CTL_DEL, connection->socket, NULL);
    if (connection->wakes >= 0)
        epoll_ctl(connection->poller, EPOLL_CTL_DEL, connection->wakes, NULL);
    sb_hang_up(&connection->socket);
    sb_close(&connection->wakes);
    connection->connected = false;
    snprintf(connection->trouble, sizeof connection->trouble, "%s", why);
}

static int ask(struct sb_watch_connection *connection, const snapbus_reader *reader,
               const struct sb_filter *filter)
{
    int r = sb_reader_check(reader);
    if (r < 0)
        return r;
    if (!sb_region_writer(&reader->region))
        return sb_fail_constant(ENOTCONN, "the bus has no writer");
    uint64_t takeovers = sb_atomic_load(&reader->region.header->takeovers, relaxed);
    r = sb_connect(&reader->paths, &reader->region);
    if (r < 0)
        return r;
    connection->socket = r;
    connection->since.bus_id = 0;
    connection->since.takeovers = takeovers;
    struct sb_packet request = {.message = {.kind = SB_WATCH, .value = (int32_t)connection->flags},
                                .text = filter->text,
                                .text_size = filter->text_size};
    r = sb_request(connection->socket, &reader->region, &request);
    if (r < 0)
        return r;
    return add(connection, connection->socket);
}

static int take_bell(struct sb_watch_connection *connection, const snapbus_reader *reader,
                     int64_t timeout_ns)
{
    int fds[2] = {-1, -1};
    int r = sb_await_reply(connection->socket, 0, timeout_ns, fds, connection->poller >= 0 ? 2 : 1);
    if (r < 0)
        return r;
    connection->wakes = fds[1];
    struct sb_bell_report *report = sb_bell_report(connection->bell);
    uint64_t generation = sb_atomic_load(&report->generation, relaxed);
    uint64_t lost = sb_atomic_load(&report->lost, relaxed);
    if (mmap((void *)connection->bell, SB_BELL_SIZE, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED | MAP_POPULATE, fds[0], 0) == MAP_FAILED)
        r = sb_fail_errno("cannot map the bell");
    else
        r = add(connection, connection->wakes);
    sb_close(&fds[0]);
    if (r < 0)
        return r;
    sb_atomic_store(&report->generation, generation, relaxed);
    sb_atomic_store(&report->lost, lost, relaxed);
    memcpy(report->name, reader->identity.name, sizeof report->name);
    connection->connected = true;
    connection->since.bus_id = reader->region.bus_id;
    connection->since.generation = sb_region_generation(&reader->region);
    return 0;
}

void sb_watch_connection_check(struct sb_watch_connection *connection, const snapbus_reader *reader,
                               const struct sb_filter *filter, int64_t timeout_ns)
{
    int r = connection->socket < 0 ? ask(connection, reader, filter) : 0;
    if (r == 0 && connection->connected)
        r = sb_await_reply(connection->socket, 0, 0, NULL, 0);
    else if (r == 0)
        r = take_bell(connection, reader, timeout_ns);
    if (r == -ETIMEDOUT)
        snprintf(connection->trouble, sizeof connection->trouble, "%s", snapbus_error());
    else if (r < 0)
        sb_watch_connection_end(connection, snapbus_error());
}

/* A bell outlives its writer, and counts until another writer has taken the bus over. */
bool sb_watch_connection_rules_out_deletion(const struct sb_watch_connection *connection,
                                            const snapbus_reader *reader, uint64_t generation)
{
    uint64_t takeovers = sb_atomic_load(&reader->region.header->takeovers, relaxed);
    uint64_t deletion = sb_atomic_load(sb_bell_note(connection->bell, SB_BELL_DELETION), relaxed);
    return connection->since.bus_id == reader->region.bus_id &&
           connection->since.takeovers == takeovers && connection->since.generation <= generation &&
           deletion <= generation;
}
