/* Sleeping until keys change, by futex and by descriptor. */
#include <poll.h>
#include <pthread.h>

#include "support/suite.h"

SUITE(watch);

static bool is_readable(snapbus_watch *watch, int timeout_ms)
{
    return poll(&(struct pollfd){snapbus_watch_fd(watch), POLLIN, 0}, 1, timeout_ms) == 1;
}

static void await_cold_key(void)
{
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "cold");
    while (get(reader, "cold") != 1)
        EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_KEYS_CHANGED);
}

Test(watch, hot_keys_never_wake_the_watcher_of_a_cold_one)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_watch *armed = WATCH(reader, "cold", .flags = SNAPBUS_POLLABLE);
    pid_t sleeper = start(await_cold_key);
    AWAIT(status_of(reader).watches == 2);
    for (uint64_t i = 0; i < 200000; i++)
        put(writer, i % 2 ? "col" : "colder", i);
    EQ(status_of(reader).wakes, 0);
    EQ(snapbus_watch_wait(armed, 0), 0);
    put(writer, "cold", 1);
    CHECK(status_of(reader).wakes >= 1);
    CHECK(is_readable(armed, 0));
    join(sleeper);
}

Test(watch, a_busy_reader_gets_one_wake_however_many_commits_it_missed)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "robot/*", .flags = SNAPBUS_POLLABLE);
    for (uint64_t round = 1; round <= 3; round++) {
        for (uint64_t i = 0; i < 100; i++)
            put(writer, text("robot/%d", (int)i % 7), i);
        CHECK(is_readable(watch, 0));
        EQ(status_of(reader).wakes, round);
        EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
        EQ(snapbus_watch_wait(watch, 0), 0);
    }
    erase(writer, "robot/3");
    EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
}

Test(watch, a_wait_ends_no_sooner_than_its_timeout)
{
    OWN();
    snapbus_watch *watch = WATCH(READER(), "k", .spin_ns = SB_MILLISECOND);
    int64_t start_ns = sb_now_ns();
    EQ(snapbus_watch_wait(watch, 150 * SB_MILLISECOND), 0);
    CHECK(sb_now_ns() - start_ns >= 150 * SB_MILLISECOND);
    FAILS(snapbus_watch_fd(watch), EINVAL, "SNAPBUS_POLLABLE");
}

static void spin_for_keys(void)
{
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "k", .spin_ns = PATIENCE_NS);
    while (get(reader, "k") != 1000)
        CHECK(snapbus_watch_wait(watch, PATIENCE_NS) > 0);
}

Test(watch, a_spinning_wait_needs_no_wake)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    pid_t spinner = start(spin_for_keys);
    AWAIT(status_of(reader).watches == 1);
    for (uint64_t i = 1; i <= 1000; i++, usleep(10))
        put(writer, "k", i);
    join(spinner);
    EQ(status_of(reader).wakes, 0);
}

Test(watch, an_interval_holds_events_to_a_cadence)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    for (uint32_t flags = 0; flags <= SNAPBUS_POLLABLE; flags += SNAPBUS_POLLABLE) {
        snapbus_watch *watch = WATCH(reader, "k", flags, .interval_ns = 20 * SB_MILLISECOND);
        int64_t start_ns = sb_now_ns();
        for (uint64_t i = 0; i < 6; i++) {
            put(writer, "k", i);
            while (!OK(snapbus_watch_wait(watch, flags ? 0 : PATIENCE_NS)))
                CHECK(is_readable(watch, -1));
        }
        CHECK(sb_now_ns() - start_ns >= 100 * SB_MILLISECOND);
    }
}

static snapbus_watch *interrupted;

