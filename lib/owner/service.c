#include "owner/service.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct sb_service_thread {
    struct sb_host *host;
    int stop; /* an eventfd */
    pthread_t thread;
    sem_t started;
};

static void *serve(void *context)
{
    struct sb_service_thread *service = context;
    struct sb_host *host = service->host;
    sb_host_announce(host);
    sem_post(&service->started);
    struct pollfd fds[] = {{host->server.epoll, POLLIN, 0}, {service->stop, POLLIN, 0}};
    while (!fds[1].revents) {
        int64_t left_ns = sb_host_dispatch(host) - sb_now_ns();
        struct timespec timeout = sb_timespec(SB_MAX(left_ns, 0));
        if (ppoll(fds, SB_COUNT(fds), &timeout, NULL) < 0)
            nanosleep(&(struct timespec){.tv_nsec = SB_MILLISECOND}, NULL);
    }
    sb_host_withdraw(host);
    return NULL;
}

static int start_thread(struct sb_service_thread *service)
{
    service->stop = eventfd(0, EFD_CLOEXEC);
    if (service->stop < 0)
        return sb_fail_errno("cannot make an eventfd");
    sem_init(&service->started, 0, 0);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&service->thread, NULL, serve, service);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        errno = error;
        return sb_fail_errno("cannot start the service thread");
    }
    pthread_setname_np(service->thread, "snapbus");
    while (sem_wait(&service->started) < 0)
        continue;
    return 0;
}

int sb_service_start(struct sb_host *host, struct sb_service_thread **service)
{
    struct sb_service_thread *made = calloc(1, sizeof *made);
    if (!made)
        return sb_fail_memory();
    made->host = host;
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
