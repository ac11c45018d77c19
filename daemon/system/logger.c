#include "system/logger.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/log.h"

#define FLUSH_NS (200 * SB_MILLISECOND)

/* A packet for each line. */
static int queue[2];

/* The loop's. */
static uint64_t queued;
static uint64_t dropped;
static uint64_t counted;
static uint64_t told;

/* The thread's. They order nothing. */
static sb_atomic64 written;
static sb_atomic64 failed;

static bool write_line(const char *line, size_t size)
{
    while (size) {
        ssize_t part = write(STDERR_FILENO, line, size);
        if (part < 0 && errno == EAGAIN) {
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, -1);
        } else if (part < 0) {
            return false;
        } else {
            line += part;
            size -= (size_t)part;
        }
    }
    return true;
}

static void *write_lines(void *unused)
{
    for (;;) {
        char line[SB_LOG_LINE_MAX];
        ssize_t size = recv(queue[1], line, sizeof line, 0);
        if (size > 0)
            sb_count(write_line(line, (size_t)size) ? &written : &failed, 1);
        else if (errno != EINTR)
            return unused;
    }
}

static void enqueue(const char *line, size_t size)
{
    if (send(queue[0], line, size, MSG_DONTWAIT) < 0)
        dropped++;
    else
        queued++;
}

int logger_start(void)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, queue) < 0)
        return sb_fail_errno("cannot make a queue for the log");
    pthread_t thread;
    errno = pthread_create(&thread, NULL, write_lines, NULL);
    if (errno)
        return sb_fail_errno("cannot start a thread");
    pthread_detach(thread);
    sb_log_sink = enqueue;
    return 0;
}

static bool is_idle(void)
{
    return sb_atomic_load(&written, relaxed) + sb_atomic_load(&failed, relaxed) == queued;
}

uint64_t logger_take_drops(void)
{
    if (dropped != told && is_idle()) {
        sb_log("%" PRIu64 " lines were dropped, because the log was not read", dropped - told);
        told = dropped;
    }
    uint64_t before = counted;
    counted = dropped + sb_atomic_load(&failed, relaxed);
    return counted - before;
}

void logger_flush(void)
{
    for (int64_t until_ns = sb_now_ns() + FLUSH_NS; !is_idle() && sb_now_ns() < until_ns;)
        usleep(100);
}
