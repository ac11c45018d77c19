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
    {COUNTER(failovers), "failovers_total", "Claims that passed to a standby or were taken over."},
    {COUNTER(fencings), "fencings_total", "Producers that were fenced."},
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

const char *release_text(uint64_t release)
{
    static char text[32];
    snprintf(text, sizeof text, "%" PRIu64 ".%" PRIu64 ".%" PRIu64, release / 1000000,
             release / 1000 % 1000, release % 1000);
    return text;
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
    fprintf(out, ",\"writer_release\":\"%s\"", release_text(status->writer_release));
    for (size_t i = 0; i < SB_COUNT(figures); i++)
        fprintf(out, ",\"%s\":%" PRIu64, figures[i].name, value_of(status, &figures[i]));
    fprintf(out, ",\"saved_time_ns\":%" PRId64 ",\"save_error\":",
            sb_time_convert(status->saved_time_ns, status->wall_offset_ns));
    const char *error = strerror((int)status->save_error);
    if (status->save_error)
        print_string(out, error, strlen(error));
    fputs(status->save_error ? "}" : "null}", out);
}

void print_metric_heading(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP snapbus_%s %s\n# TYPE snapbus_%s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

static void print_sample(FILE *out, const char *name, const struct named_bus *bus, uint64_t value)
{
    fprintf(out, "snapbus_%s{bus=\"%s\"} %" PRIu64 "\n", name, bus->name, value);
}

/* As it is given in metrics. */
static uint64_t metric_of(struct snapbus_status status, const struct figure *figure)
{
    status.saved_time_ns = sb_time_convert(status.saved_time_ns, status.wall_offset_ns) / SB_SECOND;
    status.save_error = status.save_error != 0;
    return value_of(&status, figure);
}

static void print_figure(FILE *out, const struct named_bus *buses, size_t count,
                         const struct figure *figure)
{
    bool has_heading = false;
    for (size_t i = 0; i < count; i++) {
        if (!buses[i].is_there)
            continue;
        if (!has_heading)
            print_metric_heading(out, figure->metric, figure->help);
        has_heading = true;
        print_sample(out, figure->metric, &buses[i], metric_of(buses[i].status, figure));
    }
}

void print_status_metrics(FILE *out, const struct named_bus *buses, size_t count)
{
    static const struct figure of_saves[] = {
        {COUNTER(saved_time_ns), "saved_timestamp_seconds", "When the state was last saved, or 0."},
        {COUNTER(save_error), "save_failed", "1 if the last save failed."},
    };
    print_metric_heading(out, "up", "1 while a writer is alive.");
    for (size_t i = 0; i < count; i++)
        print_sample(out, "up", &buses[i],
                     buses[i].is_there && (buses[i].status.flags & SNAPBUS_ALIVE));
    for (size_t i = 0; i < SB_COUNT(figures); i++)
        print_figure(out, buses, count, &figures[i]);
    for (size_t i = 0; i < SB_COUNT(of_saves); i++)
        print_figure(out, buses, count, &of_saves[i]);
}
