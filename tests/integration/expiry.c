/* Keys that have a time to live, and watches that notice silence or viewers. */
#include <poll.h>

#include "region/layout.h"
#include "support/events.h"
#include "support/suite.h"

SUITE(expiry);

#define SHORT_NS (30 * SB_MILLISECOND)
#define HOUR_NS (3600 * SB_SECOND)

/* `age_ns` stands in for waiting. */
static void put_with(snapbus_writer *writer, const char *key, int64_t ttl_ns, int64_t age_ns)
{
    snapbus_slot *slot = DECLARE(writer, key, "bytes", .ttl_ns = ttl_ns);
    OK(snapbus_set_time(writer, sb_now_ns() - age_ns));
    OK(stage_payload(slot, 8, 1));
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, 0, NULL));
    release(slot);
}

static int64_t ttl_of(snapbus_snapshot *snapshot, const char *key)
{
    OK(snapbus_snapshot_refresh(snapshot));
    return snapbus_snapshot_find(snapshot, key)->ttl_ns;
}

Test(expiry, an_expiry_is_a_deletion_that_comes_no_sooner_than_the_last_put_allows)
{
    DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    snapbus_slot *slot = DECLARE(writer, "k", "u64", .ttl_ns = SHORT_NS);
    snapbus_watch *watch = WATCH(reader, "k");
    int64_t last_ns = 0;
    for (uint64_t i = 0; i < 20; i++, usleep(5000)) {
        last_ns = sb_now_ns();
        OK(snapbus_publish(slot, &i, sizeof i));
    }
    OK(snapbus_flush(writer, 0, NULL));
    while (status_of(reader).slots)
        EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_KEYS_CHANGED);
    CHECK(sb_now_ns() - last_ns >= SHORT_NS);
    OK(snapbus_publish(slot, &last_ns, sizeof last_ns));
    OK(snapbus_flush(writer, 0, NULL));
    AWAIT(!status_of(reader).slots);
}

Test(expiry, a_put_keeps_shortens_or_removes_a_time_to_live)
{
    DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    put_with(writer, "k", HOUR_NS, 0);
    OK(stage(writer, "k", 5000, 1));
    put(writer, "k", 2);
    EQ(ttl_of(snapshot, "k"), HOUR_NS);
    put_with(writer, "k", SNAPBUS_TTL_MAX_NS, 0);
    EQ(ttl_of(snapshot, "k"), SNAPBUS_TTL_MAX_NS);
    put_with(writer, "kept", HOUR_NS, HOUR_NS - 10 * SHORT_NS);
    put_with(writer, "kept", SNAPBUS_FOREVER, HOUR_NS);
    put_with(writer, "k", 10 * SHORT_NS, 0);
    AWAIT(get(reader, "k") == ABSENT);
    EQ(ttl_of(snapshot, "kept"), 0);
}

Test(expiry, a_time_to_live_survives_a_restart_and_a_restore)
{
    const char *state = strdupa(scratch_file("state"));
    for (int loses_bus = 0; loses_bus < 2; loses_bus++) {
        pid_t daemon = DAEMON("--state", state);
        snapbus_writer *writer = CONNECT();
        put_with(writer, "long", HOUR_NS, 0);
        put_with(writer, "over", HOUR_NS, HOUR_NS - 4 * SHORT_NS);
        put_with(writer, "soon", HOUR_NS, HOUR_NS - 10 * SHORT_NS);
        OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
        crash(daemon);
        if (loses_bus)
            OK(snapbus_remove(NULL));
        usleep(5 * SHORT_NS / 1000);
        daemon = DAEMON("--state", state);
        snapbus_reader *reader = READER();
        /* After a takeover the producer may still bring a renewal. */
        if (loses_bus)
            EQ(get(reader, "over"), ABSENT);
        AWAIT(get(reader, "over") == ABSENT);
        AWAIT(get(reader, "soon") == ABSENT);
        EQ(ttl_of(SNAPSHOT(reader, "*"), "long"), HOUR_NS);
        release_all();
        stop_daemon(daemon);
    }
}

Test(expiry, a_renewal_that_waits_in_a_ring_counts_and_a_key_without_one_expires)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "renewed", .from = SNAPBUS_FROM_NOW);
    put_with(writer, "renewed", HOUR_NS, HOUR_NS - 20 * SHORT_NS);
    put_with(writer, "left", HOUR_NS, HOUR_NS - 20 * SHORT_NS);
    suspend(daemon);
    /* These take the daemon many turns. */
    for (uint64_t seed = 0; seed < 2000; seed++) {
        OK(stage(writer, "other", 100, seed));
        OK(snapbus_commit(writer));
    }
    OK(stage(writer, "renewed", 8, 2));
    OK(snapbus_commit(writer));
    usleep(21 * SHORT_NS / 1000);
    OK(kill(daemon, SIGCONT));
    OK(snapbus_flush(writer, 0, NULL));
    AWAIT(get(reader, "left") == ABSENT);
    TEXT_EQ(drain(feed), "renewed=1 | renewed=2 |");
}

