/* The writer, stopped at every instruction, and killed at every one that changes its files.
 * A death between two such instructions leaves the same as one after the first. */
#include <fcntl.h>
#include <sys/stat.h>

#include "reader/reader.h"
#include "support/suite.h"
#include "support/trace.h"

SUITE(step_writer);

enum { KEYS = 4, BUS_SIZE = 64 << 10, LOG_SIZE = 4 << 10, SMALL = 48, LARGE = 700, BASE = 5 };
enum { FILE_SIZE = BUS_SIZE + LOG_SIZE + SB_WRITERS_SIZE };

static const char *const names[KEYS] = {"a", "b", "c", "d"};

/* A seed tells its key, its version and its writer. */
static uint64_t seed_of(int key, uint64_t version, bool successor)
{
    return version * 100 + (uint64_t)key * 10 + successor;
}

/* Each key's version, or 0. Before the operation, each has had BASE commits. */
static const uint64_t before[KEYS] = {BASE, BASE, BASE, 0};

static struct scene {
    void (*operation)(void);
    uint64_t after[KEYS];
    bool retypes;
    uint64_t fillers; /* commits of another key, which move the log's end */
} scene;

static snapbus_writer *writer;
static snapbus_slot *slots[KEYS];

/* A feed, and the versions that it has given. */
struct follower {
    snapbus_feed *feed;
    uint64_t versions[KEYS];
};

static struct observer {
    snapbus_reader *reader;
    snapbus_key *keys[KEYS];
    snapbus_snapshot *snapshots[2];
    struct follower follower;
} observer;

static void stage_next(int key, size_t size)
{
    OK(stage_payload(slots[key], size, seed_of(key, before[key] + 1, false)));
}

static void open_writer(void)
{
    writer = OWN(.size = BUS_SIZE, .max_slots = 8, .log_size = LOG_SIZE);
}

static void run_operation(void)
{
    open_writer();
    for (int key = 0; key < KEYS - 1; key++)
        slots[key] = DECLARE(writer, names[key], "bytes");
    trace_begin();
    scene.operation();
    trace_end();
    pause();
}

static struct follower start_follower(void)
{
    return (struct follower){FEED(observer.reader, "*")};
}

/* Takes what the feed has, which is whole commits and no gap. */
static const uint64_t *follow(struct follower *follower)
{
    const struct snapbus_event *event;
    uint32_t flags = SNAPBUS_ENDS_COMMIT;
    while (OK(snapbus_feed_next(follower->feed, &event, 0))) {
        CHECK(event->kind != SNAPBUS_EVENT_GAP);
        flags = event->flags;
        int key = event->key && !event->key[1] ? event->key[0] - 'a' : KEYS;
        if (key == KEYS)
            continue;
        CHECK(event->kind == SNAPBUS_EVENT_DELETE || event->info.version > follower->versions[key]);
        follower->versions[key] = event->kind == SNAPBUS_EVENT_PUT ? event->info.version : 0;
        uint64_t seed = event->value ? payload_check(event->value, event->info.size) : 0;
        CHECK(!seed || seed == seed_of(key, 0, true) ||
              seed == seed_of(key, event->info.version, false));
    }
    CHECK(flags & SNAPBUS_ENDS_COMMIT);
    return follower->versions;
}

static void observe(void)
{
    release(observer.reader);
    observer.reader = READER();
    for (int key = 0; key < KEYS; key++)
        observer.keys[key] = open_key(observer.reader, names[key]);
    observer.snapshots[0] = SNAPSHOT(observer.reader, "a*", "b*", "c*", "d*");
    observer.snapshots[1] = SNAPSHOT(observer.reader, "a", "b", "c", "d");
    observer.follower = start_follower();
}

static void prepare_bus(void)
{
    snapbus_remove(NULL);
    open_writer();
    for (uint64_t version = 1; version <= BASE; version++) {
        for (int key = 0; key < KEYS - 1; key++)
            OK(stage(writer, names[key], SMALL, seed_of(key, version, false)));
        OK(snapbus_commit(writer));
    }
    for (uint64_t i = 0; i < scene.fillers; i++) {
        OK(stage(writer, "filler", 8, i));
        OK(snapbus_commit(writer));
    }
    release(writer);
    observe();
}

