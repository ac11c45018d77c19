#include <string.h>

#include "base/clock.h"
#include "support/bus.h"
#include "support/terminal.h"
#include "values/status.h"
#include "verbs/verbs.h"

static void print_as_text(const char *bus, const struct snapbus_status *status)
{
    printf("bus        %s (id %016" PRIx64 ")\nwriter     ", bus, status->bus_id);
    terminal_colour(status->flags & SNAPBUS_ALIVE ? GREEN : RED);
    fputs(bus_writer_text(status), stdout);
    terminal_colour(PLAIN);
    printf(", epoch %" PRIu64 "\nrelease    %s\n", status->epoch,
           release_text(status->writer_release));
    printf("commits    %" PRIu64 "\nkeys       %" PRIu64 " of %" PRIu64 "\nspace      %s of %s\n",
           status->generation, status->slots, status->max_slots,
           sb_format_size((double)status->used).text, sb_format_size((double)status->size).text);
    printf("log        %s\n", sb_format_size((double)status->log_size).text);
    printf("clients    %" PRIu64 " watching, %" PRIu64 " producing\nwakes      %" PRIu64
           "\nframes     %" PRIu64 " refused, %" PRIu64 " dropped, %" PRIu64 " lost\n",
           status->watches, status->producers, status->wakes, status->refused_frames,
           status->dropped_frames, status->lost_frames);
    printf("claims     %" PRIu64 " failovers, %" PRIu64 " producers fenced\nlast save  ",
           status->failovers, status->fencings);
    if (status->save_error)
        printf("FAILED: %s; before that: ", strerror((int)status->save_error));
    if (status->saved_time_ns)
        printf("generation %" PRIu64 ", %s ago\n", status->saved_generation,
               age_text(status->saved_time_ns, sb_now_ns()));
    else
        puts("none");
}

static int look(const char *bus, struct snapbus_status *status)
{
    snapbus_reader *reader;
    *status = (struct snapbus_status){.struct_size = sizeof *status};
    struct snapbus_reader_options options = {sizeof options, SNAPBUS_FOLLOW};
    int r = snapbus_reader_open(bus, &options, &reader);
    if (r == 0)
        r = snapbus_reader_status(reader, status);
    snapbus_reader_close(reader);
    return r;
}

static int await_writer(const char *bus, int64_t deadline_ns, struct snapbus_status *status)
{
    for (;;) {
        int r = look(bus, status);
        /* A new region is private for a moment, before it gets its mode. A writer that starts
         * converts a region of an earlier release. */
        bool may_change = r == 0 || r == -ENOENT || r == -EACCES || r == -EPROTONOSUPPORT;
        if (!may_change || (status->flags & SNAPBUS_ALIVE) || sb_now_ns() >= deadline_ns)
            return r;
        nanosleep(&(struct timespec){.tv_nsec = 5 * SB_MILLISECOND}, NULL);
    }
}

static void print_metrics(const char *name, const struct snapbus_status *status, bool is_there)
{
    struct named_bus bus = {.status = *status, .is_there = is_there};
    stpcpy(bus.name, name);
    print_status_metrics(stdout, &bus, 1);
}

static int run(const struct command *command)
{
    const char *bus = bus_name(command);
    struct snapbus_status status;
    int64_t deadline_ns = sb_deadline_ns(sb_now_ns(), flag_duration(command, "wait", 0));
    command_exclude(command, "json", "prometheus");
    int r = await_writer(bus, deadline_ns, &status);

    if (flag_text(command, "prometheus")) {
        print_metrics(bus, &status, r == 0);
    } else if (r == 0 && flag_text(command, "json")) {
        print_status_json(stdout, bus, &status);
        putchar('\n');
    } else if (r == 0) {
        print_as_text(bus, &status);
    }
    if (status.flags & SNAPBUS_ALIVE)
        return DONE;
    if (r == 0)
        r = sb_fail(ENOENT, "bus '%s' has no live writer", bus);
    bus_advise(command, r);
    if (r == -ENOENT && flag_text(command, "wait"))
        return sb_fail(ETIME, "timed out: %s", snapbus_error());
    return r;
}

const struct verb status_verb = {
    .name = "status",
    .operands = "",
    .summary = "Print the writer's state and counters",
    .details = "The exit status is 0 only while a writer is alive.",
    .examples = "  snapbusd & snapbus status --wait 5\n"
                "  snapbus status --prometheus >snapbus.prom",
    .run = run,
    .flags = {{"json", NULL, "one object of JSON"},
              {"prometheus", NULL, "Prometheus text"},
              {"wait", "SECONDS", "wait this long for a writer; then exit status 4"}},
};
