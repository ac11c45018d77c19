#include "support/follower.h"

#include <inttypes.h>
#include <poll.h>

int follower_open(struct follower *follower, const struct command *command, size_t first,
                  int64_t interval_ns, uint32_t flags)
{
    struct snapbus_watch_options options = {sizeof options, flags, 0, interval_ns};
    struct snapbus_snapshot_options copying = {sizeof copying, flags & SNAPBUS_NOTICE_STALE};
    if (flag_text(command, "passive"))
        options.flags |= SNAPBUS_PASSIVE;
    const char *const *patterns = command->operands + first;
    size_t count = command->count - first;
    struct view *view = &follower->view;
    *follower = (struct follower){.view.status.struct_size = sizeof view->status, .output = -1};
    command_check_patterns(command, first);
    stop_on_signals();
    int r = bus_open(command, SNAPBUS_LAZY, &view->reader);
    if (r < 0)
        return r;
    r = snapbus_snapshot_open(view->reader, patterns, count, &copying, &view->snapshot);
    if (r < 0)
        return r;
    r = snapbus_watch_open(view->reader, patterns, count, &options, &follower->watch);
    if (r < 0)
        return r;
    stop_interrupts(follower->watch);
    if (bus_advise(command, snapbus_reader_status(view->reader, &view->status)) < 0)
        sb_log("waiting, since %s", snapbus_error());
    return 0;
}

void follower_close(struct follower *follower)
{
    stop_interrupts(NULL);
    snapbus_watch_close(follower->watch);
    view_close(&follower->view);
}

/* -ENOENT while there is no bus. */
static int refresh(struct follower *follower)
{
    struct view *view = &follower->view;
    int r = snapbus_snapshot_refresh(view->snapshot);
    if (r == -EAGAIN && !follower->outrun)
        sb_log("falling behind, since %s", snapbus_error());
    if (r >= 0 && follower->outrun)
        sb_log("caught up, at generation %" PRIu64,
               snapbus_snapshot_bus_generation(view->snapshot));
    if (r >= 0)
        follower->reached = snapbus_snapshot_bus_generation(view->snapshot);
    else if (r != -EAGAIN)
        follower->reached = 0;
    follower->outrun = r == -EAGAIN;
    follower->whole = r >= 0;
    follower->fresh = r >= 0 && snapbus_snapshot_bus_id(view->snapshot) != view->bus_id;
    if (follower->fresh)
        view->bus_id = snapbus_snapshot_bus_id(view->snapshot);
    return r;
}

static int await_event(struct follower *follower, int64_t deadline_ns)
{
    struct pollfd fds[] = {{snapbus_watch_fd(follower->watch), POLLIN, 0},
                           {follower->output, 0, 0}};
    for (;;) {
        if (sb_now_ns() >= deadline_ns)
            return sb_fail_constant(ETIME, "timed out");
        int r = snapbus_watch_wait(follower->watch, 0);
        if (r != 0)
            return r;
        if (poll_until(fds, SB_COUNT(fds), deadline_ns) && fds[1].revents)
            stop_request();
        if (stop_requested())
            return -EINTR;
    }
}

int follower_fail_outrun(const struct follower *follower)
{
    struct snapbus_status status = {sizeof status};
    int r = snapbus_reader_status(follower->view.reader, &status);
    if (r < 0)
        return r;
    return sb_fail(EAGAIN,
                   "the last %" PRIu64
                   " commits were missed, because the writer outran every copy: "
                   "give the hottest keys a greater depth",
                   status.generation - SB_MIN(follower->reached, status.generation));
}

int follower_look(struct follower *follower, bool without_event)
{
    int event = snapbus_watch_wait(follower->watch, 0);
    if (event < 0 && event != -EINTR)
        return event;
    follower->fresh = false;
    int r = event || without_event || !follower->whole ? refresh(follower) : 0;
    follower->may_sleep = !event && !follower->outrun;
    return r == -ENOENT || r == -EAGAIN ? 0 : r;
}

int follower_pull(struct follower *follower, int64_t deadline_ns)
{
    for (bool at_once = !follower->whole; !follower->stopping;) {
        int event = at_once || stop_requested() ? 0 : await_event(follower, deadline_ns);
        if (event < 0 && event != -EINTR)
            return event;
        follower->stopping = stop_requested();
        int r = refresh(follower);
        if (r < 0 && r != -ENOENT && r != -EAGAIN)
            return r;
        if (follower->outrun && (follower->stopping || sb_now_ns() >= deadline_ns))
            return follower_fail_outrun(follower);
        at_once = follower->outrun;
        if (r > 0 || follower->fresh)
            return SB_MAX(r, 0);
    }
    return sb_fail_constant(EINTR, "stopped");
}