static void check_key(snapbus_key *handle, int key, uint64_t version)
{
    char value[LARGE];
    struct snapbus_info info;
    EQ(read_seed(handle, &info), version ? seed_of(key, version, false) : ABSENT);
    EQ(snapbus_read_newer(handle, version, value, sizeof value, &info), 0);
    for (uint64_t old = 1; old <= BASE + 1; old++) {
        int r = snapbus_read_version(handle, old, value, sizeof value, &info);
        bool retyped = scene.retypes && version > BASE;
        if (r == 0)
            EQ(payload_check(value, info.size), seed_of(key, old, false));
        bool may_be_gone = old + 2 < version || (retyped && old < version);
        if (old > version)
            CHECK(r < 0);
        else if (!may_be_gone)
            EQ(r, 0);
        EQ(snapbus_read_newer(handle, old, value, sizeof value, &info), old < version);
        CHECK(old >= version || payload_check(value, info.size) == seed_of(key, version, false));
    }
}

static void check_snapshot(snapbus_snapshot *snapshot, const uint64_t *versions)
{
    OK(snapbus_snapshot_refresh(snapshot));
    for (int key = 0; key < KEYS; key++) {
        const struct snapbus_item *item = snapbus_snapshot_find(snapshot, names[key]);
        EQ(item ? item->info.version : 0, versions[key]);
        if (item)
            EQ(payload_check(item->value, item->info.size), seed_of(key, versions[key], false));
    }
}

/* Through handles that have seen every stop so far, and through new ones. */
static void check_state(const uint64_t *versions)
{
    for (int key = 0; key < KEYS; key++) {
        snapbus_key *fresh = open_key(observer.reader, names[key]);
        check_key(observer.keys[key], key, versions[key]);
        check_key(fresh, key, versions[key]);
        release(fresh);
    }
    snapbus_snapshot *fresh = SNAPSHOT(observer.reader, "*");
    check_snapshot(fresh, versions);
    check_snapshot(observer.snapshots[0], versions);
    check_snapshot(observer.snapshots[1], versions);
    release(fresh);
}

/* What reads and snapshots see. */
static const uint64_t *shown_state(void)
{
    return status_of(observer.reader).generation > BASE + scene.fillers ? scene.after : before;
}

/* What an old feed and a new one have been given. It is ahead by at most the one commit. */
static const uint64_t *logged_state(void)
{
    struct follower fresh = start_follower();
    const uint64_t *versions = follow(&observer.follower);
    CHECK(memcmp(follow(&fresh), versions, sizeof before) == 0);
    release(fresh.feed);
    if (memcmp(versions, shown_state(), sizeof before) == 0)
        return shown_state();
    CHECK(memcmp(versions, scene.after, sizeof before) == 0);
    return scene.after;
}

static void check_stop(void)
{
    check_state(shown_state());
}

/* It has all that a feed was given. Its first commit may reuse the generation of a frame that the
 * dead writer left unfinished. */
static void check_successor(void)
{
    const uint64_t *versions = logged_state();
    check_state(shown_state());
    open_writer();
    check_state(versions);
    put(writer, "other", 1);
    check_state(versions);
    for (int key = 0; key < KEYS; key++) {
        struct snapbus_info info;
        OK(stage(writer, names[key], SMALL, seed_of(key, 0, true)));
        OK(snapbus_commit(writer));
        EQ(read_seed(observer.keys[key], &info), seed_of(key, 0, true));
        CHECK(info.version > SB_MAX(versions[key], before[key]));
        EQ(follow(&observer.follower)[key], info.version);
    }
    erase(writer, "*");
    EQ(status_of(observer.reader).slots, 0);
    EQ(status_of(observer.reader).used, sb_geometry(8).heap_offset);
    release(writer);
}

