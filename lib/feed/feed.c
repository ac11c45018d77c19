/* A feed's public calls, and its way along the log. */
#include <stdlib.h>

#include "base/fork.h"
#include "feed/commit.h"
#include "feed/events.h"
#include "feed/past.h"
#include "feed/state.h"

SB_INLINE void pass_commit(snapbus_feed *feed, uint32_t size)
{
    feed->place.position += sb_log_span(size);
    feed->place.generation++;
}

/* The usual commit: one small put, whose words the event takes straight from the log. */
SB_INLINE int take_only_put(snapbus_feed *feed, const sb_atomic64 *words, uint32_t value_size,
                            const struct sb_feed_key *key)
{
    const snapbus_reader *reader = feed->reader;
    struct snapbus_event *event = &feed->only_event;
    int64_t commit_ns = (int64_t)sb_atomic_load(&words[2], relaxed);
    int64_t time_ns = (int64_t)sb_atomic_load(&words[5], relaxed);
    event->info.version = sb_atomic_load(&words[4], relaxed);
    uint64_t writer = sb_atomic_load(&words[1], relaxed) >> 32;
    sb_payload_copy(feed->only_value, (const char *)words + SB_ONE_PUT_HEADS, value_size);
    if (SB_UNLIKELY(!sb_log_holds(&reader->region, feed->place.position)))
        return SB_FEED_LAPPED;
    pass_commit(feed, SB_ONE_PUT_HEADS + value_size);
    int64_t offset_ns = sb_reader_time_offset_ns(reader);
    feed->only_value[value_size] = '\0';
    event->key = key->name;
    event->type = key->type;
    event->info.generation = feed->place.generation;
    event->info.time_ns = sb_time_convert(time_ns, offset_ns);
    event->info.size = value_size;
    event->info.flags = 0;
    event->info.first_version = key->first_version;
    event->info.writer = writer;
    event->writer = sb_identities_find(&feed->writers, reader, writer);
    event->options = &sb_feed_name_of(key)->options;
    event->bus_id = feed->bus_id;
    event->generation = feed->place.generation;
    event->time_ns = sb_time_convert(commit_ns, offset_ns);
    if (SB_UNLIKELY(key->max_age_ns))
        sb_reader_judge_age(reader, time_ns, key->max_age_ns, &event->info);
    feed->next = event;
    feed->end = event + 1;
    return 1;
}

static int take_marker(snapbus_feed *feed)
{
    const struct sb_region *region = &feed->reader->region;
    int64_t time_ns =
        (int64_t)sb_atomic_load(sb_log_word(region, feed->place.position + 16), relaxed);
    if (!sb_log_holds(region, feed->place.position))
        return SB_FEED_LAPPED;
    int r = sb_feed_take_marker(feed, sb_reader_local_time(feed->reader, time_ns));
    if (r == 0)
        sb_events_clear(feed);
    /* Until the writer has shown this commit, only damage can have taken its values. */
    if (r == -EAGAIN && sb_region_generation(region) <= feed->place.generation)
        return SB_FEED_LAPPED;
    if (r != -EAGAIN && r != -ESTALE)
        return r;
    feed->task = SB_FEED_CATCH_UP;
    return 0;
}

SB_NOINLINE static int take_other_commit(snapbus_feed *feed, uint64_t generation, uint32_t size)
{
    if (!size || generation > feed->place.generation + 1)
        return SB_FEED_LAPPED;
    if (generation > feed->place.generation && size == sizeof(struct sb_commit_head))
        return take_marker(feed);
    if (generation > feed->place.generation)
        return sb_feed_take_commit(feed, size);
    const struct sb_region *region = &feed->reader->region;
    if (!sb_log_holds(region, feed->place.position))
        return SB_FEED_LAPPED;
    /* A damaged log may have no end. */
    if (feed->place.position >
        sb_atomic_load(&region->header->log_floor, relaxed) + region->log_size)
        return SB_FEED_LAPPED;
    feed->place.position += sb_log_span(size);
    return 0;
}

