#include "system/loop.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "cli/log.h"

#define PEEK_INTERVAL_NS (200 * SB_MICROSECOND)

static int arm_sources(struct loop *loop)
{
    for (unsigned source = 0; source < SOURCE_COUNT; source++) {
        bool is_passed = (loop->armed >> source & 1) || loop->fds[source] < 0;
        struct io_uring_sqe *request = is_passed ? NULL : io_uring_get_sqe(&loop->uring);
        if (!request)
            continue;
        io_uring_prep_poll_add(request, loop->fds[source], POLLIN);
        io_uring_sqe_set_data64(request, source);
        loop->armed |= 1U << source;
    }
    return io_uring_sq_ready(&loop->uring) ? io_uring_submit(&loop->uring) : 0;
}

static bool is_passing(int result)
{
    return result == -EINTR || result == -EAGAIN || result == -ECANCELED;
}

/* Returns the sources that are ready, or the failure of a request. */
static int take_completions(struct loop *loop)
{
    int ready = 0;
    for (struct io_uring_cqe *completion; io_uring_peek_cqe(&loop->uring, &completion) == 0;) {
        unsigned source = 1U << io_uring_cqe_get_data64(completion);
        int result = completion->res;
        io_uring_cqe_seen(&loop->uring, completion);
        loop->armed &= ~source;
        if (result >= 0)
            ready |= (int)source;
        else if (!is_passing(result))
            return result;
    }
    return ready;
}

/* It sleeps in poll(): the kernel counts a sleep in io_uring_enter() as waiting for I/O. */
static int wait_on_uring(struct loop *loop, int64_t timeout_ns)
{
    int r = arm_sources(loop);
    if (r >= 0 && timeout_ns && !io_uring_cq_ready(&loop->uring)) {
        struct timespec timeout = sb_timespec(timeout_ns);
        if (ppoll(&(struct pollfd){loop->uring.ring_fd, POLLIN, 0}, 1, &timeout, NULL) < 0)
            r = -errno;
    }
    if (r >= 0 || is_passing(r))
        r = take_completions(loop);
    if (r >= 0)
        return r;
    errno = -r;
    return sb_fail_errno("io_uring has failed");
}

static int wait_on_epoll(struct loop *loop, int64_t timeout_ns)
{
    struct epoll_event events[SOURCE_COUNT];
    int timeout_ms = (int)((timeout_ns + SB_MILLISECOND - 1) / SB_MILLISECOND);
    int count = epoll_wait(loop->epoll, events, SOURCE_COUNT, timeout_ms);
    if (count < 0 && errno != EINTR)
        return sb_fail_errno("epoll has failed");
    int ready = 0;
    for (int i = 0; i < count; i++)
        ready |= 1 << events[i].data.u32;
    return ready;
}

int loop_wait(struct loop *loop, int64_t timeout_ns)
{
    timeout_ns = SB_MAX(timeout_ns, 0);
    if (loop->epoll < 0)
        return wait_on_uring(loop, timeout_ns);
    return wait_on_epoll(loop, timeout_ns);
}

int loop_peek(struct loop *loop, int64_t now_ns)
{
    if (loop->epoll >= 0 && now_ns < loop->peek_at_ns)
        return 0;
    loop->peek_at_ns = now_ns + PEEK_INTERVAL_NS;
    return loop_wait(loop, 0);
}

static int init_uring(struct loop *loop)
{
    int r = io_uring_queue_init(2 * SOURCE_COUNT, &loop->uring, 0);
    if (r == 0) {
        r = wait_on_uring(loop, 0);
        if (r < 0)
            io_uring_queue_exit(&loop->uring);
    }
    errno = -r;
    if (r < 0)
        return sb_fail_errno("io_uring is refused");
    return 0;
}

static int init_epoll(struct loop *loop)
{
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    for (unsigned source = 0; source < SOURCE_COUNT; source++) {
        struct epoll_event event = {.events = EPOLLIN, .data.u32 = source};
        if (loop->fds[source] < 0)
            continue;
        if (loop->epoll < 0 ||
            epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->fds[source], &event) < 0) {
            int r = sb_fail_errno("cannot set up epoll");
            sb_close(&loop->epoll);
            return r;
        }
    }
    return 0;
}

int loop_init(struct loop *loop, enum io io, const int fds[SOURCE_COUNT])
{
    *loop = (struct loop){.epoll = -1};
    memcpy(loop->fds, fds, sizeof loop->fds);
    if (io != IO_EPOLL) {
        int r = init_uring(loop);
        if (r == 0 || io == IO_URING)
            return r;
        sb_log("%s; using epoll", snapbus_error());
    }
    return init_epoll(loop);
}

void loop_deinit(struct loop *loop)
{
    if (loop->epoll < 0)
        io_uring_queue_exit(&loop->uring);
    sb_close(&loop->epoll);
}
