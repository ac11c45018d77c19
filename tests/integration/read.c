/* One key: publishing, reading, history, growth and deletion. */
#include <sys/mman.h>

#include "reader/reader.h"
#include "support/suite.h"

SUITE(read);

Test(read, a_value_comes_with_version_generation_time_and_size)
{
    snapbus_writer *writer = OWN();
    snapbus_key *key = open_key(READER(), "k");
    struct snapbus_info info;
    char value[8];
    put(writer, "other", 1);
    snapbus_slot *slot = DECLARE(writer, "k", "text");
    FAILS(snapbus_read(key, value, sizeof value, &info), ENOENT, "no such key");
    int64_t before_ns = sb_now_ns();
    OK(snapbus_publish(slot, "hello", 6));
    OK(snapbus_read(key, value, sizeof value, &info));
    TEXT_EQ(value, "hello");
    EQ(info.version, 1);
    EQ(info.generation, 2);
    EQ(info.size, 6);
    CHECK(!info.flags);
    CHECK(info.time_ns >= before_ns);
    CHECK(info.time_ns <= sb_now_ns());
    FAILS(snapbus_read(key, value, 5, &info), EMSGSIZE, "larger than the buffer");
    EQ(info.size, 6);
}

Test(read, the_times_of_quick_commits_follow_the_monotonic_clock)
{
    snapbus_slot *slot = DECLARE(OWN(), "k", "bytes");
    snapbus_key *key = open_key(READER(), "k");
    struct snapbus_info info = {0};
    for (int i = 0; i < 500000; i++) {
        int64_t last_ns = info.time_ns;
        int64_t before_ns = sb_now_ns();
        OK(snapbus_publish(slot, NULL, 0));
        OK(snapbus_read(key, NULL, 0, &info));
        CHECK(info.time_ns >= last_ns);
        CHECK(info.time_ns > before_ns - 5 * SB_MICROSECOND);
        CHECK(info.time_ns < sb_now_ns() + 5 * SB_MICROSECOND);
    }
}

Test(read, read_newer_gives_the_newest_however_far_behind)
{
    snapbus_writer *writer = OWN();
    snapbus_key *key = open_key(READER(), "k");
    struct snapbus_info info = {0};
    char value[64];
    EQ(snapbus_read_newer(key, 0, value, sizeof value, &info), 0);
    for (uint64_t behind = 1, version = 0; behind < 12; behind++) {
        for (uint64_t i = 0; i < behind; i++)
            put(writer, "k", ++version);
        EQ(snapbus_read_newer(key, info.version, value, sizeof value, &info), 1);
        EQ(payload_check(value, info.size), version);
        EQ(snapbus_read_newer(key, info.version, value, sizeof value, &info), 0);
    }
}

Test(read, the_mapping_is_read_only_for_good)
{
    put(OWN(), "k", 1);
    snapbus_reader *reader = READER();
    int ends[2];
    OK(pipe(ends));
    EQ(write(ends[1], "x", 1), 1);
    CHECK(read(ends[0], reader->region.header, 1) < 0);
    CHECK(errno == EFAULT);
    CHECK(mprotect(reader->region.header, 4096, PROT_READ | PROT_WRITE) < 0);
    CHECK(errno == EACCES);
    close(ends[0]);
    close(ends[1]);
}

Test(read, history_is_found_by_version_and_by_time)
{
    snapbus_writer *writer = OWN();
    DECLARE(writer, "k", NULL, .depth = 8);
    snapbus_key *key = open_key(READER(), "k");
    struct snapbus_info info;
    int64_t times[21];
    char value[64];
    for (uint64_t version = 1; version <= 20; version++) {
        usleep(10);
        put(writer, "k", version);
        read_seed(key, &info);
        times[version] = info.time_ns;
    }
    for (uint64_t version = 14; version <= 20; version++) {
        OK(snapbus_read_version(key, version, value, sizeof value, &info));
        EQ(payload_check(value, info.size), version);
        OK(snapbus_read_at(key, times[version], value, sizeof value, &info));
        EQ(payload_check(value, info.size), version);
        OK(snapbus_read_at(key, times[version] - 1, value, sizeof value, &info));
        EQ(payload_check(value, info.size), version - 1);
    }
    FAILS(snapbus_read_version(key, 12, value, sizeof value, &info), ENODATA, "history");
    FAILS(snapbus_read_version(key, 21, value, sizeof value, &info), ENODATA, "history");
    FAILS(snapbus_read_at(key, times[13] - 1, value, sizeof value, &info), ENODATA, "history");
}

