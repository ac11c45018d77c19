#include "verbs/serve/viewer.h"

#include <stdlib.h>

#include "support/command.h"
#include "values/print.h"
#include "values/status.h"
#include "verbs/serve/budget.h"
#include "verbs/serve/slot_cache.h"

#define INTERVAL_LEAST_NS (10 * SB_MILLISECOND)

enum { BLOCK_BYTES = 64 << 10, KEPT_BYTES = 256 << 10 };

struct viewer {
    struct viewers *viewers;
    struct MHD_Connection *connection;
    int fd;
    struct overview watched;
    snapbus_watch *watches[BUSES_MAX];
    bool has_frames; /* it watches keys that are shown */
    int64_t interval_ns;

    int64_t due_ns;
    int64_t status_due_ns;
    int changes;     /* in the last refresh, or its failure */
    uint64_t bytes;  /* of its values */
    uint64_t held;   /* of the budget: those, and its events */
    bool has_pulled; /* in this tick */
    bool has_begun;
    bool is_due;

    struct text events;
    size_t sent;
    bool is_suspended; /* it has taken all events, and libmicrohttpd leaves it alone */
    bool is_ending;
};

static void free_events(struct viewer *viewer)
{
    if (viewer->events.out)
        text_end(&viewer->events);
    free(viewer->events.data);
    viewer->events = (struct text){0};
}

static ssize_t read_events(void *context, uint64_t position, char *buffer, size_t room)
{
    struct viewer *viewer = context;
    (void)position;
    size_t size = SB_MIN(viewer->events.size - viewer->sent, room);
    if (size) {
        memcpy(buffer, viewer->events.data + viewer->sent, size);
        viewer->sent += size;
        return (ssize_t)size;
    }
    if (viewer->is_ending)
        return MHD_CONTENT_READER_END_OF_STREAM;
    /* Fresh memory for each frame would cost page faults, but a large frame's is given back. */
    if (viewer->events.size > KEPT_BYTES)
        free_events(viewer);
    budget_claim(&viewer->held, viewer->bytes);
    viewer->events.size = 0;
    viewer->sent = 0;
    viewer->is_suspended = true;
    MHD_suspend_connection(viewer->connection);
    return 0;
}

static void resume(struct viewer *viewer)
{
    if (viewer->is_suspended)
        MHD_resume_connection(viewer->connection);
    viewer->is_suspended = false;
}

static void free_viewer(void *context)
{
    struct viewer *viewer = context;
    struct viewers *viewers = viewer->viewers;
    for (size_t i = 0; i < viewers->count; i++)
        if (viewers->all[i] == viewer)
            viewers->all[i] = viewers->all[--viewers->count];
    for (size_t i = 0; i < BUSES_MAX; i++)
        snapbus_watch_close(viewer->watches[i]);
    overview_close(&viewer->watched);
    budget_claim(&viewer->held, 0);
    free_events(viewer);
    free(viewer);
}

static int read_interval(struct viewer *viewer)
{
    const char *text = http_parameter(viewer->connection, "interval");
    viewer->interval_ns = SB_TICK_NS;
    int r = text ? sb_parse_duration(text, &viewer->interval_ns) : 0;
    if (r < 0 || viewer->interval_ns < INTERVAL_LEAST_NS || viewer->interval_ns > 3600 * SB_SECOND)
        return sb_fail(EINVAL, "an interval is from 10ms to 1h");
    return 0;
}

static int open_choice(struct viewer *viewer, const struct site *site, struct choice *choice)
{
    int r = choice_read_patterns(choice, site, viewer->connection);
    if (r < 0)
        return r;
    r = choice_check_size(choice, site);
    if (r < 0)
        return r;
    r = choice_open_overview(choice, site, 0, &viewer->watched);
    if (r < 0)
        return r;
    return choice_open_watches(choice, site, viewer->watches);
}

static int open_viewer(struct viewer *viewer, struct site *site)
{
    if (viewer->viewers->count == VIEWERS_MAX)
        return sb_fail(EUSERS, "the server is at its limit of %d viewers", VIEWERS_MAX);
    int r = read_interval(viewer);
    if (r < 0)
        return r;
    struct choice choice = {0};
    site_look(site);
    r = open_choice(viewer, site, &choice);
    choice_deinit(&choice);
    for (size_t i = 0; i < BUSES_MAX; i++)
        viewer->has_frames |= viewer->watches[i] != NULL;
    return r;
}

enum MHD_Result viewers_add(struct viewers *viewers, struct site *site,
                            struct MHD_Connection *connection)
{
    struct viewer *viewer = must(calloc(1, sizeof *viewer));
    viewer->viewers = viewers;
    viewer->connection = connection;
    viewer->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    int r = open_viewer(viewer, site);
    if (r < 0) {
        free_viewer(viewer);
        return http_fail(connection, r);
    }
    viewers->all[viewers->count++] = viewer;
    return http_send(connection, MHD_HTTP_OK, "text/event-stream",
                     MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_events,
                                                       viewer, free_viewer));
}

