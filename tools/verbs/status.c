#include <string.h>

#include "base/clock.h"
#include "support/bus.h"
#include "support/terminal.h"
#include "values/print.h"
#include "verbs/verbs.h"

#define COUNTER(field) #field, offsetof(struct snapbus_status, field)

static const struct figure {
    const char *name;
    size_t offset;
    const char *metric; /* one that ends in "_total" only rises */
    const char *help;
} figures[] = {
    {"commits", offsetof(struct snapbus_status, generation), "commits_total", "Commits."},
    {COUNTER(epoch), "writers_total", "Writers that the bus has had."},
    {COUNTER(size), "size_bytes", "The ceiling of the bus."},
    {COUNTER(used), "used_bytes", "Space in use."},
    {COUNTER(max_slots), "max_slots", "The most keys that the bus can hold."},
    {COUNTER(slots), "slots", "Keys."},
    {COUNTER(wakes), "wakes_total", "Wakes of sleeping watches."},
    {COUNTER(watches), "watches", "Connected watches."},
    {COUNTER(producers), "producers", "Connected producers."},
    {COUNTER(dropped_frames), "dropped_frames_total",
     "Frames from fenced producers, or behind a refused frame."},
    {COUNTER(refused_frames), "refused_frames_total", "Frames that were refused."},
    {COUNTER(lost_frames), "lost_frames_total",
     "Refused frames whose data was lost: not version conflicts or busy claims."},
    {COUNTER(dropped_log_lines), "dropped_log_lines_total", "Lines that the daemon could not log."},
    {COUNTER(saved_generation), "saved_generation", "The generation in the state file."},
};

static uint64_t value_of(const struct snapbus_status *status, const struct figure *figure)
{
    uint64_t value;
    memcpy(&value, (const char *)status + figure->offset, sizeof value);
    return value;
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void print_as_json(const char *bus, const struct snapbus_status *status)
{
    printf("{\"bus\":\"%s\",\"bus_id\":\"%016" PRIx64 "\",\"alive\":%s,\"crashed\":%s,\"daemon\":%s"
           ",\"writer_pid\":%" PRIu64 ",\"generation\":%" PRIu64 ",\"clients\":%" PRIu64,
           bus, status->bus_id, truth(status->flags & SNAPBUS_ALIVE),
           truth(status->flags & SNAPBUS_CRASHED), truth(status->flags & SNAPBUS_DAEMON),
           status->writer_pid, status->generation, status->watches + status->producers);
    for (size_t i = 0; i < SB_COUNT(figures); i++)
        printf(",\"%s\":%" PRIu64, figures[i].name, value_of(status, &figures[i]));
    printf(",\"saved_time_ns\":%" PRId64 ",\"save_error\":",
           sb_time_convert(status->saved_time_ns, status->wall_offset_ns));
    const char *error = strerror((int)status->save_error);
    if (status->save_error)
        print_string(stdout, error, strlen(error));
    puts(status->save_error ? "}" : "null}");
}

static void print_metric(const char *bus, const char *name, const char *help, uint64_t value)
{
    printf("# HELP snapbus_%s %s\n# TYPE snapbus_%s %s\nsnapbus_%s{bus=\"%s\"} %" PRIu64 "\n", name,
           help, name, strstr(name, "_total") ? "counter" : "gauge", name, bus, value);
}

static void print_as_metrics(const char *bus, const struct snapbus_status *status)
{
    print_metric(bus, "up", "1 while a writer is alive.", (status->flags & SNAPBUS_ALIVE) != 0);
    for (size_t i = 0; i < SB_COUNT(figures); i++)
        print_metric(bus, figures[i].metric, figures[i].help, value_of(status, &figures[i]));
    print_metric(
        bus, "saved_timestamp_seconds", "When the state was last saved, or 0.",
        (uint64_t)(sb_time_convert(status->saved_time_ns, status->wall_offset_ns) / SB_SECOND));
    print_metric(bus, "save_failed", "1 if the last save failed.", status->save_error != 0);
}

static void print_as_text(const char *bus, const struct snapbus_status *status)
{
    printf("bus        %s (id %016" PRIx64 ")\nwriter     ", bus, status->bus_id);
    terminal_colour(status->flags & SNAPBUS_ALIVE ? GREEN : RED);
    fputs(bus_writer_text(status), stdout);
    terminal_colour(PLAIN);
    printf(", epoch %" PRIu64 "\ncommits    %" PRIu64 "\nkeys       %" PRIu64 " of %" PRIu64
           "\nspace      %s of %s\n",
           status->epoch, status->generation, status->slots, status->max_slots,
           sb_format_size((double)status->used).text, sb_format_size((double)status->size).text);
    printf("clients    %" PRIu64 " watching, %" PRIu64 " producing\nwakes      %" PRIu64
           "\nframes     %" PRIu64 " refused, %" PRIu64 " dropped, %" PRIu64 " lost\nlast save  ",
           status->watches, status->producers, status->wakes, status->refused_frames,
           status->dropped_frames, status->lost_frames);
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
    int r = snapbus_reader_open(bus, NULL, &reader);
    if (r == 0)
        r = snapbus_reader_status(reader, status);
    snapbus_reader_close(reader);
    return r;
}

static int await_writer(const char *bus, int64_t deadline_ns, struct snapbus_status *status)
{
    for (;;) {
        int r = look(bus, status);
        /* A new region is private for a moment, before it gets its mode. */
        bool may_change = r == 0 || r == -ENOENT || r == -ESTALE || r == -EACCES;
        if (!may_change || (status->flags & SNAPBUS_ALIVE) || sb_now_ns() >= deadline_ns)
            return r;
        nanosleep(&(struct timespec){.tv_nsec = 5 * SB_MILLISECOND}, NULL);
    }
}

static int run(const struct command *command)
{
    const char *bus = bus_name(command);
    struct snapbus_status status;
    int64_t deadline_ns = sb_deadline_ns(sb_now_ns(), flag_duration(command, "wait", 0));
    command_exclude(command, "json", "prometheus");
    int r = await_writer(bus, deadline_ns, &status);

    if (flag_text(command, "prometheus") && r < 0)
        print_metric(bus, "up", "1 while a writer is alive.", 0);
    else if (flag_text(command, "prometheus"))
        print_as_metrics(bus, &status);
    else if (r == 0 && flag_text(command, "json"))
        print_as_json(bus, &status);
    else if (r == 0)
        print_as_text(bus, &status);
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