Test(read, a_value_turns_stale_at_its_maximum_age)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    DECLARE(writer, "brief", NULL, .max_age_ns = SB_MILLISECOND);
    DECLARE(writer, "fresh", NULL, .max_age_ns = 3600 * SB_SECOND);
    put(writer, "fresh", 1);
    put(writer, "brief", 1);
    snapbus_key *brief = open_key(reader, "brief");
    struct snapbus_info info;
    AWAIT(read_seed(brief, &info) && (info.flags & SNAPBUS_STALE));
    CHECK(sb_now_ns() - info.time_ns > SB_MILLISECOND);
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    OK(snapbus_snapshot_refresh(snapshot));
    EQ(snapbus_snapshot_find(snapshot, "brief")->info.flags, SNAPBUS_STALE);
    EQ(snapbus_snapshot_find(snapshot, "fresh")->info.flags, 0);
}

Test(read, a_handle_follows_growth_deletion_and_recreation)
{
    snapbus_writer *writer = OWN();
    snapbus_key *key = open_key(READER(), "k");
    snapbus_slot *slot = DECLARE(writer, "k", "bytes");
    struct snapbus_info info = {0};
    for (size_t size = 8; size < 20 << 20; size *= 5) {
        uint64_t before = info.version;
        OK(stage_payload(slot, size, size));
        OK(snapbus_commit(writer));
        EQ(read_seed(key, &info), size);
        EQ(info.size, size);
        CHECK(info.version > before);
        if (size == 1000) {
            erase(writer, "k");
            EQ(read_seed(key, &(struct snapbus_info){0}), ABSENT);
        }
    }
}

Test(read, a_borrow_is_aligned_and_holds_until_it_is_overwritten)
{
    snapbus_writer *writer = OWN();
    snapbus_key *key = open_key(READER(), "k");
    const void *value;
    struct snapbus_info info;
    FAILS(snapbus_borrow_check(key), EAGAIN, "overwritten");
    put(writer, "k", 7);
    EQ(snapbus_borrow(key, 0, &value, &info), 1);
    EQ((uintptr_t)value % 16, 0);
    for (int i = 0; i < 3; i++)
        put(writer, "k", 8);
    EQ(payload_check(value, info.size), 7);
    OK(snapbus_borrow_check(key));
    put(writer, "k", 9);
    FAILS(snapbus_borrow_check(key), EAGAIN, "overwritten");
    EQ(snapbus_borrow(key, info.version, &value, &info), 1);
    erase(writer, "k");
    FAILS(snapbus_borrow_check(key), EAGAIN, "overwritten");
}

Test(read, a_typed_handle_refuses_another_type)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_key *key;
    float pair[2] = {1, 2};
    OK(snapbus_publish(DECLARE(writer, "k", "{x:f32,y:f32}"), pair, sizeof pair));
    FAILS(snapbus_key_open(reader, "k", "f64", &key), EPROTOTYPE, "{x:f32,y:f32}, not f64");
    OK(snapbus_key_open(reader, "k", "{ x: f32, y: f32 }", &key));
    OK(snapbus_read(key, pair, sizeof pair, NULL));
    OK(snapbus_publish(DECLARE(writer, "k", "u64"), pair, sizeof pair));
    FAILS(snapbus_read(key, pair, sizeof pair, NULL), EPROTOTYPE, "u64");
    snapbus_key_close(key);
}

Test(read, a_removed_bus_is_stale_and_one_call_reopens_it)
{
    snapbus_reader *reader = READER(.flags = SNAPBUS_LAZY);
    snapbus_key *key = open_key(reader, "k");
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    uint64_t id = 0;
    for (uint64_t round = 1; round <= 3; round++) {
        FAILS(snapbus_read(key, NULL, 0, NULL), ESTALE, "reopen");
        FAILS(snapbus_snapshot_refresh(snapshot), ESTALE, "reopen");
        snapbus_writer *writer = OWN();
        put(writer, "k", round);
        OK(snapbus_reader_reopen(reader));
        EQ(read_seed(key, &(struct snapbus_info){0}), round);
        EQ(snapbus_snapshot_refresh(snapshot), 1);
        CHECK(status_of(reader).bus_id != id);
        id = status_of(reader).bus_id;
        FAILS(snapbus_remove(NULL), EBUSY, text("pid %d", getpid()));
        release(writer);
        OK(snapbus_remove(NULL));
    }
}