/* For a commit that is there. Returns 1 if it has given events, and 0 if it has only other keys. */
SB_INLINE int take_commit(snapbus_feed *feed, uint64_t generation)
{
    const struct sb_region *region = &feed->reader->region;
    uint64_t position = feed->place.position;
    const sb_atomic64 *words = sb_log_word(region, position);
    uint32_t size = sb_log_size_at(region, position);
    uint64_t change = sb_atomic_load(&words[3], relaxed);
    uint32_t value_size = (uint32_t)(change >> 32);
    bool is_one_put = generation == feed->place.generation + 1 && !(change & SB_CHANGE_DESCRIBED) &&
                      size == SB_ONE_PUT_HEADS + sb_change_value_span((uint32_t)change, value_size);
    if (SB_UNLIKELY(!is_one_put))
        return take_other_commit(feed, generation, size);
    const struct sb_feed_key *key = sb_feed_keys_find(&feed->keys, (uint32_t)change >> 8);
    if (!key) {
        if (SB_UNLIKELY(!sb_log_holds(region, position)))
            return SB_FEED_LAPPED;
        pass_commit(feed, size);
        return 0;
    }
    bool wraps = (position & (region->log_size - 1)) + size > region->log_size;
    if (SB_UNLIKELY((change & UINT8_MAX) != SB_CHANGE_HAS_VALUE || value_size > SB_LOGGED_SIZE ||
                    wraps))
        return take_other_commit(feed, generation, size);
    return take_only_put(feed, words, value_size, key);
}

/* Returns 1 if it has given events, and 0 at the log's end or if the feed has got another task. */
SB_INLINE int follow(snapbus_feed *feed)
{
    const struct sb_region *region = &feed->reader->region;
    for (;;) {
        uint64_t position = feed->place.position;
        /* Both lines of a short value then come at once. */
        __builtin_prefetch(sb_log_at(region, position + SB_LINE));
        uint64_t generation = sb_log_generation_at(region, position);
        if (!generation)
            return sb_log_holds(region, position) ? 0 : SB_FEED_LAPPED;
        int r = take_commit(feed, generation);
        if (r || SB_UNLIKELY(feed->task != SB_FEED_FOLLOW))
            return r;
    }
}

/* In a true lap the floor and the newest commit have passed the feed. Any other is passed over once
 * in a generation, and is then damage. */
static int note_lap(snapbus_feed *feed)
{
    const struct sb_region *region = &feed->reader->region;
    feed->task = SB_FEED_CATCH_UP;
    if (!sb_log_holds(region, feed->place.position) &&
        sb_log_present(region).position > feed->place.position)
        return 0;
    if (feed->lapped_at == feed->place.generation + 1)
        return sb_fail(EBADMSG, "bus '%s' is damaged: its log is impossible",
                       feed->reader->paths.name);
    feed->lapped_at = feed->place.generation + 1;
    return 0;
}

/* The caller's keys are no part of this bus, so it starts from the bus's empty beginning. */
static void start_again(snapbus_feed *feed)
{
    feed->owes_gap |= feed->task != SB_FEED_GIVE_STATE;
    feed->gap_start = 0;
    feed->owes_state = true;
    feed->knows_keys = false;
    feed->place.generation = 0;
    feed->task = SB_FEED_FIND_PLACE;
}

/* Chooses the task for a bus that the feed has not been on. */
static void attach(snapbus_feed *feed)
{
    const struct sb_region *region = &feed->reader->region;
    bool continues = !feed->bus_id || feed->bus_id == region->bus_id ||
                     sb_region_continues(region, feed->bus_id, feed->place.generation);
    if (feed->task == SB_FEED_FOLLOW || feed->task == SB_FEED_CATCH_UP)
        feed->task = SB_FEED_FIND_PLACE;
    if (!continues && feed->task != SB_FEED_FIND_OLDEST)
        start_again(feed);
    feed->mapping = feed->reader->mapping;
    feed->bus_id = region->bus_id;
    feed->lapped_at = 0;
    sb_identities_use_bus(&feed->writers, feed->bus_id);
    sb_feed_drop_snapshot(feed);
    sb_region_fetch_log(region, true);
}