Test(expiry, keys_that_are_over_go_before_a_put_is_refused_for_room)
{
    pid_t daemon = DAEMON("--max-slots", "4");
    snapbus_writer *writer = CONNECT();
    suspend(daemon);
    for (uint64_t i = 0; i < 1000; i++) {
        snapbus_slot *slot = DECLARE(writer, text("order/%" PRIu64, i), "u64", .ttl_ns = HOUR_NS);
        OK(snapbus_set_time(writer, sb_now_ns() - HOUR_NS - SB_SECOND));
        OK(snapbus_publish(slot, &i, sizeof i));
        release(slot);
    }
    OK(kill(daemon, SIGCONT));
    OK(snapbus_flush(writer, 0, NULL));
    EQ(status_of(READER()).refused_frames, 0);
}

static void put_new_key_and_leave(void)
{
    snapbus_writer *writer = CONNECT();
    raise(SIGSTOP);
    OK(stage(writer, "new", 8, 1));
    OK(snapbus_commit(writer));
}

Test(expiry, a_producer_that_leaves_takes_no_room_from_a_key_whose_renewal_waits)
{
    pid_t daemon = DAEMON("--max-slots", "2");
    pid_t leaver = start(put_new_key_and_leave);
    EQ(waitpid(leaver, NULL, WUNTRACED), leaver);
    snapbus_writer *writer = CONNECT();
    snapbus_slot *other = DECLARE(writer, "other", "bytes");
    put(writer, "other", 1);
    put_with(writer, "k", HOUR_NS, HOUR_NS - 20 * SHORT_NS);
    suspend(daemon);
    for (uint64_t seed = 0; seed < 20000; seed++)
        OK(snapbus_publish(other, &seed, sizeof seed));
    OK(stage(writer, "k", 8, 2));
    OK(snapbus_commit(writer));
    usleep(21 * SHORT_NS / 1000);
    OK(kill(leaver, SIGCONT));
    join(leaver);
    OK(kill(daemon, SIGCONT));
    OK(snapbus_flush(writer, 0, NULL));
    EQ(get(READER(), "k"), 2);
}

static void start_a_daemon_late(void)
{
    usleep(21 * SHORT_NS / 1000);
    /* The second daemon owes the producer the time that the first did not give it. */
    crash(DAEMON());
    DAEMON();
    pause();
}

Test(expiry, a_renewal_that_is_blocked_by_a_restart_counts)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    put_with(writer, "k", HOUR_NS, HOUR_NS - 20 * SHORT_NS);
    stop_daemon(daemon);
    pid_t starter = start(start_a_daemon_late);
    put(writer, "k", 2);
    TEXT_EQ(drain(feed), "k=1 | k=2 |");
    EQ(ttl_of(SNAPSHOT(reader, "k"), "k"), HOUR_NS);
    release(writer);
    crash(starter);
}

Test(expiry, keys_that_are_over_do_not_keep_a_bus_from_shrinking)
{
    pid_t daemon = DAEMON("--config", configure(""));
    snapbus_writer *writer = CONNECT();
    for (int i = 0; i < 3; i++)
        put_with(writer, text("k%d", i), HOUR_NS, HOUR_NS - 4 * SHORT_NS);
    suspend(daemon);
    usleep(5 * SHORT_NS / 1000);
    reload(daemon, "max-slots = 1\n");
    OK(kill(daemon, SIGCONT));
    snapbus_reader *reader = READER(SNAPBUS_FOLLOW);
    AWAIT(status_of(reader).max_slots == 1);
}

Test(expiry, a_slot_keeps_its_options_after_its_key_has_expired)
{
    DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "k");
    snapbus_slot *slot = DECLARE(writer, "k", "u64", .depth = 16, .ttl_ns = HOUR_NS);
    OK(snapbus_set_time(writer, sb_now_ns() - HOUR_NS));
    OK(snapbus_publish(slot, &(uint64_t){1}, 8));
    OK(snapbus_flush(writer, 0, NULL));
    AWAIT(get(reader, "k") == ABSENT);
    OK(snapbus_publish(slot, &(uint64_t){2}, 8));
    OK(snapbus_flush(writer, 0, NULL));
    EQ(ttl_of(snapshot, "k"), HOUR_NS);
    EQ(snapbus_snapshot_find(snapshot, "k")->depth, 16);
}

