#include "owner/service.h"
#include "owner/thread.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct sb_service_thread {
    struct sb_host *host;
    int stop; /* an eventfd */
    pthread_t thread;
    sem_t started;
    int outcome; /* of its start */
};

static void serve(struct sb_host *host, int stop)
{
    struct pollfd fds[] = {{host->server.epoll, POLLIN, 0}, {stop, POLLIN, 0}};
    for (int64_t check_at_ns = sb_now_ns() + SB_SECOND; !fds[1].revents;) {
        int64_t until_ns = sb_host_dispatch(host);
        int64_t now_ns = sb_now_ns();
        if (now_ns >= check_at_ns) {
            check_at_ns = now_ns + SB_SECOND;
            if (!sb_host_check_files(host))
                sb_atomic_store(&host->store->is_deleted, true, relaxed);
        }
        int64_t left_ns = SB_MIN(until_ns, check_at_ns) - now_ns;
        struct timespec timeout = sb_timespec(SB_MAX(left_ns, 0));
        if (ppoll(fds, SB_COUNT(fds), &timeout, NULL) < 0)
            nanosleep(&(struct timespec){.tv_nsec = SB_MILLISECOND}, NULL);
    }
}

static void *run(void *context)
{
    struct sb_service_thread *service = context;
    struct sb_host *host = service->host;
    bool has_cpu = host->options.flags & SNAPBUS_SET_CPU;
    int r = sb_thread_settle(has_cpu ? SB_MIN(host->options.service_cpu, UINT32_MAX) : SB_ANY_CPU);
    if (r == 0)
        sb_host_announce(host);
    service->outcome = r;
    sem_post(&service->started);
    if (r == 0)
        serve(host, service->stop);
    sb_host_withdraw(host);
    return NULL;
}

static int start_thread(struct sb_service_thread *service)
{
    service->stop = sb_fd_raise(eventfd(0, EFD_CLOEXEC));
    if (service->stop < 0)
        return sb_fail_errno("cannot make an eventfd");
    sem_init(&service->started, 0, 0);
    int r = sb_thread_start(&service->thread, run, service);
    if (r < 0)
        return r;
    while (sem_wait(&service->started) < 0)
        continue;
    if (service->outcome == 0)
        return 0;
    pthread_join(service->thread, NULL);
    return sb_fail(EINVAL, "the service thread cannot run on processor %" PRIu64,
                   service->host->options.service_cpu);
}

int sb_service_start(struct sb_host *host, struct sb_service_thread **service)
{
    struct sb_service_thread *made = calloc(1, sizeof *made);
    if (!made)
        return sb_fail_memory();
    made->host = host;
    if (host->options.wake_interval_ns)
        host->store->waker.sharing = SB_SHARED_FOR_TIMER;
    else
        sb_waker_share(&host->store->waker);
    int r = start_thread(made);
    if (r < 0) {
        sb_service_stop(made, false);
        return r;
    }
    *service = made;
    return 0;
}

void sb_service_stop(struct sb_service_thread *service, bool owned)
{
    if (owned) {
        eventfd_write(service->stop, 1);
        pthread_join(service->thread, NULL);
    }
    sb_close(&service->stop);
    free(service);
}