static void on_signal(int number)
{
    (void)number;
    snapbus_watch_interrupt(interrupted); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void *interrupt_later(void *waiter)
{
    usleep(20000);
    if (waiter)
        pthread_kill(*(pthread_t *)waiter, SIGUSR1);
    else
        snapbus_watch_interrupt(interrupted);
    return NULL;
}

Test(watch, a_thread_or_a_signal_handler_can_interrupt_a_wait)
{
    OWN();
    interrupted = WATCH(READER(), "k");
    signal(SIGUSR1, on_signal);
    for (int by_signal = 0; by_signal < 2; by_signal++) {
        pthread_t self = pthread_self();
        pthread_t thread;
        EQ(pthread_create(&thread, NULL, interrupt_later, by_signal ? &self : NULL), 0);
        FAILS(snapbus_watch_wait(interrupted, SNAPBUS_FOREVER), EINTR, "interrupted");
        pthread_join(thread, NULL);
        EQ(snapbus_watch_wait(interrupted, 0), 0);
    }
}

Test(watch, the_writer_knows_which_keys_are_watched)
{
    for (int served = 0; served < 2; served++) {
        snapbus_writer *writer = served ? (DAEMON(), CONNECT()) : OWN();
        snapbus_slot *image = DECLARE(writer, "camera/image", NULL);
        snapbus_reader *reader = READER();
        WATCH(reader, "camera/i");
        EQ(snapbus_watched(image), 0);
        snapbus_watch *watch = WATCH(reader, "camera/*");
        EQ(snapbus_watched(image), 1);
        release(watch);
        AWAIT(snapbus_watched(image) == 0);
        release_all();
    }
}

static void own_and_idle(void)
{
    put(OWN(), "k", (uint64_t)getpid());
    pause();
}

Test(watch, one_descriptor_serves_across_deaths_and_new_buses)
{
    snapbus_reader *reader = READER(.flags = SNAPBUS_LAZY);
    snapbus_watch *watch = WATCH(reader, "k", .flags = SNAPBUS_POLLABLE);
    int fd = snapbus_watch_fd(watch);
    for (int round = 0; round < 4; round++) {
        pid_t writer = start(own_and_idle);
        for (bool seen = false; !seen || !snapbus_watch_connected(watch);) {
            int r = snapbus_watch_wait(watch, 0);
            if (r == -ESTALE)
                OK(snapbus_reader_reopen(reader));
            else if (OK(r) & SNAPBUS_KEYS_CHANGED)
                seen = get(reader, "k") == (uint64_t)writer;
            else if (!r && !(seen && snapbus_watch_connected(watch)))
                CHECK(is_readable(watch, 30000));
        }
        EQ(snapbus_watch_wait(watch, 0), 0);
        crash(writer);
        CHECK(is_readable(watch, 0));
        EQ(snapbus_watch_wait(watch, 0), SNAPBUS_WRITER_CHANGED);
        CHECK(!snapbus_watch_connected(watch));
        CHECK(status_of(reader).flags & SNAPBUS_CRASHED);
        if (round == 1)
            OK(snapbus_remove(NULL));
        EQ(snapbus_watch_fd(watch), fd);
    }
}

Test(watch, without_a_connection_the_tick_finds_the_change)
{
    snapbus_writer *writer = OWN();
    snapbus_watch *watch;
    OK(unlink(bus_file(".sock")));
    OK(snapbus_watch_open(READER(), NULL, 0, OPTIONS(watch, SNAPBUS_POLLABLE), &watch));
    EQ(snapbus_watch_wait(watch, 0), 0);
    CHECK(!snapbus_watch_connected(watch));
    CHECK(strstr(snapbus_error(), ".sock"));
    put(writer, "k", 1);
    CHECK(is_readable(watch, 30000));
    EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
    snapbus_watch_close(watch);
}

Test(watch, a_key_that_comes_and_goes_between_two_looks_is_reported)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_watch *connected = WATCH(reader, "job/*");
    snapbus_watch *other = WATCH(reader, "other");
    OK(unlink(bus_file(".sock")));
    snapbus_watch *alone;
    OK(snapbus_watch_open(reader, (const char *[]){"job/*"}, 1, NULL, &alone));
    EQ(snapbus_watch_connected(alone), 0);
    for (uint64_t round = 0; round < 3; round++) {
        put(writer, "job/b", round);
        erase(writer, "job/b");
        EQ(snapbus_watch_wait(connected, 0), SNAPBUS_KEYS_CHANGED);
        EQ(snapbus_watch_wait(alone, 0), SNAPBUS_KEYS_CHANGED);
        EQ(snapbus_watch_wait(connected, 0) | snapbus_watch_wait(alone, 0), 0);
        EQ(snapbus_watch_wait(other, 0), 0);
    }
    snapbus_watch_close(alone);
}

Test(watch, a_deletion_before_the_first_wait_is_reported_without_a_bell)
{
    snapbus_reader *reader = READER(SNAPBUS_LAZY);
    for (const char **pattern = (const char *[]){"k", "k*", "*", NULL}; *pattern; pattern++) {
        snapbus_writer *writer = OWN();
        put(writer, "k", 1);
        release(writer);
        OK(snapbus_reader_reopen(reader));
        snapbus_watch *watch;
        OK(snapbus_watch_open(reader, pattern, 1, NULL, &watch));
        writer = OWN();
        erase(writer, "k");
        release(writer);
        EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
        snapbus_watch_close(watch);
    }
}

Test(watch, existing_keys_are_reported_whatever_count_a_dead_writer_left)
{
    snapbus_writer *writer = OWN();
    put(writer, "k", 1);
    release(writer);
    poke(bus_file(""), offsetof(struct sb_header, slots), &(uint64_t){0}, sizeof(uint64_t));
    snapbus_watch *watch;
    OK(snapbus_watch_open(READER(), NULL, 0, NULL, &watch));
    EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
    snapbus_watch_close(watch);
}