Test(expiry, an_owner_refuses_a_time_to_live_by_name)
{
    snapbus_writer *writer = OWN();
    snapbus_slot *slot;
    FAILS(snapbus_declare(writer, "k", NULL, OPTIONS(slot, .ttl_ns = 1), &slot), ENOTSUP,
          "time to live");
    FAILS(snapbus_declare(writer, "k", NULL, OPTIONS(slot, .ttl_ns = INT64_MAX), &slot), EINVAL,
          "10 years");
}

static int wait_by_descriptor(snapbus_watch *watch)
{
    for (;;) {
        int events = snapbus_watch_wait(watch, 0);
        if (events)
            return events;
        EQ(poll(&(struct pollfd){snapbus_watch_fd(watch), POLLIN, 0}, 1, 30000), 1);
    }
}

Test(expiry, silence_is_one_event_for_each_value)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_slot *slot = DECLARE(writer, "a/k", "u64", .max_age_ns = SHORT_NS);
    put(writer, "a/ageless", 1);
    snapbus_watch *sleeping = WATCH(reader, "*", .flags = SNAPBUS_NOTICE_STALE);
    snapbus_watch *polling = WATCH(reader, "a/*", .flags = SNAPBUS_NOTICE_STALE | SNAPBUS_POLLABLE);
    snapbus_snapshot *snapshot;
    OK(snapbus_snapshot_open(reader, NULL, 0, OPTIONS(snapshot, SNAPBUS_NOTICE_STALE), &snapshot));
    for (uint64_t version = 1; version <= 2; version++) {
        int64_t start_ns = sb_now_ns();
        OK(snapbus_publish(slot, &version, sizeof version));
        OK(snapbus_snapshot_refresh(snapshot));
        bool was_listed = snapbus_snapshot_find(snapshot, "a/k")->info.flags & SNAPBUS_STALE;
        while (!(OK(wait_by_descriptor(polling)) & SNAPBUS_KEYS_STALE))
            continue;
        CHECK(sb_now_ns() - start_ns >= SHORT_NS);
        EQ(snapbus_watch_wait(sleeping, PATIENCE_NS), SNAPBUS_KEYS_CHANGED | SNAPBUS_KEYS_STALE);
        EQ(snapbus_snapshot_refresh(snapshot), !was_listed);
        const struct snapbus_item *item = snapbus_snapshot_find(snapshot, "a/k");
        EQ(item->info.flags, SNAPBUS_STALE);
        EQ(item->info.version, version);
        EQ(snapbus_snapshot_refresh(snapshot), 0);
        EQ(snapbus_watch_wait(sleeping, SHORT_NS), 0);
    }
    OK(snapbus_publish(slot, &(uint64_t){3}, 8));
    while (!(OK(snapbus_watch_wait(sleeping, PATIENCE_NS)) & SNAPBUS_KEYS_STALE))
        continue;
    snapbus_snapshot_close(snapshot);
}

static void check_viewers(snapbus_writer *writer)
{
    snapbus_reader *reader = READER();
    snapbus_slot *slot = DECLARE(writer, "camera/left", "bytes");
    snapbus_watch *viewers = WATCH(reader, "camera/*", .flags = SNAPBUS_VIEWERS);
    snapbus_watch *passive = WATCH(reader, "*", .flags = SNAPBUS_PASSIVE);
    WATCH(reader, "lidar/*");
    put(writer, "camera/left", 1);
    EQ(snapbus_watch_wait(passive, PATIENCE_NS), SNAPBUS_KEYS_CHANGED);
    EQ(snapbus_watched(slot), 0);
    EQ(snapbus_watch_wait(viewers, 0), 0);

    snapbus_watch *viewer = WATCH(reader, "camera/left");
    EQ(snapbus_watch_wait(viewers, PATIENCE_NS), SNAPBUS_VIEWERS_CHANGED);
    EQ(snapbus_watched(slot), 1);
    EQ(snapbus_watched_key(writer, "camera/left"), 1);
    EQ(snapbus_watched_key(writer, "camera/right"), 0);
    EQ(snapbus_watched_key(writer, "camera/*"), -EINVAL);
    release(viewer);
    EQ(snapbus_watch_wait(viewers, PATIENCE_NS), SNAPBUS_VIEWERS_CHANGED);
    EQ(snapbus_watched(slot), 0);
    release_all();
}

Test(expiry, a_passive_watch_is_no_viewer_and_a_writer_can_wait_for_one_that_is)
{
    check_viewers(OWN());
    DAEMON();
    check_viewers(CONNECT());
}
