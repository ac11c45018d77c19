#include "support/stop.h"

#include <signal.h>

#include "base/clock.h"

static atomic_bool stop;
static _Atomic(snapbus_watch *) waiting;

static void on_signal(int number)
{
    snapbus_watch *watch = waiting;
    if (atomic_exchange(&stop, true)) {
        /* The second one is for a program that is stuck on its output. */
        signal(number, SIG_DFL);
        raise(number);
    }
    if (watch)
        snapbus_watch_interrupt(watch);
}

void stop_on_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    struct sigaction before;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

bool stop_requested(void)
{
    return stop;
}

void sleep_until(int64_t time_ns)
{
    while (!stop) {
        int64_t left_ns = time_ns - sb_now_ns();
        if (left_ns <= 0)
            return;
        struct timespec span = sb_timespec(SB_MIN(left_ns, SB_TICK_NS));
        nanosleep(&span, NULL);
    }
}

bool poll_until(struct pollfd *fds, size_t count, int64_t time_ns)
{
    int64_t left_ns = time_ns - sb_now_ns();
    struct timespec timeout = sb_timespec(SB_MAX(SB_MIN(left_ns, SB_SECOND), 0));
    return ppoll(fds, count, &timeout, NULL) > 0;
}

void stop_request(void)
{
    stop = true;
}

void stop_interrupts(snapbus_watch *watch)
{
    waiting = watch;
}
