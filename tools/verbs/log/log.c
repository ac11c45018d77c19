/* The verb `log`: it reads a feed from the oldest commit on. */
#include <unistd.h>

#include "support/bus.h"
#include "support/stop.h"
#include "verbs/log/printer.h"
#include "verbs/verbs.h"

struct log {
    snapbus_reader *reader;

    /* A status would move the feed's reader to a new bus before the feed has read the old one. */
    snapbus_reader *status_reader;
    snapbus_feed *feed;
    struct log_printer printer;
};

/* Prints the commits that are there now, and at most one more, so that it ends beside any writer.
 * That one may be the last commit of a writer that has crashed, which the status does not count.
 * Returns 0 if the feed had no more, and 1 if it may have more. */
static int print_present(struct log *log)
{
    struct snapbus_status status = {sizeof status};
    int r = snapbus_reader_status(log->status_reader, &status);
    if (r < 0 && r != -ENOENT)
        return r;
    bool has_bus = r == 0;
    if (has_bus || !log->printer.wall_offset_ns)
        log->printer.wall_offset_ns = sb_wall_offset_ns(status.wall_offset_ns);
    while (!ferror(stdout)) {
        const struct snapbus_event *event;
        r = snapbus_feed_next(log->feed, &event, 0);
        if (r <= 0)
            return r;
        log_printer_take(&log->printer, event);
        if ((event->flags & SNAPBUS_ENDS_COMMIT) && event->generation > status.generation)
            break;
    }
    return 1;
}

/* Output is flushed only before a sleep, so a log that is behind writes in large blocks. */
static void await_commit(const struct log *log)
{
    struct pollfd fds[] = {{snapbus_feed_fd(log->feed), POLLIN, 0}, {STDOUT_FILENO, 0, 0}};
    if (fflush(stdout) != 0 || stop_requested())
        return;
    if (poll_until(fds, SB_COUNT(fds), INT64_MAX) && fds[1].revents)
        stop_request();
}

/* After a signal it still prints what was committed before the signal. */
static int follow(struct log *log)
{
    while (!ferror(stdout)) {
        bool is_last = stop_requested();
        int r = print_present(log);
        if (is_last || (r < 0 && r != -EAGAIN))
            return r;
        if (r == -EAGAIN)
            sb_log("falling behind, since %s", snapbus_error());
        if (r == 0)
            await_commit(log);
    }
    return 0;
}

static int print_log(struct log *log, const struct command *command)
{
    bool follows = flag_text(command, "follow");
    struct snapbus_feed_options options = {sizeof options, .from = SNAPBUS_FROM_OLDEST};
    if (follows) {
        options.flags |= SNAPBUS_POLLABLE;
        stop_on_signals();
    }
    if (!follows || flag_text(command, "passive"))
        options.flags |= SNAPBUS_PASSIVE;
    int r = bus_open(command, follows ? SNAPBUS_LAZY : 0, &log->reader);
    if (r < 0)
        return r;
    r = bus_open(command, follows ? SNAPBUS_LAZY : 0, &log->status_reader);
    if (r < 0)
        return r;
    r = snapbus_feed_open(log->reader, command->operands, command->count, &options, &log->feed);
    if (r < 0)
        return r;
    if (!follows)
        return print_present(log);
    struct snapbus_status status = {sizeof status};
    if (bus_advise(command, snapbus_reader_status(log->status_reader, &status)) < 0)
        sb_log("waiting, since %s", snapbus_error());
    return follow(log);
}

static int run(const struct command *command)
{
    static char buffer[1 << 16];
    struct log log = {0};
    command_check_patterns(command, 0);
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    log_printer_init(&log.printer, flag_text(command, "json"));
    int r = print_log(&log, command);
    log_printer_deinit(&log.printer);
    int cause = errno;
    snapbus_feed_close(log.feed);
    snapbus_reader_close(log.reader);
    snapbus_reader_close(log.status_reader);
    errno = cause;
    return SB_MIN(r, 0);
}

const struct verb log_verb = {
    .name = "log",
    .operands = "[PATTERN...]",
    .summary = "Print the commits that the log still holds, the oldest first",
    .details = "It also works when the writer has crashed. It prints every version, deletion and\n"
               "change of type. Where changes were lost, it prints a gap.",
    .examples = "  snapbus log 'robot/*' | tail\n"
                "  snapbus log --follow --json | snapbus --bus copy load",
    .most = ANY_NUMBER,
    .run = run,
    .flags = {{"follow", NULL, "go on with each new commit, also across restarts"},
              {"json", NULL, "a frame of JSON for each commit"},
              {"passive", NULL, "do not count as a viewer, for whom producers would do work"}},
};
