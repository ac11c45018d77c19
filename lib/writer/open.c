/* Opening and closing a writer, as an owner or as a producer. */
#include <stdio.h>
#include <stdlib.h>

#include "base/fork.h"
#include "owner/marks.h"
#include "writer/writer.h"

static snapbus_writer *new_writer(void)
{
    snapbus_writer *writer = calloc(1, sizeof *writer);
    if (writer)
        writer->fork_mark = sb_fork_mark();
    return writer;
}

static int close_on_failure(int result, snapbus_writer **writer)
{
    if (result < 0) {
        snapbus_writer_close(*writer);
        *writer = NULL;
    }
    return result;
}

static int open_host(const char *bus, const struct snapbus_writer_options *options, bool is_daemon,
                     snapbus_writer **writer)
{
    snapbus_writer *made = new_writer();
    *writer = made;
    if (made)
        made->host = malloc(sizeof *made->host);
    if (!made || !made->host)
        return close_on_failure(sb_fail_memory(), writer);
    return close_on_failure(sb_host_open(made->host, &made->store, bus, options, is_daemon),
                            writer);
}

int sb_writer_open_unserved(const char *bus, const struct snapbus_writer_options *options,
                            snapbus_writer **writer)
{
    return open_host(bus, options, true, writer);
}

int snapbus_writer_open(const char *bus, const struct snapbus_writer_options *options,
                        snapbus_writer **writer)
{
    int r = open_host(bus, options, false, writer);
    if (r == -EBUSY)
        return sb_fail(EBUSY, "%s; if that is snapbusd, connect to it instead", snapbus_error());
    if (r < 0)
        return r;
    snapbus_writer *made = *writer;
    /* An owner has no claims, and so keeps any keys that a daemon has left. */
    if (sb_atomic_load(&made->store.region.header->is_daemon, relaxed))
        sb_store_mark_covered(&made->store, (struct sb_pattern){"", 0, true},
                              (struct sb_marker){0});
    r = sb_host_listen(made->host);
    if (r == 0)
        r = sb_service_start(made->host, &made->service);
    return close_on_failure(r, writer);
}

int snapbus_writer_connect(const char *bus, const struct snapbus_connect_options *options,
                           snapbus_writer **writer)
{
    snapbus_writer *made = new_writer();
    *writer = made;
    if (made)
        made->producer = calloc(1, sizeof *made->producer);
    if (!made || !made->producer)
        return close_on_failure(sb_fail_memory(), writer);
    return close_on_failure(sb_producer_init(made->producer, bus, options), writer);
}

void snapbus_writer_close(snapbus_writer *writer)
{
    if (!writer)
        return;
    bool owned = !sb_forked(writer->fork_mark);
    if (writer->producer)
        sb_producer_deinit(writer->producer, owned);
    if (writer->service)
        sb_service_stop(writer->service, owned);
    if (writer->host)
        sb_host_close(writer->host, owned);
    sb_store_deinit(&writer->store);
    free(writer->producer);
    free(writer->host);
    free(writer);
}

int snapbus_writer_finish(snapbus_writer *writer, uint32_t flags, uint64_t *lost)
{
    if (lost)
        *lost = 0;
    if (!writer)
        return 0;
    int r = snapbus_flush(writer, flags, lost);
    /* The flush has waited for the daemon already. */
    if (writer->producer)
        writer->producer->session.options.timeout_ns = 1;
    char cause[SB_MESSAGE_MAX];
    snprintf(cause, sizeof cause, "%s", snapbus_error());
    snapbus_writer_close(writer);
    if (r < 0)
        return sb_fail(-r, "%s", cause);
    return 0;
}
