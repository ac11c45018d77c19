#include "support/feeds.h"

#include "support/stop.h"

int feeds_open(struct feeds *feeds, struct buses *buses, struct snapbus_feed_options options)
{
    *feeds = (struct feeds){buses};
    for (size_t i = 0; i < buses->count; i++) {
        const struct command *command = &buses->all[i].command;
        struct bus_feed *each = &feeds->all[i];
        int r = bus_open(command, SNAPBUS_LAZY, &each->reader);
        if (r < 0)
            return r;
        r = snapbus_feed_open(each->reader, command->operands, command->count, &options,
                              &each->feed);
        if (r < 0)
            return r;
    }
    return 0;
}

void feeds_close(struct feeds *feeds)
{
    for (size_t i = 0; i < BUSES_MAX; i++) {
        snapbus_feed_close(feeds->all[i].feed);
        snapbus_reader_close(feeds->all[i].reader);
    }
}

int feeds_begin_pass(struct feeds *feeds)
{
    int r = buses_look(feeds->buses);
    feeds->has_more = false;
    for (size_t i = 0; i < feeds->buses->count; i++)
        feeds->all[i].is_passed = false;
    return r == -ENOENT ? 0 : r;
}

/* The last commit of a writer that has crashed can be beyond the status. */
static bool is_later(const struct snapbus_status *status, const struct snapbus_event *event)
{
    return event->bus_id == status->bus_id && event->generation > status->generation &&
           (status->flags & SNAPBUS_ALIVE) && !(event->flags & SNAPBUS_OF_STATE);
}

/* By itself a feed looks for a new region only now and then. */
static bool is_left_behind(const struct bus_feed *each, const struct named_bus *bus)
{
    uint64_t bus_id = 0;
    uint64_t generation = 0;
    snapbus_feed_position(each->feed, &bus_id, &generation);
    return bus->is_there && (bus_id != bus->status.bus_id || generation < bus->status.generation);
}

static int take_event(struct bus_feed *each, const struct named_bus *bus)
{
    int r = snapbus_feed_next(each->feed, &each->waiting, 0);
    if (r != 0 || !is_left_behind(each, bus) || snapbus_reader_reopen(each->reader) < 0)
        return r;
    return snapbus_feed_next(each->feed, &each->waiting, 0);
}

static int look_ahead(struct feeds *feeds, size_t index)
{
    struct bus_feed *each = &feeds->all[index];
    const struct named_bus *bus = &feeds->buses->all[index];
    int r = each->waiting ? 1 : take_event(each, bus);
    if (r == -EAGAIN && !each->is_outrun)
        sb_log("falling behind, since %s", snapbus_error());
    each->is_outrun = r == -EAGAIN;
    if (r < 0 && !each->is_outrun)
        return r;
    each->is_passed = r <= 0 || is_later(&bus->status, each->waiting);
    feeds->has_more |= each->is_passed && r != 0;
    return 0;
}

/* Makes the bus with the earliest commit the current one. Returns 0 if no bus has one. */
static int choose_bus(struct feeds *feeds)
{
    const struct snapbus_event *earliest = NULL;
    for (size_t i = 0; i < feeds->buses->count; i++) {
        const struct bus_feed *each = &feeds->all[i];
        int r = each->is_passed ? 0 : look_ahead(feeds, i);
        if (r < 0)
            return r;
        if (each->is_passed || (earliest && earliest->time_ns <= each->waiting->time_ns))
            continue;
        earliest = each->waiting;
        feeds->current = i;
    }
    return earliest != NULL;
}

int feeds_next(struct feeds *feeds, const struct snapbus_event **event)
{
    struct bus_feed *current = &feeds->all[feeds->current];
    int r = feeds->is_within_commit ? snapbus_feed_next(current->feed, &current->waiting, 0)
                                    : choose_bus(feeds);
    if (r <= 0)
        return r;
    current = &feeds->all[feeds->current];
    const struct snapbus_event *taken = current->waiting;
    current->waiting = NULL;
    feeds->is_within_commit = !(taken->flags & SNAPBUS_ENDS_COMMIT);
    /* The state after a lap is later than the start of the pass. */
    if (taken->kind == SNAPBUS_EVENT_GAP && !taken->key && taken->gap_start) {
        current->is_passed = true;
        feeds->has_more = true;
    }
    *event = taken;
    if (!taken->key || !buses_have_prefixes(feeds->buses))
        return 1;
    feeds->renamed = *taken;
    feeds->renamed.key = bus_key(feeds_bus(feeds), taken->key);
    *event = &feeds->renamed;
    return 1;
}

void feeds_sleep(const struct feeds *feeds, int output, int64_t until_ns)
{
    struct pollfd fds[BUSES_MAX + 1];
    size_t count = feeds->buses->count;
    if (feeds->has_more || stop_requested())
        return;
    for (size_t i = 0; i < count; i++)
        fds[i] = (struct pollfd){snapbus_feed_fd(feeds->all[i].feed), POLLIN, 0};
    fds[count] = (struct pollfd){output, 0, 0};
    if (poll_until(fds, count + 1, until_ns) && fds[count].revents)
        stop_request();
}

int feeds_check_not_outrun(const struct feeds *feeds)
{
    for (size_t i = 0; i < feeds->buses->count; i++)
        if (feeds->all[i].is_outrun)
            return sb_fail(EAGAIN,
                           "the last commits were missed, because the writer of bus '%s' outran "
                           "every copy of the state: give the hottest keys a greater depth",
                           feeds->buses->all[i].name);
    return 0;
}
