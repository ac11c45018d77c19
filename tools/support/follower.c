#include "support/follower.h"

#include <poll.h>
#include <signal.h>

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
    for (int64_t left_ns; !stop && (left_ns = time_ns - sb_now_ns()) > 0;) {
        struct timespec span = sb_timespec(SB_MIN(left_ns, SB_TICK_NS));
        nanosleep(&span, NULL);
    }
}

int follower_open(struct follower *follower, const struct command *command, size_t first,
                  int64_t interval_ns)
{
    struct snapbus_reader_options lazy = {sizeof lazy, SNAPBUS_LAZY};
    struct snapbus_watch_options options = {sizeof options, SNAPBUS_POLLABLE, 0, interval_ns};
    const char *const *patterns = command->operands + first;
    size_t count = command->count - first;
    struct view *view = &follower->view;
    *follower = (struct follower){.view.status.struct_size = sizeof view->status, .output = -1};
    command_check_patterns(command, first);
    stop_on_signals();
    int r = snapbus_reader_open(bus_name(command), &lazy, &view->reader);
    if (r < 0 ||
        (r = snapbus_snapshot_open(view->reader, patterns, count, NULL, &view->snapshot)) < 0 ||
        (r = snapbus_watch_open(view->reader, patterns, count, &options, &follower->watch)) < 0)
        return r;
    waiting = follower->watch;
    if (bus_advise(command, snapbus_reader_reopen(view->reader)) < 0)
        sb_log("waiting, since %s", snapbus_error());
    return 0;
}

void follower_close(struct follower *follower)
{
    waiting = NULL;
    snapbus_watch_close(follower->watch);
    view_close(&follower->view);
}

/* -ENOENT while there is no bus. */
static int refresh(struct follower *follower)
{
    struct view *view = &follower->view;
    uint64_t bus_id = view->status.bus_id;
    int r = follower->attached ? snapbus_snapshot_refresh(view->snapshot) : -ESTALE;
    if (r == -ESTALE) {
        if ((r = snapbus_reader_reopen(view->reader)) == 0 &&
            (r = snapbus_reader_status(view->reader, &view->status)) == 0)
            r = snapbus_snapshot_refresh(view->snapshot);
        follower->attached = r >= 0;
    }
    if (r < 0)
        view->status.bus_id = bus_id;
    follower->whole = r >= 0;
    follower->fresh = view->status.bus_id != bus_id;
    return r == -ESTALE ? -ENOENT : r;
}

static int await_event(struct follower *follower, int64_t deadline_ns)
{
    struct pollfd fds[] = {{snapbus_watch_fd(follower->watch), POLLIN, 0},
                           {follower->output, 0, 0}};
    for (;;) {
        int64_t left_ns = deadline_ns - sb_now_ns();
        if (left_ns <= 0)
            return sb_fail_constant(ETIME, "timed out");
        int r = snapbus_watch_wait(follower->watch, 0);
        if (r != 0)
            return r;
        struct timespec timeout = sb_timespec(SB_MIN(left_ns, SB_SECOND));
        if (ppoll(fds, SB_COUNT(fds), &timeout, NULL) > 0 && fds[1].revents)
            stop = true;
        if (stop)
            return -EINTR;
    }
}

int follower_pull(struct follower *follower, int64_t deadline_ns)
{
    for (bool first = !follower->whole; !follower->stopping;) {
        int event = first || stop ? 0 : await_event(follower, deadline_ns);
        if (event == -ESTALE)
            follower->attached = false;
        else if (event < 0 && event != -EINTR)
            return event;
        follower->stopping = stop;
        int r = refresh(follower);
        if (r < 0 && r != -ENOENT && r != -EAGAIN)
            return r;
        first = r == -EAGAIN && sb_now_ns() < deadline_ns;
        if (r > 0 || follower->fresh || (event == -EINTR && !stop))
            return SB_MAX(r, 0);
    }
    return sb_fail_constant(EINTR, "stopped");
}
