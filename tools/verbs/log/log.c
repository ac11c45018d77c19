/* The verb `log`: it reads a feed from the oldest commit on. */
#include <unistd.h>

#include "support/feeds.h"
#include "support/stop.h"
#include "verbs/log/printer.h"
#include "verbs/verbs.h"

struct log {
    struct buses buses;
    struct feeds feeds;
    struct log_printer printer;
};

static int print_pass(struct log *log)
{
    int r = feeds_begin_pass(&log->feeds);
    if (r < 0)
        return r;
    int64_t known_ns = buses_total(&log->buses).wall_offset_ns;
    log->printer.wall_offset_ns = sb_wall_offset_ns(known_ns);
    while (!ferror(stdout)) {
        const struct snapbus_event *event;
        r = feeds_next(&log->feeds, &event);
        if (r <= 0)
            return r;
        log_printer_take(&log->printer, feeds_bus(&log->feeds), event);
    }
    return 0;
}

/* After a signal it still prints what was committed before the signal. Output is flushed only
 * before a sleep, so a log that is behind writes in large blocks. */
static int follow(struct log *log)
{
    while (!ferror(stdout)) {
        bool is_last = stop_requested();
        int r = print_pass(log);
        if (r < 0 || is_last)
            return r;
        if (!log->feeds.has_more && fflush(stdout) == 0)
            feeds_sleep(&log->feeds, STDOUT_FILENO, INT64_MAX);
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
    int r = buses_open(&log->buses, follows);
    if (r < 0)
        return r;
    r = feeds_open(&log->feeds, &log->buses, options);
    if (r < 0)
        return r;
    r = follows ? follow(log) : print_pass(log);
    if (r < 0)
        return r;
    return feeds_check_not_outrun(&log->feeds);
}

static int run(const struct command *command)
{
    static char buffer[1 << 16];
    static struct log log;
    buses_init(&log.buses, command, 0);
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    log_printer_init(&log.printer, flag_text(command, "json"));
    int r = print_log(&log, command);
    log_printer_deinit(&log.printer);
    int cause = errno;
    feeds_close(&log.feeds);
    buses_deinit(&log.buses);
    errno = cause;
    return r;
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
    .takes_many_buses = true,
    .run = run,
    .flags = {{"follow", NULL, "go on with each new commit, also across restarts"},
              {"json", NULL, "a frame of JSON for each commit"},
              {"passive", NULL, "do not count as a viewer, for whom producers would do work"}},
};