static bool files_have_changed(void)
{
    static char last[FILE_SIZE + 3 * sizeof(struct stat)];
    char now[sizeof last] = "";
    int fd = open(bus_file(""), O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        OK(read(fd, now, FILE_SIZE));
    sb_close(&fd);
    const char *const suffixes[] = {"", ".sock", ".lock"};
    for (size_t i = 0; i < SB_COUNT(suffixes); i++) {
        struct stat file = {0};
        lstat(bus_file(suffixes[i]), &file);
        CHECK(file.st_size <= FILE_SIZE);
        uint64_t facts[] = {file.st_ino, file.st_mode, (uint64_t)file.st_size};
        memcpy(now + FILE_SIZE + i * sizeof facts, facts, sizeof facts);
    }
    bool changed = memcmp(now, last, sizeof now) != 0;
    memcpy(last, now, sizeof now);
    return changed;
}

/* The way that a whole run has taken, and the number of steps up to each of its changes. */
struct run {
    void (*prepare)(void);
    void (*body)(void);
    uint64_t trail[1 << 20];
    size_t steps[1 << 16];
    int changes;
};

static void kill_at_end(struct run *run, void (*at_stop)(void))
{
    run->prepare();
    pid_t child = trace_start(run->body);
    files_have_changed();
    run->changes = 0;
    for (size_t step = 0; trace_step(child); step++) {
        CHECK(step < SB_COUNT(run->trail));
        CHECK((size_t)run->changes < SB_COUNT(run->steps));
        run->trail[step] = trace_address(child);
        if (at_stop)
            at_stop();
        if (files_have_changed())
            run->steps[run->changes++] = step + 1;
    }
    crash(child);
}

/* Runs it again, and kills it after so many changes. A child that goes another way is replaced by
 * one that is stepped. */
static void kill_after(const struct run *run, int changes)
{
    run->prepare();
    pid_t child = trace_start(run->body);
    bool is_there = !changes || trace_skip(child, run->trail, run->steps[changes - 1]);
    crash(child);
    if (is_there)
        return;
    run->prepare();
    child = trace_start(run->body);
    files_have_changed();
    for (int seen = 0; seen < changes && trace_step(child);)
        seen += files_have_changed();
    crash(child);
}

static void sweep(void (*prepare)(void), void (*body)(void), void (*at_stop)(void),
                  void (*after_death)(void))
{
    static struct run run;
    run.prepare = prepare;
    run.body = body;
    kill_at_end(&run, at_stop);
    after_death();
    CHECK(run.changes >= 5);
    for (int changes = 0; changes <= run.changes; changes++) {
        kill_after(&run, changes);
        after_death();
    }
}

static struct run scene_run;

static void play_scene(struct scene chosen)
{
    scene = chosen;
    scene_run.prepare = prepare_bus;
    scene_run.body = run_operation;
    kill_at_end(&scene_run, NULL);
    check_state(scene.after);
}

static void sweep_scene(struct scene chosen)
{
    play_scene(chosen);
    sweep(prepare_bus, run_operation, check_stop, check_successor);
}

static void publish(void)
{
    char value[SMALL];
    payload_fill(value, SMALL, seed_of(0, BASE + 1, false));
    OK(snapbus_publish(slots[0], value, SMALL));
}

Test(step_writer, a_publish_is_all_or_nothing_at_every_step)
{
    sweep_scene((struct scene){publish, {BASE + 1, BASE, BASE, 0}});
}

/* A filler takes one line and the publish two. So it first ends with the log, and then wraps. */
Test(step_writer, a_publish_is_all_or_nothing_at_every_step_of_passing_the_logs_end)
{
    scene.fillers = 2;
    prepare_bus();
    uint64_t end = observer.reader->region.header->log_newest + SB_LINE;
    uint64_t fillers = scene.fillers + (LOG_SIZE - end) / SB_LINE - 2;
    sweep_scene((struct scene){publish, {BASE + 1, BASE, BASE, 0}, .fillers = fillers});
    sweep_scene((struct scene){publish, {BASE + 1, BASE, BASE, 0}, .fillers = fillers + 1});
}

static void frame(void)
{
    OK(stage_payload(slots[0], SMALL, 0));
    stage_next(1, SMALL);
    stage_next(0, SMALL);
    OK(snapbus_commit(writer));
}

Test(step_writer, a_frame_is_all_or_nothing_at_every_step)
{
    sweep_scene((struct scene){frame, {BASE + 1, BASE + 1, BASE, 0}});
}

static void declare_key(void)
{
    slots[3] = DECLARE(writer, names[3], "bytes");
    stage_next(3, SMALL);
    OK(snapbus_commit(writer));
}

Test(step_writer, a_declare_leaves_readers_a_whole_state_at_every_step)
{
    sweep_scene((struct scene){declare_key, {BASE, BASE, BASE, 1}});
}

static void grow(void)
{
    stage_next(0, LARGE);
    OK(snapbus_commit(writer));
}

Test(step_writer, a_growth_leaves_readers_a_whole_state_at_every_step)
{
    sweep_scene((struct scene){grow, {BASE + 1, BASE, BASE, 0}});
}

static void grow_and_abort(void)
{
    stage_next(0, LARGE);
    snapbus_abort(writer);
}

Test(step_writer, a_growth_that_is_undone_leaves_readers_a_whole_state_at_every_step)
{
    sweep_scene((struct scene){grow_and_abort, {BASE, BASE, BASE, 0}});
}

static void delete_key(void)
{
    OK(snapbus_delete(writer, names[1]));
    OK(snapbus_commit(writer));
}

Test(step_writer, a_delete_is_all_or_nothing_at_every_step)
{
    sweep_scene((struct scene){delete_key, {BASE, 0, BASE, 0}});
}

static void mixed_frame(void)
{
    stage_next(0, SMALL);
    OK(snapbus_delete(writer, names[1]));
    slots[2] = DECLARE(writer, names[2], "u8[48]");
    stage_next(2, SMALL);
    declare_key();
}

static const struct scene mixed = {mixed_frame, {BASE + 1, 0, BASE + 1, 1}, true};

Test(step_writer, a_frame_that_puts_deletes_retypes_and_creates_is_all_or_nothing_at_every_step)
{
    sweep_scene(mixed);
}

static void run_open(void)
{
    trace_begin();
    open_writer();
    trace_end();
    pause();
}

static int changes_until_commit;

static void leave_frame(void)
{
    kill_after(&scene_run, changes_until_commit);
    logged_state();
}

static void sweep_takeover(struct scene chosen, int offset)
{
    play_scene(chosen);
    changes_until_commit = 0;
    for (leave_frame(); logged_state() == before; leave_frame())
        changes_until_commit++;
    changes_until_commit += offset;
    sweep(leave_frame, run_open, check_stop, check_successor);
}

Test(step_writer, a_takeover_undoes_a_frame_that_died_just_before_its_commit_point)
{
    sweep_takeover(mixed, -1);
}

Test(step_writer, a_takeover_finishes_a_frame_that_died_just_after_its_commit_point)
{
    sweep_takeover(mixed, 0);
}

Test(step_writer, a_takeover_fills_the_cell_of_a_publish_that_is_only_in_the_log)
{
    sweep_takeover((struct scene){publish, {BASE + 1, BASE, BASE, 0}}, 0);
}

static void remove_bus(void)
{
    snapbus_remove(NULL);
}

static void check_absent_or_empty(void)
{
    snapbus_reader *reader;
    if (snapbus_reader_open(NULL, NULL, &reader) != -ENOENT) {
        CHECK(reader);
        EQ(get(reader, "a"), ABSENT);
        snapbus_reader_close(reader);
    }
}

static void check_new_bus(void)
{
    check_absent_or_empty();
    open_writer();
    put(writer, "a", 1);
    EQ(get(READER(), "a"), 1);
    release_all();
}

Test(step_writer, a_death_at_any_step_of_creating_a_bus_keeps_no_successor_out)
{
    sweep(remove_bus, run_open, check_absent_or_empty, check_new_bus);
}