Test(read, a_handle_without_a_type_can_learn_the_type_of_what_it_read)
{
    snapbus_writer *writer = OWN();
    snapbus_key *key = open_key(READER(), "k");
    struct snapbus_info info;
    uint64_t first_version;
    char type[8];
    FAILS(snapbus_key_type(key, type, sizeof type, NULL), ENOENT, "no such key");
    const char *types[] = {"u32", "u32", "u8[4]"};
    for (size_t i = 0; i < SB_COUNT(types); i++) {
        OK(snapbus_publish(DECLARE(writer, "k", types[i]), "abc", 4));
        OK(snapbus_read(key, type, 4, &info));
        OK(snapbus_key_type(key, type, sizeof type, &first_version));
        TEXT_EQ(type, types[i]);
        EQ(first_version, i < 2 ? 1 : 3);
        EQ(info.first_version, first_version);
    }
    FAILS(snapbus_key_type(key, type, 5, NULL), EMSGSIZE, "longer");
}

static uint64_t next_seed(snapbus_key *key, struct snapbus_cursor *cursor)
{
    char value[64];
    if (!OK(snapbus_read_next(key, cursor, value, sizeof value, NULL)))
        return ABSENT;
    return payload_check(value, sizeof value);
}

Test(read, a_cursor_gives_each_version_once_and_counts_the_lost_ones)
{
    snapbus_writer *writer = OWN();
    snapbus_key *key = open_key(READER(), "k");
    struct snapbus_cursor cursor = {0};
    EQ(next_seed(key, &cursor), ABSENT);
    for (uint64_t seed = 1; seed <= 7; seed++)
        put(writer, "k", seed);
    FAILS(snapbus_read_next(key, &cursor, NULL, 0, NULL), EMSGSIZE, "larger");
    EQ(cursor.version, 0);
    EQ(next_seed(key, &cursor), 4);
    EQ(cursor.lost, 3);

    /* The second staged value takes the cell of version 5. */
    put(writer, "k", 8);
    OK(stage(writer, "k", 64, 9));
    for (uint64_t seed = 6; seed <= 8; seed++)
        EQ(next_seed(key, &cursor), seed);
    EQ(next_seed(key, &cursor), ABSENT);
    EQ(cursor.lost, 4);
}

Test(read, a_cursor_follows_its_key_through_deletion_and_to_a_new_bus)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_key *key = open_key(reader, "k");
    struct snapbus_cursor cursor = {0};
    put(writer, "k", 1);
    EQ(next_seed(key, &cursor), 1);
    for (uint64_t seed = 0; seed < 9; seed++)
        put(writer, "other", seed);
    erase(writer, "*");
    put(writer, "k", 2);
    EQ(next_seed(key, &cursor), 2);

    release(writer);
    OK(snapbus_remove(NULL));
    put(OWN(), "k", 3);
    OK(snapbus_reader_reopen(reader));
    EQ(next_seed(key, &cursor), 3);
    EQ(cursor.lost, 0);
}

Test(read, a_snapshot_tells_the_generations_of_the_whole_bus)
{
    snapbus_writer *writer = OWN();
    snapbus_snapshot *snapshot = SNAPSHOT(READER(), "k");
    put(writer, "k", 1);
    put(writer, "other", 1);
    erase(writer, "other");
    put(writer, "other", 2);
    OK(snapbus_snapshot_refresh(snapshot));
    EQ(snapbus_snapshot_generation(snapshot), 1);
    EQ(snapbus_snapshot_deleted_generation(snapshot), 3);
    EQ(snapbus_snapshot_bus_generation(snapshot), 4);
}

Test(read, a_deletion_keeps_its_generation_when_another_key_takes_its_place)
{
    snapbus_writer *writer = OWN();
    snapbus_snapshot *snapshot = SNAPSHOT(READER(), "k");
    for (size_t size = 64; size <= 1000; size += 936) {
        put(writer, "later", 1);
        put(writer, "k", 1);
        EQ(snapbus_snapshot_refresh(snapshot), 1);
        erase(writer, "k");
        uint64_t deleted_at = snapbus_snapshot_generation(snapshot) + 1;
        const char *successor = text("successor of %zu", size);
        put(writer, successor, 1);
        /* First an unrelated deletion follows, and then the successor moves to a larger block. */
        if (size == 64)
            OK(snapbus_delete(writer, "later"));
        OK(stage(writer, successor, size, 2));
        OK(snapbus_commit(writer));
        EQ(snapbus_snapshot_refresh(snapshot), 1);
        EQ(snapbus_snapshot_change(snapshot, 0)->info.generation, deleted_at);
        EQ(snapbus_snapshot_generation(snapshot), deleted_at);
    }
}
