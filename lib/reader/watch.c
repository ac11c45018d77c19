/* Waiting for keys to change.
 *
 * A wake carries nothing: a watch always finds out for itself, by a snapshot without values. So a
 * wake that is lost, doubled or never sent only changes when it looks.
 */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/fork.h"
#include "control/message.h"
#include "reader/catch_up.h"
#include "reader/watch.h"

static uint64_t present_writer(const snapbus_watch *watch)
{
    const struct sb_region *region = &watch->reader->region;
    uint64_t epoch = region->header ? sb_region_writer(region) : 0;
    return epoch == watch->dead_writer ? 0 : epoch;
}

/* A resize changes the reader's mapping too, but not its bus. */
static bool has_changed_bus(const snapbus_watch *watch)
{
    return watch->bus_id != watch->reader->region.bus_id;
}

static void check_connection(snapbus_watch *watch, int64_t timeout_ns)
{
    const snapbus_reader *reader = watch->reader;
    if (reader->region.header)
        sb_reader_check_for_suspend(reader);
    watch->replaced = sb_region_replaced(&reader->region, &reader->paths);
    if (has_changed_bus(watch))
        sb_watch_connection_end(&watch->connection, "the bus has changed");
    watch->had_no_bell |= !watch->connection.connected;
    sb_watch_connection_check(&watch->connection, reader, &watch->snapshot->filter, timeout_ns);
    watch->had_no_bell |= !watch->connection.connected;
    if (!watch->connection.connected && watch->mapping == reader->mapping &&
        sb_reader_finds_unmarked_death(reader, watch->writer))
        watch->dead_writer = watch->writer;
    if (watch->had_no_bell)
        watch->armed_as = SB_BELL_IDLE;
    watch->check_delay_ns =
        watch->connection.connected ? SB_SECOND : SB_MIN(2 * watch->check_delay_ns, SB_TICK_NS);
    watch->check_at_ns = sb_now_ns() + watch->check_delay_ns;
}

static void follow_writer(snapbus_watch *watch, int64_t timeout_ns)
{
    const struct sb_region *region = &watch->reader->region;
    if (has_changed_bus(watch)) {
        watch->generation = 0;
        watch->dead_writer = 0;
        watch->reported = region->header ? sb_region_generation(region) : 0;
    }
    watch->mapping = watch->reader->mapping;
    watch->bus_id = region->bus_id;
    watch->writer = present_writer(watch);
    watch->check_delay_ns = watch->writer ? SB_MILLISECOND / 4 : SB_TICK_NS;
    sb_watch_connection_end(&watch->connection, "the writer has changed");
    check_connection(watch, timeout_ns);
}

/* The connection goes on. The bell's notes of places are for the old log. */
static void follow_resize(snapbus_watch *watch)
{
    watch->mapping = watch->reader->mapping;
    watch->armed_as = SB_BELL_IDLE;
    watch->replaced = false;
    watch->check_at_ns = 0;
}

/* For a region that no longer shows the watch's writer, which may only have gone to another. */
static bool finds_next_region(snapbus_watch *watch)
{
    const snapbus_reader *reader = watch->reader;
    if (!sb_region_is_removed(&reader->region))
        return false;
    watch->replaced = sb_region_replaced(&reader->region, &reader->paths);
    return watch->replaced;
}

static void notice_writer(snapbus_watch *watch)
{
    if (has_changed_bus(watch)) {
        watch->events |= SNAPBUS_KEYS_CHANGED | SNAPBUS_WRITER_CHANGED;
        follow_writer(watch, 0);
        return;
    }
    if (watch->mapping != watch->reader->mapping)
        follow_resize(watch);
    if (watch->writer == present_writer(watch) || finds_next_region(watch))
        return;
    watch->events |= SNAPBUS_WRITER_CHANGED;
    follow_writer(watch, 0);
}

/* Whether a writer that does not have the watch's bell can have committed in this region. */
static bool has_had_other_writer(const snapbus_watch *watch)
{
    const struct sb_region *region = &watch->reader->region;
    if (present_writer(watch) == watch->writer)
        return false;
    return !sb_region_is_removed(region) ||
           sb_atomic_load(&region->header->epoch, relaxed) != watch->writer;
}