static int do_task(snapbus_feed *feed)
{
    if (feed->has_leftovers)
        sb_events_clear(feed);
    switch (feed->task) {
    case SB_FEED_FOLLOW:
        return follow(feed);
    case SB_FEED_CATCH_UP:
        return sb_feed_catch_up(feed);
    case SB_FEED_GIVE_STATE:
        return sb_feed_give_state(feed);
    default:
        return sb_feed_find_place(feed);
    }
}

/* Makes the next events, and returns 1; or returns 0 if there are none yet. */
static int advance(void *context)
{
    snapbus_feed *feed = context;
    if (!feed->reader->region.header)
        return 0;
    if (feed->mapping != feed->reader->mapping)
        attach(feed);
    struct sb_log_place quiet;
    if (sb_watch_quiet_place(feed->watch, &quiet) && feed->task == SB_FEED_FOLLOW &&
        quiet.generation > feed->place.generation)
        feed->place = quiet;
    for (;;) {
        enum sb_feed_task task = feed->task;
        int r = do_task(feed);
        if (r == SB_FEED_LAPPED)
            r = note_lap(feed);
        /* The bus was removed, and the watch will tell of the next. */
        if (r == -ESTALE)
            return 0;
        if (r || task == feed->task)
            return r;
    }
}

/* Whether follow() is all that a wait would do at first. */
SB_INLINE bool only_follows(const snapbus_feed *feed)
{
    return feed->task == SB_FEED_FOLLOW && feed->mapping == feed->reader->mapping &&
           !sb_forked(feed->watch->fork_mark) && sb_watch_is_settled(feed->watch);
}

SB_INLINE int find_events(snapbus_feed *feed, int64_t timeout_ns)
{
    if (SB_UNLIKELY(!only_follows(feed)))
        return snapbus_watch_wait(feed->watch, timeout_ns);
    if (SB_UNLIKELY(feed->has_leftovers))
        sb_events_clear(feed);
    int r = follow(feed);
    if (r && r != SB_FEED_LAPPED)
        return r;
    if (r == 0 && !timeout_ns && feed->task == SB_FEED_FOLLOW && feed->watch->poller < 0)
        return 0;
    return snapbus_watch_wait(feed->watch, timeout_ns);
}

int snapbus_feed_next(snapbus_feed *feed, const struct snapbus_event **event, int64_t timeout_ns)
{
    int r = feed->next == feed->end ? find_events(feed, timeout_ns) : 1;
    *event = r > 0 ? feed->next++ : NULL;
    if (SB_LIKELY(r >= 0))
        sb_atomic_store(&feed->report->generation, feed->place.generation, relaxed);
    return r;
}

static int read_options(struct snapbus_feed_options *given,
                        const struct snapbus_feed_options *options)
{
    int r = sb_options_copy(given, sizeof *given, options);
    if (r < 0)
        return r;
    if (given->from > SNAPBUS_FROM_OLDEST || given->reserved)
        return sb_fail(EINVAL, "a feed cannot start from %u", given->from);
    if (given->from != SNAPBUS_FROM_GENERATION && (given->bus_id || given->generation))
        return sb_fail(EINVAL, "a feed takes a generation only with SNAPBUS_FROM_GENERATION");
    return sb_flags_check(given->flags, SNAPBUS_POLLABLE | SNAPBUS_PASSIVE);
}

/* All of a bus that appears later is news to the feed. */
static void choose_start(snapbus_feed *feed, const struct snapbus_feed_options *options)
{
    const struct sb_region *region = &feed->reader->region;
    feed->bus_id = options->bus_id;
    feed->place.generation = options->generation;
    feed->task = SB_FEED_FIND_PLACE;
    feed->owes_state = options->from == SNAPBUS_FROM_STATE;
    if (options->from == SNAPBUS_FROM_OLDEST)
        feed->task = SB_FEED_FIND_OLDEST;
    else if (options->from == SNAPBUS_FROM_STATE && region->header)
        feed->task = SB_FEED_GIVE_STATE;
    else if (options->from == SNAPBUS_FROM_NOW && region->header)
        feed->task = SB_FEED_FIND_NOW;
}

