#include "values/status.h"

#include "base/clock.h"
#include "values/print.h"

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
    {COUNTER(log_size), "log_size_bytes", "The size of the log of commits."},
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

void print_status_json(FILE *out, const char *bus, const struct snapbus_status *status)
{
    fprintf(out,
            "{\"bus\":\"%s\",\"bus_id\":\"%016" PRIx64
            "\",\"alive\":%s,\"crashed\":%s,\"daemon\":%s"
            ",\"writer_pid\":%" PRIu64 ",\"generation\":%" PRIu64 ",\"clients\":%" PRIu64,
            bus, status->bus_id, truth(status->flags & SNAPBUS_ALIVE),
            truth(status->flags & SNAPBUS_CRASHED), truth(status->flags & SNAPBUS_DAEMON),
            status->writer_pid, status->generation, status->watches + status->producers);
    for (size_t i = 0; i < SB_COUNT(figures); i++)
        fprintf(out, ",\"%s\":%" PRIu64, figures[i].name, value_of(status, &figures[i]));
    fprintf(out, ",\"saved_time_ns\":%" PRId64 ",\"save_error\":",
            sb_time_convert(status->saved_time_ns, status->wall_offset_ns));
    const char *error = strerror((int)status->save_error);
    if (status->save_error)
        print_string(out, error, strlen(error));
    fputs(status->save_error ? "}" : "null}", out);
}

static void print_metric(FILE *out, const char *bus, const char *name, const char *help,
                         uint64_t value)
{
    fprintf(out, "# HELP snapbus_%s %s\n# TYPE snapbus_%s %s\nsnapbus_%s{bus=\"%s\"} %" PRIu64 "\n",
            name, help, name, strstr(name, "_total") ? "counter" : "gauge", name, bus, value);
}

void print_status_metrics(FILE *out, const char *bus, const struct snapbus_status *status)
{
    print_metric(out, bus, "up", "1 while a writer is alive.",
                 status && (status->flags & SNAPBUS_ALIVE));
    if (!status)
        return;
    for (size_t i = 0; i < SB_COUNT(figures); i++)
        print_metric(out, bus, figures[i].metric, figures[i].help, value_of(status, &figures[i]));
    print_metric(
        out, bus, "saved_timestamp_seconds", "When the state was last saved, or 0.",
        (uint64_t)(sb_time_convert(status->saved_time_ns, status->wall_offset_ns) / SB_SECOND));
    print_metric(out, bus, "save_failed", "1 if the last save failed.", status->save_error != 0);
}