/* The header's count of slots will not do: a writer can die while that is ahead of its commit. */
static bool has_keys(const struct sb_region *region)
{
    for (uint32_t entry = 0; entry < sb_region_entry_count(region); entry++) {
        struct sb_view view;
        if (sb_view_open(region, entry, SB_NEWEST, &view) < 0 || view.block)
            return true;
    }
    return false;
}

static void stop_before(struct sb_log_place *place, uint64_t generation, uint64_t position)
{
    place->generation = SB_MIN(place->generation, generation);
    place->position = SB_MIN(place->position, position & ~(uint64_t)(SB_LINE - 1));
}

/* See wake/bell.h. The newest commit may not have come to its wakes yet, and with a wake interval,
 * several may not. A position that is newer than its generation only makes the log seem lapped. */
bool sb_watch_quiet_place(snapbus_watch *watch, struct sb_log_place *place)
{
    enum sb_bell_state armed_as = watch->armed_as;
    watch->armed_as = SB_BELL_IDLE;
    if (!armed_as || watch->mapping != watch->reader->mapping)
        return false;
    const struct sb_header *header = watch->reader->region.header;
    sb_atomic32 *bell = watch->connection.bell;
    *place = sb_log_present(&watch->reader->region);
    if (has_had_other_writer(watch))
        return false;
    uint64_t position = sb_atomic_load(&header->unwoken_position, relaxed);
    /* Acquire: pairs with the release store in sb_wake_timer_run(). Not in the weak-memory check:
     * no scenario has a wake interval, whose timer would be a third thread. */
    uint64_t unwoken = sb_atomic_load(&header->unwoken_generation, acquire);
    if (unwoken)
        stop_before(place, unwoken, position);
    /* The generation was acquired, and the wakes of earlier commits come before it.
     * Acquire: pairs with the exchange in sb_bell_wake(). An earlier note's position may have been
     * lapped, which would give a feed a gap. */
    if (sb_atomic_load(bell, acquire) != armed_as)
        stop_before(place, sb_atomic_load(sb_bell_note(bell, SB_BELL_GENERATION), relaxed),
                    sb_atomic_load(sb_bell_note(bell, SB_BELL_POSITION), relaxed));
    return place->generation-- > 0;
}

/* Where many keys turn stale one after another, a look at all of them comes at most this often. */
static int64_t stale_due_ns(const snapbus_watch *watch)
{
    const snapbus_snapshot *snapshot = watch->snapshot;
    if (SB_LIKELY(!snapshot->notices_stale) || !snapshot->valid)
        return INT64_MAX;
    if (snapshot->time_offset_ns != sb_reader_time_offset_ns(watch->reader))
        return 0;
    int64_t rest_ns = (int64_t)sb_member_count(&snapshot->members.present) * 200;
    return SB_MAX(snapshot->stale_at_ns, snapshot->now_ns + rest_ns);
}

static int refresh(snapbus_watch *watch)
{
    const snapbus_snapshot *snapshot = watch->snapshot;
    int r = sb_snapshot_refresh(watch->snapshot, NULL);
    if (r < 0 || !snapshot->notices_stale)
        return r;
    if (snapshot->stale_count)
        watch->events |= SNAPBUS_KEYS_STALE;
    return snapshot->change_count != 0;
}

/* Returns whether a watched key has changed since the last look, or exists at the first. */
static int keys_changed(snapbus_watch *watch)
{
    const struct sb_region *region = &watch->reader->region;
    if (!region->header)
        return 0;
    uint64_t generation = sb_region_generation(region);
    int64_t due_ns = stale_due_ns(watch);
    if (generation == watch->generation && (SB_LIKELY(due_ns == INT64_MAX) || sb_now_ns() < due_ns))
        return 0;
    struct sb_log_place quiet;
    if (sb_watch_quiet_place(watch, &quiet))
        sb_snapshot_skip_to(watch->snapshot, quiet);
    int r = 1;
    if (!sb_filter_is_everything(&watch->snapshot->filter) || watch->snapshot->notices_stale)
        r = refresh(watch);
    else if (!watch->has_looked)
        r = has_keys(region);
    if (r >= 0)
        watch->generation = generation;
    if (r == -ESTALE)
        return 0;
    return r == -EAGAIN ? 1 : r;
}