/* It takes no commit yet. If the writer outruns it, the first call for an event goes on. */
static int start(snapbus_feed *feed)
{
    const struct sb_region *region = &feed->reader->region;
    if (!region->header)
        return 0;
    attach(feed);
    if (feed->task == SB_FEED_FIND_NOW)
        feed->place.generation = sb_region_generation(region);
    int r = do_task(feed);
    if (feed->task == SB_FEED_FIND_NOW)
        feed->task = SB_FEED_FIND_PLACE;
    return r == -EAGAIN || r == -ESTALE ? 0 : SB_MIN(r, 0);
}

/* Otherwise a bus that is there already would be news from its first commit. */
static int find_present_bus(const snapbus_feed *feed)
{
    if (!feed->watch->replaced)
        return 0;
    return sb_watch_move_to_new_bus(feed->watch);
}

static int init(snapbus_feed *feed, const char *const *patterns, size_t count,
                const struct snapbus_feed_options *options)
{
    struct snapbus_feed_options given;
    int r = read_options(&given, options);
    if (r < 0)
        return r;
    struct snapbus_watch_options waiting = {sizeof waiting, given.flags, given.spin_ns};
    r = sb_watch_open_for(advance, feed, feed->reader, patterns, count, &waiting, &feed->watch);
    if (r < 0)
        return r;
    feed->report = sb_bell_report(feed->watch->connection.bell);
    r = find_present_bus(feed);
    if (r < 0)
        return r;
    feed->only_event =
        (struct snapbus_event){SNAPBUS_EVENT_PUT, SNAPBUS_ENDS_COMMIT, .value = feed->only_value};
    choose_start(feed, &given);
    r = start(feed);
    sb_atomic_store(&feed->report->generation, feed->place.generation, relaxed);
    return r;
}

int snapbus_feed_open(snapbus_reader *reader, const char *const *patterns, size_t count,
                      const struct snapbus_feed_options *options, snapbus_feed **feed)
{
    *feed = NULL;
    snapbus_feed *made = calloc(1, sizeof *made);
    if (!made)
        return sb_fail_memory();
    made->reader = reader;
    int r = init(made, patterns, count, options);
    if (r < 0)
        snapbus_feed_close(made);
    else
        *feed = made;
    return r;
}

void snapbus_feed_close(snapbus_feed *feed)
{
    if (!feed)
        return;
    snapbus_watch_close(feed->watch);
    sb_events_clear(feed);
    sb_feed_drop_snapshot(feed);
    sb_feed_keys_deinit(&feed->keys);
    sb_identities_deinit(&feed->writers);
    sb_buffer_free(&feed->events);
    sb_buffer_free(&feed->commit);
    sb_buffer_free(&feed->values);
    free(feed);
}

int snapbus_feed_position(const snapbus_feed *feed, uint64_t *bus_id, uint64_t *generation)
{
    bool has_place = feed->task == SB_FEED_FOLLOW || feed->task == SB_FEED_CATCH_UP ||
                     feed->task == SB_FEED_FIND_PLACE;
    if (!has_place || !feed->bus_id || feed->owes_gap || feed->owes_state ||
        feed->next != feed->end)
        return sb_fail_constant(EAGAIN, "the feed has yet to give the end of a commit");
    *bus_id = feed->bus_id;
    *generation = feed->place.generation;
    return 0;
}

int snapbus_feed_fd(const snapbus_feed *feed)
{
    return snapbus_watch_fd(feed->watch);
}

void snapbus_feed_interrupt(snapbus_feed *feed)
{
    snapbus_watch_interrupt(feed->watch);
}

int snapbus_feed_connected(const snapbus_feed *feed)
{
    return snapbus_watch_connected(feed->watch);
}
