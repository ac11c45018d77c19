#include "reader/tether.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "wake/message.h"

int sb_tether_init(struct sb_tether *tether, int poller)
{
    *tether = (struct sb_tether){.socket = -1, .rings = -1, .poller = poller};
    void *page =
        mmap(NULL, SB_BELL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return sb_fail_memory();
    tether->bell = page;
    return 0;
}

void sb_tether_deinit(struct sb_tether *tether, bool owned)
{
    if (!tether->bell)
        return;
    if (owned)
        sb_tether_cut(tether, "");
    sb_close(&tether->socket);
    sb_close(&tether->rings);
    munmap((void *)tether->bell, SB_BELL_SIZE);
}

static int add(const struct sb_tether *tether, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    if (tether->poller >= 0 && epoll_ctl(tether->poller, EPOLL_CTL_ADD, fd, &event) < 0)
        return sb_fail_errno("cannot poll the writer");
    return 0;
}

void sb_tether_cut(struct sb_tether *tether, const char *why)
{
    /* Closing would not take them out while a forked child has copies. */
    if (tether->poller >= 0 && tether->socket >= 0)
        epoll_ctl(tether->poller, EPOLL_CTL_DEL, tether->socket, NULL);
    if (tether->rings >= 0)
        epoll_ctl(tether->poller, EPOLL_CTL_DEL, tether->rings, NULL);
    sb_hang_up(&tether->socket);
    sb_close(&tether->rings);
    tether->connected = false;
    snprintf(tether->trouble, sizeof tether->trouble, "%s", why);
}

static int ask(struct sb_tether *tether, const snapbus_reader *reader,
               const struct sb_filter *filter)
{
    int r = sb_reader_check(reader);
    if (r < 0)
        return r;
    if (!sb_region_writer(&reader->region))
        return sb_fail_constant(ENOTCONN, "the bus has no writer");
    if ((r = sb_connect(&reader->paths, &reader->region)) < 0)
        return r;
    tether->socket = r;
    struct sb_packet request = {.message = {.kind = SB_WATCH, .value = tether->poller >= 0},
                                .text = filter->text,
                                .text_size = filter->text_size};
    r = sb_request(tether->socket, &reader->region, &request);
    return r < 0 ? r : add(tether, tether->socket);
}

static int take_bell(struct sb_tether *tether, int64_t timeout_ns)
{
    int fds[2] = {-1, -1};
    int r = sb_await_reply(tether->socket, 0, timeout_ns, fds, tether->poller >= 0 ? 2 : 1);
    if (r < 0)
        return r;
    tether->rings = fds[1];
    if (mmap((void *)tether->bell, SB_BELL_SIZE, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED | MAP_POPULATE, fds[0], 0) == MAP_FAILED)
        r = sb_fail_errno("cannot map the bell");
    else
        r = add(tether, tether->rings);
    sb_close(&fds[0]);
    tether->connected = r == 0;
    return r;
}

void sb_tether_tend(struct sb_tether *tether, const snapbus_reader *reader,
                    const struct sb_filter *filter, int64_t timeout_ns)
{
    int r = tether->socket < 0 ? ask(tether, reader, filter) : 0;
    if (r == 0)
        r = tether->connected ? sb_await_reply(tether->socket, 0, 0, NULL, 0)
                              : take_bell(tether, timeout_ns);
    if (r == -ETIMEDOUT)
        snprintf(tether->trouble, sizeof tether->trouble, "%s", snapbus_error());
    else if (r < 0)
        sb_tether_cut(tether, snapbus_error());
}