static bool take_notice(const snapbus_watch *watch)
{
    sb_atomic32 *notice = &watch->connection.bell[SB_BELL_NOTICE];
    /* Acquire: pairs with the release store in sb_bell_give_notice().
     * Not in the weak-memory check: the fence in arm() comes before the watch sleeps again. */
    return sb_atomic_load(notice, relaxed) && sb_atomic_exchange(notice, 0, acquire);
}

/* For a watch of viewers. Without a bell, any watch counts. */
static int look_at_viewers(snapbus_watch *watch)
{
    const struct sb_header *header = watch->reader->region.header;
    int events = watch->events & SNAPBUS_WRITER_CHANGED;
    uint64_t serial = header ? sb_atomic_load(&header->watch_serial, relaxed) : 0;
    bool is_unknown = !watch->connection.connected && serial != watch->viewers_serial;
    if (take_notice(watch) || events || is_unknown)
        events |= SNAPBUS_VIEWERS_CHANGED;
    watch->viewers_serial = serial;
    watch->events = 0;
    return events;
}

/* Whether a watched key may have come and gone unseen. Without a bell, any key counts. */
static bool may_have_missed_a_key(snapbus_watch *watch)
{
    const struct sb_region *region = &watch->reader->region;
    bool missed = take_notice(watch);
    if (SB_LIKELY(!watch->had_no_bell) || !region->header)
        return missed;
    watch->had_no_bell = !watch->connection.connected;
    return missed ||
           (sb_region_generation(region) > watch->reported &&
            sb_atomic_load(&region->header->created_generation, relaxed) > watch->reported &&
            sb_atomic_load(&region->header->deleted_generation, relaxed) > watch->reported);
}

int sb_watch_move_to_new_bus(snapbus_watch *watch)
{
    int r = sb_reader_fail_replaced(watch->reader);
    sb_reader_moves_on(watch->reader, &r);
    if (r < 0 && r != -ENOENT)
        return r;
    watch->replaced = false;
    return 0;
}

static int ask_source(snapbus_watch *watch)
{
    int r = watch->source(watch->context);
    watch->had_no_bell = !watch->connection.connected;
    watch->armed_as = SB_BELL_IDLE;
    return r;
}

/* Returns what wait() should, or 0 to go on. */
static int look(snapbus_watch *watch)
{
    /* Acquire: pairs with the store in snapbus_watch_interrupt(). */
    if (SB_UNLIKELY(sb_atomic_load(&watch->interrupted, relaxed)) &&
        sb_atomic_exchange(&watch->interrupted, false, acquire))
        return sb_fail_constant(EINTR, "the wait was interrupted");
    if (SB_UNLIKELY(watch->mapping != watch->reader->mapping ||
                    watch->writer != present_writer(watch)))
        notice_writer(watch);
    /* A feed gives all of the old bus first. */
    int found = watch->source ? ask_source(watch) : 0;
    if (found)
        return found;
    if (SB_UNLIKELY(watch->replaced)) {
        int r = sb_watch_move_to_new_bus(watch);
        return r < 0 ? r : look(watch);
    }
    if (watch->source)
        return 0;
    if (SB_UNLIKELY(watch->options.flags & SNAPBUS_VIEWERS))
        return look_at_viewers(watch);
    if (may_have_missed_a_key(watch))
        watch->events |= SNAPBUS_KEYS_CHANGED;
    int r = keys_changed(watch);
    watch->armed_as = SB_BELL_IDLE;
    if (r < 0)
        return r;
    int events = watch->events | (r ? SNAPBUS_KEYS_CHANGED : 0);
    watch->events = 0;
    if (events & SNAPBUS_KEYS_CHANGED)
        watch->reported = watch->generation;
    return events;
}

/* When a watch that nobody wakes must look again. */
static int64_t next_look_ns(const snapbus_watch *watch)
{
    int64_t due_ns = stale_due_ns(watch);
    return SB_MIN(watch->check_at_ns, due_ns);
}