int64_t viewers_prepare(const struct viewers *viewers, struct pollfd *fds)
{
    int64_t due_ns = INT64_MAX;
    for (size_t i = 0; i < viewers->count; i++) {
        const struct viewer *viewer = viewers->all[i];
        fds[i] = (struct pollfd){viewer->is_suspended ? viewer->fd : -1, POLLRDHUP, 0};
        if (viewer->is_suspended)
            due_ns = SB_MIN(due_ns, SB_MIN(viewer->due_ns, viewer->status_due_ns));
    }
    return due_ns;
}

/* The ticks of all viewers with one interval fall together, so they see the same versions. */
static int64_t next_tick_ns(int64_t now_ns, int64_t interval_ns)
{
    return now_ns - now_ns % interval_ns + interval_ns;
}

static void print_changes(struct viewer *viewer, const struct site *site, struct sb_table *cache)
{
    FILE *out = viewer->events.out;
    fprintf(out, "data: {\"generation\":%" PRIu64 ",\"slots\":[",
            overview_generation(&viewer->watched));
    for (size_t i = 0; i < overview_change_count(&viewer->watched); i++) {
        const struct snapbus_item *item = overview_change(&viewer->watched, i);
        if (i)
            fputc_unlocked(',', out);
        slot_cache_print(cache, out, item, site->status.wall_offset_ns);
    }
    fputs("]}\n\n", out);
    viewer->has_begun = true;
}

static void print_status(struct viewer *viewer, const struct site *site, bool has_bus)
{
    FILE *out = viewer->events.out;
    fprintf(out, "event: status\ndata: {\"bus\":\"%s\",\"now_ns\":%" PRId64 ",\"status\":",
            site->buses.names, sb_clock_ns(CLOCK_REALTIME));
    if (has_bus)
        print_status_json(out, site->buses.names, &site->status);
    fputs(has_bus ? "}\n\n" : "null}\n\n", out);
}

/* Ends the stream with snapbus_error(), in place of the events that are not sent yet. */
static void fail(struct viewer *viewer)
{
    free_events(viewer);
    overview_close(&viewer->watched);
    budget_claim(&viewer->held, 0);
    text_begin(&viewer->events);
    fputs("event: failure\ndata: ", viewer->events.out);
    print_string(viewer->events.out, snapbus_error(), strlen(snapbus_error()));
    fputs("\n\n", viewer->events.out);
    text_flush(&viewer->events);
    viewer->is_ending = true;
}

struct tick {
    int64_t now_ns;
    bool has_bus;
    struct sb_table cache;
};

static int print_events(struct viewer *viewer, const struct site *site, struct tick *tick)
{
    /* A bus that is gone or too fast may come right again. */
    if (viewer->changes < 0 && viewer->changes != -ENOENT && viewer->changes != -EAGAIN)
        return viewer->changes;
    if (tick->now_ns >= viewer->status_due_ns) {
        int r = site_check_size(&viewer->watched, &viewer->bytes);
        if (r < 0)
            return r;
        viewer->status_due_ns = next_tick_ns(tick->now_ns, SB_SECOND);
        print_status(viewer, site, tick->has_bus);
        /* Only a wait brings a watch to a new writer. */
        for (size_t i = 0; i < BUSES_MAX; i++)
            if (viewer->watches[i])
                snapbus_watch_wait(viewer->watches[i], 0);
    }
    bool is_first = !viewer->changes && !viewer->has_begun;
    bool has_frame = viewer->has_pulled && (is_first || overview_change_count(&viewer->watched));
    if (viewer->has_frames && has_frame)
        print_changes(viewer, site, &tick->cache);
    text_flush(&viewer->events);
    return budget_claim(&viewer->held, viewer->bytes + viewer->events.size);
}

static void send_events(struct viewer *viewer, const struct site *site, struct tick *tick)
{
    if (!viewer->events.out)
        text_begin(&viewer->events);
    text_clear(&viewer->events);
    if (print_events(viewer, site, tick) < 0)
        fail(viewer);
    if (viewer->events.size)
        resume(viewer);
}

void viewers_serve(struct viewers *viewers, struct site *site, const struct pollfd *fds)
{
    struct tick tick = {sb_now_ns()};
    bool has_looked = false;
    for (size_t i = 0; i < viewers->count; i++) {
        struct viewer *viewer = viewers->all[i];
        if (fds[i].revents) {
            viewer->is_ending = true;
            resume(viewer);
        }
        viewer->is_due =
            viewer->is_suspended && tick.now_ns >= SB_MIN(viewer->due_ns, viewer->status_due_ns);
        if (viewer->is_due && !has_looked)
            tick.has_bus = site_look(site) == 0;
        has_looked |= viewer->is_due;
        viewer->changes = 0;
        viewer->has_pulled = viewer->is_due && tick.now_ns >= viewer->due_ns;
        if (!viewer->has_pulled)
            continue;
        viewer->due_ns = next_tick_ns(tick.now_ns, viewer->interval_ns);
        viewer->changes = overview_refresh(&viewer->watched);
    }
    for (size_t i = 0; i < viewers->count; i++)
        if (viewers->all[i]->is_due)
            send_events(viewers->all[i], site, &tick);
    slot_cache_clear(&tick.cache);
}

void viewers_end(struct viewers *viewers)
{
    for (size_t i = 0; i < viewers->count; i++) {
        viewers->all[i]->is_ending = true;
        resume(viewers->all[i]);
    }
}
