/* Reloading `size` and `max-slots`: the bus moves, and nobody loses anything. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "support/suite.h"

SUITE(resize);

static pid_t daemon_pid;

static void serve(const char *settings)
{
    daemon_pid = DAEMON("--config", configure(settings), "--mode", "0644");
}

static void follow(snapbus_reader *reader)
{
    struct snapbus_status status = {sizeof status};
    AWAIT(snapbus_reader_status(reader, &status) == -ESTALE);
    OK(snapbus_reader_reopen(reader));
}

Test(resize, values_versions_history_and_claims_move_to_the_new_region)
{
    serve("size = 1M\nmax-slots = 2\n");
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    snapbus_key *key = open_key(reader, "k");
    put(writer, "gone", 1);
    erase(writer, "gone");
    OK(snapbus_claim(writer, "k", 0));
    for (uint64_t seed = 2; seed <= 7; seed++)
        put(writer, "k", seed);
    put(writer, "second", 1);
    OK(stage(writer, "third", 8, 1));
    OK(snapbus_commit(writer));
    FAILS(snapbus_flush(writer, 0, NULL), ENOSPC, "2 slots");
    struct snapbus_info before[4];
    char value[64];
    for (uint64_t i = 0; i < 4; i++)
        OK(snapbus_read_version(key, 4 + i, value, sizeof value, &before[i]));

    reload(daemon_pid, "size = 8M\nmax-slots = 100\n");
    AWAIT(snapbus_read(key, value, sizeof value, NULL) == -ESTALE);
    OK(snapbus_reader_reopen(reader));
    for (uint64_t i = 0; i < 4; i++) {
        struct snapbus_info after;
        OK(snapbus_read_version(key, 4 + i, value, sizeof value, &after));
        EQ(payload_check(value, after.size), 4 + i);
        EQ(memcmp(&after, &before[i], sizeof after), 0);
    }
    snapbus_writer *rival = CONNECT(.flags = SNAPBUS_LAZY);
    OK(snapbus_claim(rival, "k", 0));
    FAILS(snapbus_commit(rival), EBUSY, "claimed");
    put(writer, "third", 1);
    struct snapbus_status status = status_of(reader);
    EQ(status.size, 8 << 20);
    EQ(status.max_slots, 100);
    EQ(status.slots, 3);
    EQ(status.refused_frames, 2);
    EQ(status.lost_frames, 1);
    struct stat file;
    OK(stat(bus_file(""), &file));
    EQ(file.st_mode & 0777, 0644);
}

Test(resize, a_bus_that_would_not_hold_its_keys_stays)
{
    serve("size = 4M\n");
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    put(writer, "a", 1);
    put(writer, "b", 1);
    reload(daemon_pid, "max-slots = 1\n");
    AWAIT(daemon_has_logged("it has 2 keys"));
    reload(daemon_pid, "size = 1024G\n");
    AWAIT(daemon_has_logged("256 GiB"));
    put(writer, "a", 2);
    EQ(status_of(reader).size, 4 << 20);
    reload(daemon_pid, "size = 2M\n");
    follow(reader);
    EQ(get(reader, "a"), 2);
}

static void resize_often(snapbus_reader *reader, int count)
{
    for (int i = 0; i < count; i++) {
        uint64_t size = status_of(reader).size;
        reload(daemon_pid, size == 2 << 20 ? "size = 3M\n" : "size = 2M\n");
        follow(reader);
    }
}

Test(resize, a_flush_vouches_for_a_commit_from_a_hundred_resizes_ago)
{
    serve("size = 2M\n");
    snapbus_writer *writer = CONNECT();
    put(writer, "k", 1);
    resize_often(READER(), 100);
    OK(snapbus_flush(writer, 0, NULL));
}

Test(resize, a_daemon_gives_the_bus_that_it_finds_its_own_measures_if_the_keys_fit)
{
    snapbus_writer *writer = OWN(.size = 1 << 20, .max_slots = 10);
    put(writer, "a", 1);
    put(writer, "b", 2);
    release(writer);
    snapbus_reader *reader = READER(SNAPBUS_FOLLOW);
    uint64_t bus_id = status_of(reader).bus_id;
    serve("max-slots = 1\n");
    AWAIT(daemon_has_logged("it has 2 keys"));
    EQ(status_of(reader).max_slots, 10);
    crash(daemon_pid);
    serve("size = 2M\n");
    struct snapbus_status status = status_of(reader);
    EQ(status.size, 2 << 20);
    EQ(status.bus_id, bus_id);
    EQ(get(reader, "b"), 2);
}

Test(resize, a_watch_that_has_slept_through_a_resize_and_half_a_removal_keeps_its_timeout)
{
    serve("size = 2M\n");
    snapbus_watch *watch = WATCH(READER(SNAPBUS_FOLLOW), "k");
    resize_bus(daemon_pid, "size = 3M\n");
    stop_daemon(daemon_pid);
    poke(bus_file(""), offsetof(struct sb_header, removed), &(uint32_t){1}, sizeof(uint32_t));
    EQ(snapbus_watch_wait(watch, SB_MILLISECOND), SNAPBUS_WRITER_CHANGED);
    EQ(snapbus_watch_wait(watch, SB_MILLISECOND), 0);
}

/* The mappings that a process has of regions which no bus uses any more. */
static int count_old_regions(pid_t process)
{
    FILE *maps = fopen(text("/proc/%d/maps", process), "re");
    CHECK(maps);
    int count = 0;
    for (char line[1024]; fgets(line, sizeof line, maps);)
        count += strstr(line, bus_file("")) && strstr(line, "(deleted)");
    fclose(maps);
    return count;
}