static void arm(snapbus_watch *watch, enum sb_bell_state state)
{
    watch->armed_as = SB_BELL_IDLE;
    sb_atomic_store(watch->connection.bell, state, relaxed);
    /* Pairs with sb_commit_fence(), and with snapbus_watch_interrupt(). */
    sb_fence(seq_cst);
}

/* If this returns 0, the watch can sleep. */
static int arm_and_look(snapbus_watch *watch, enum sb_bell_state state)
{
    arm(watch, state);
    bool had_bell = watch->connection.connected;
    int r = look(watch);
    /* The look may have found another writer, which never saw this bell. */
    if (r == 0 && had_bell && watch->connection.connected)
        watch->armed_as = state;
    return r;
}

static void start_timer(const snapbus_watch *watch, int64_t at_ns)
{
    struct itimerspec setting = {.it_value = sb_timespec(at_ns)};
    timerfd_settime(watch->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void set_timer(snapbus_watch *watch, int64_t at_ns)
{
    if (at_ns == watch->timer_at_ns)
        return;
    start_timer(watch, at_ns);
    watch->timer_at_ns = at_ns;
    /* That may have undone an interrupt's setting. If so, the timer's lock has ordered its flag. */
    if (sb_atomic_load(&watch->interrupted, relaxed))
        start_timer(watch, 1);
}

/* Takes the events that make the descriptor readable. The timer's is cleared by set_timer(). */
static void drain(snapbus_watch *watch)
{
    struct epoll_event ready[4];
    bool must_check = false;
    for (int i = epoll_wait(watch->poller, ready, SB_COUNT(ready), 0); i-- > 0;) {
        int fd = ready[i].data.fd;
        if (fd == watch->connection.wakes)
            epoll_wait(fd, &(struct epoll_event){0}, 1, 0);
        else if (fd == watch->timer)
            watch->timer_at_ns = 0;
        else if (fd == watch->connection.socket)
            must_check = true;
    }
    if (must_check)
        check_connection(watch, 0);
}

static int arm_descriptor(snapbus_watch *watch)
{
    drain(watch);
    int r = arm_and_look(watch, SB_BELL_EVENTFD);
    set_timer(watch, r < 0 ? 1 : next_look_ns(watch));
    return r;
}

/* Sleeps for the rest of the interval. Returns 1 if the deadline comes first. */
static int rest(snapbus_watch *watch, int64_t *now_ns, int64_t deadline_ns)
{
    int64_t until_ns = SB_MIN(watch->rest_until_ns, deadline_ns);
    bool cut_short = until_ns < watch->rest_until_ns;
    for (;; *now_ns = sb_now_ns()) {
        if (cut_short && *now_ns >= until_ns && watch->poller >= 0) {
            drain(watch);
            set_timer(watch, watch->rest_until_ns);
        }
        arm(watch, SB_BELL_RESTING);
        if (sb_atomic_load(&watch->interrupted, relaxed))
            return 0;
        if (*now_ns >= until_ns)
            return cut_short;
        sb_futex_wait(watch->connection.bell, SB_BELL_RESTING,
                      SB_MIN(until_ns - *now_ns, SB_SECOND));
    }
}

static int spin(snapbus_watch *watch, int64_t until_ns)
{
    int r = 0;
    for (unsigned turns = 1; !r && (turns % 32 || sb_now_ns() < until_ns); turns++) {
        sb_pause();
        r = look(watch);
    }
    return r;
}

/* Tells the writer that it must look at the bell from now on. The old connection ends after the new
 * one is made, so that the keys never lack their viewer. */
static void allow_sleep(snapbus_watch *watch, int64_t deadline_ns)
{
    struct sb_watch_connection *connection = &watch->connection;
    int old_socket = connection->socket;
    connection->socket = -1;
    connection->connected = false;
    connection->flags &= ~SB_WATCH_AWAKE;
    watch->check_delay_ns = SB_MILLISECOND / 4;
    int64_t left_ns = SB_MAX(deadline_ns - sb_now_ns(), 0);
    check_connection(watch, SB_MIN(left_ns, SB_TICK_NS));
    sb_hang_up(&old_socket);
}

static int sleep_for_events(snapbus_watch *watch, int64_t deadline_ns)
{
    int r = 0;
    while (!r) {
        int64_t now_ns = sb_now_ns();
        if (now_ns >= deadline_ns)
            break;
        if (now_ns >= watch->check_at_ns)
            check_connection(watch, 0);
        r = arm_and_look(watch, SB_BELL_FUTEX);
        if (r)
            break;
        int64_t until_ns = next_look_ns(watch);
        int64_t span_ns = SB_MAX(SB_MIN(deadline_ns, until_ns) - now_ns, 0);
        sb_futex_wait(watch->connection.bell, SB_BELL_FUTEX, SB_MIN(span_ns, SB_TICK_NS));
        r = look(watch);
    }
    if (sb_atomic_load(watch->connection.bell, relaxed) == SB_BELL_FUTEX)
        sb_atomic_store(watch->connection.bell, SB_BELL_IDLE, relaxed);
    return r;
}

int snapbus_watch_wait(snapbus_watch *watch, int64_t timeout_ns)
{
    int r = sb_fork_check(watch->fork_mark);
    if (r < 0)
        return r;
    int64_t now_ns = sb_now_ns();
    int64_t deadline_ns = sb_deadline_ns(now_ns, timeout_ns);
    if (now_ns < watch->rest_until_ns && rest(watch, &now_ns, deadline_ns))
        return 0;
    if (SB_UNLIKELY(now_ns >= watch->check_at_ns || watch->replaced))
        check_connection(watch, 0);

    r = look(watch);
    if (!r && timeout_ns && watch->options.spin_ns)
        r = spin(watch, SB_MIN(deadline_ns, sb_deadline_ns(now_ns, watch->options.spin_ns)));
    if (!r && timeout_ns && SB_UNLIKELY(watch->connection.flags & SB_WATCH_AWAKE))
        allow_sleep(watch, deadline_ns);
    if (!r && timeout_ns)
        r = sleep_for_events(watch, deadline_ns);
    if (!r && watch->poller >= 0)
        r = arm_descriptor(watch);
    if (r > 0 && watch->options.interval_ns)
        watch->rest_until_ns = sb_deadline_ns(sb_now_ns(), watch->options.interval_ns);
    return r;
}

void snapbus_watch_interrupt(snapbus_watch *watch)
{
    if (sb_forked(watch->fork_mark))
        return;
    int saved = errno;
    atomic_fetch_add(&watch->interrupters, 1);
    /* Sequentially consistent: pairs with the fence in arm(). */
    sb_atomic_store(&watch->interrupted, true, seq_cst);
    /* So does this. Not in the weak-memory check: its futex keeps a wake that comes early. */
    sb_atomic_store(watch->connection.bell, SB_BELL_IDLE, seq_cst);
    sb_futex_wake(watch->connection.bell);
    if (watch->timer >= 0)
        start_timer(watch, 1);
    atomic_fetch_sub(&watch->interrupters, 1);
    errno = saved;
}

int snapbus_watch_fd(const snapbus_watch *watch)
{
    int r = sb_fork_check(watch->fork_mark);
    if (r < 0)
        return r;
    if (watch->poller < 0)
        return sb_fail_constant(EINVAL, "it was opened without SNAPBUS_POLLABLE");
    return watch->poller;
}

int snapbus_watch_connected(const snapbus_watch *watch)
{
    int r = sb_fork_check(watch->fork_mark);
    if (r == 0 && !watch->connection.connected)
        sb_error_format(0, "%s", watch->connection.trouble);
    if (r < 0)
        return r;
    return watch->connection.connected;
}

static int make_pollable(snapbus_watch *watch)
{
    watch->poller = sb_fd_raise(epoll_create1(EPOLL_CLOEXEC));
    watch->timer = sb_fd_raise(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    struct epoll_event event = {.events = EPOLLIN, .data.fd = watch->timer};
    if (watch->poller < 0 || watch->timer < 0 ||
        epoll_ctl(watch->poller, EPOLL_CTL_ADD, watch->timer, &event) < 0)
        return sb_fail_errno("cannot make a descriptor for the watch");
    /* So the descriptor is readable until a wait has found nothing. */
    set_timer(watch, 1);
    return 0;
}

static int init(snapbus_watch *watch, snapbus_reader *reader, const char *const *patterns,
                size_t count, const struct snapbus_watch_options *options)
{
    int r = sb_options_copy(&watch->options, sizeof watch->options, options);
    if (r < 0)
        return r;
    uint32_t flags = watch->options.flags;
    r = sb_flags_check(flags,
                       SNAPBUS_POLLABLE | SNAPBUS_PASSIVE | SNAPBUS_NOTICE_STALE | SNAPBUS_VIEWERS);
    if (r < 0)
        return r;
    if ((flags & SNAPBUS_VIEWERS) && (flags & SNAPBUS_NOTICE_STALE))
        return sb_fail(EINVAL, "a watch of viewers does not look at the keys' ages");
    if (watch->options.interval_ns < 0)
        return sb_fail(EINVAL, "a watch's interval cannot be negative");
    struct snapbus_snapshot_options bare = {sizeof bare,
                                            SNAPBUS_NO_VALUES | (flags & SNAPBUS_NOTICE_STALE)};
    r = snapbus_snapshot_open(reader, patterns, count, &bare, &watch->snapshot);
    if (r < 0)
        return r;
    watch->snapshot->takes_newest = true;
    if (watch->snapshot->filter.text_size > SB_TEXT_MAX)
        return sb_fail(E2BIG, "a watch's patterns are over the limit of 128 KiB: use a prefix");
    if (flags & SNAPBUS_POLLABLE) {
        r = make_pollable(watch);
        if (r < 0)
            return r;
    }
    flags &= ~(uint32_t)SNAPBUS_NOTICE_STALE;
    if (watch->source)
        flags |= flags & SNAPBUS_POLLABLE ? SB_WATCH_FEED : SB_WATCH_FEED | SB_WATCH_AWAKE;
    r = sb_watch_connection_init(&watch->connection, watch->poller, flags);
    if (r < 0)
        return r;
    follow_writer(watch, SB_TICK_NS);
    /* The first look is now. A key that the caller reads next may be gone by the first wait. */
    if (!(flags & (SNAPBUS_VIEWERS | SB_WATCH_FEED)) && keys_changed(watch))
        watch->events |= SNAPBUS_KEYS_CHANGED;
    watch->has_looked = true;
    return 0;
}

int sb_watch_open_for(sb_watch_source *source, void *context, snapbus_reader *reader,
                      const char *const *patterns, size_t count,
                      const struct snapbus_watch_options *options, snapbus_watch **watch)
{
    *watch = NULL;
    snapbus_watch *made = calloc(1, sizeof *made);
    if (!made)
        return sb_fail_memory();
    made->reader = reader;
    made->source = source;
    made->context = context;
    made->fork_mark = sb_fork_mark();
    made->poller = -1;
    made->timer = -1;
    int r = init(made, reader, patterns, count, options);
    if (r < 0)
        snapbus_watch_close(made);
    else
        *watch = made;
    return r;
}

int snapbus_watch_open(snapbus_reader *reader, const char *const *patterns, size_t count,
                       const struct snapbus_watch_options *options, snapbus_watch **watch)
{
    return sb_watch_open_for(NULL, NULL, reader, patterns, count, options, watch);
}

void snapbus_watch_close(snapbus_watch *watch)
{
    if (!watch)
        return;
    /* The thread that an interrupt has woken can get here before that call has ended.
     * Not in the weak-memory check: no scenario frees a watch, and TSan covers that. */
    while (atomic_load(&watch->interrupters) && !sb_forked(watch->fork_mark))
        nanosleep(&(struct timespec){.tv_nsec = 20 * SB_MICROSECOND}, NULL);
    sb_watch_connection_deinit(&watch->connection, !sb_forked(watch->fork_mark));
    sb_close(&watch->poller);
    sb_close(&watch->timer);
    snapbus_snapshot_close(watch->snapshot);
    free(watch);
}