Test(resize, the_daemon_and_a_producer_let_go_of_the_old_region)
{
    serve("size = 2M\n");
    snapbus_writer *writer = CONNECT();
    put(writer, "k", 1);
    resize_bus(daemon_pid, "size = 3M\n");
    AWAIT(count_old_regions(getpid()));
    put(writer, "k", 2);
    EQ(count_old_regions(getpid()), 0);
    AWAIT(!count_old_regions(daemon_pid));
}

Test(resize, a_resize_waits_for_a_save_and_holds_up_no_commit_meanwhile)
{
    before_daemon = mock_a_slow_disk;
    daemon_pid = DAEMON("--config", configure("size = 2M\n"), "--state", scratch_file("state"),
                        "--save-interval", "10ms");
    snapbus_writer *other = CONNECT();
    snapbus_reader *reader = READER(SNAPBUS_FOLLOW);
    stall_disk(true);
    put(other, "k", 1);
    AWAIT(is_disk_stalled());
    reload(daemon_pid, "size = 3M\n");
    for (uint64_t seed = 2; seed < 50; seed++, usleep(1000))
        put(other, "k", seed);
    EQ(status_of(reader).size, 2 << 20);
    stall_disk(false);
    AWAIT(status_of(reader).size == 3 << 20);
    OK(snapbus_flush(other, SNAPBUS_DURABLE, NULL));
    EQ(get(reader, "k"), 49);
}

static _Atomic bool *is_over;

static void count_up(void)
{
    snapbus_writer *writer = CONNECT(.flags = SNAPBUS_LAZY);
    snapbus_slot *slot = DECLARE(writer, "count", "bytes");
    for (uint64_t count = 2; !*is_over; count++) {
        OK(stage_payload(slot, 8, count));
        OK(snapbus_commit(writer));
    }
    OK(snapbus_flush(writer, 0, NULL));
}

static void reopen_often(void)
{
    snapbus_reader *reader = READER();
    snapbus_key *key = open_key(reader, "count");
    for (uint64_t last = 0; !*is_over;) {
        uint64_t value[8];
        struct snapbus_info info;
        OK(snapbus_reader_reopen(reader));
        int r = snapbus_read(key, value, sizeof value, &info);
        if (r == -ESTALE || r == -EAGAIN)
            continue;
        OK(r);
        EQ(value[0], info.version);
        CHECK(info.version >= last);
        last = info.version;
    }
}

static uint64_t generation_of(snapbus_reader *reader)
{
    struct snapbus_status status = {sizeof status};
    OK(snapbus_reader_reopen(reader));
    return snapbus_reader_status(reader, &status) == 0 ? status.generation : 0;
}

/* A daemon here can come and go between two of the producer's tries to connect. */
static void await_producer(snapbus_reader *reader)
{
    uint64_t before;
    AWAIT((before = generation_of(reader)) > 0);
    AWAIT(generation_of(reader) > before);
}

Test(resize, there_is_always_a_bus_and_no_commit_is_lost_even_if_the_daemon_dies)
{
    is_over = shared_memory(sizeof *is_over);
    serve("size = 2M\n");
    put(CONNECT(), "count", 1);
    snapbus_reader *reader = READER();
    pid_t children[] = {start(count_up), start(reopen_often)};
    uint64_t random = 7;
    for (int round = 0; round < 40; round++) {
        if (round % 3 == 0)
            await_producer(reader);
        reload(daemon_pid, text("size = %dM\n", 3 + round));
        if (round % 2) {
            follow(reader);
            continue;
        }
        usleep(random_below(&random, 2000));
        crash(daemon_pid);
        serve("");
        OK(snapbus_reader_reopen(reader));
    }
    *is_over = true;
    join(children[0]);
    join(children[1]);
    AWAIT(status_of(reader).flags & SNAPBUS_ALIVE);
    glob_t left;
    EQ(glob(bus_file("~*"), 0, NULL, &left), GLOB_NOMATCH);
}
