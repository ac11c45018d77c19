/* Frames, limits and space, for an owner. */
#include "region/index.h"
#include "support/suite.h"
#include "writer/writer.h"

SUITE(write);

Test(write, a_frame_shows_at_its_commit_and_never_after_an_abort)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    put(writer, "old/a", 1);
    put(writer, "old/b", 1);
    for (int committed = 0; committed < 2; committed++) {
        OK(snapbus_delete(writer, "old/*"));
        OK(stage(writer, "old/b", 5000, 2));
        OK(stage(writer, "new", 8, 3));
        EQ(get(reader, "old/a"), 1);
        EQ(get(reader, "old/b"), 1);
        if (!committed)
            snapbus_abort(writer);
        OK(snapbus_commit(writer));
        EQ(get(reader, "new"), committed ? 3 : ABSENT);
    }
    EQ(get(reader, "old/a"), ABSENT);
    EQ(get(reader, "old/b"), 2);
    EQ(status_of(reader).generation, 3);
}

Test(write, a_failed_step_fails_its_whole_frame)
{
    snapbus_writer *writer = OWN();
    OK(stage(writer, "good", 8, 1));
    FAILS(snapbus_stage(DECLARE(writer, "n", "u32"), "12345", 5), EMSGSIZE, "its type takes 4");
    FAILS(snapbus_commit(writer), EMSGSIZE, "'n'");
    EQ(get(READER(), "good"), ABSENT);
    OK(snapbus_expect(writer, "good", 4));
    FAILS(snapbus_commit(writer), ECANCELED, "has version 0, not 4");
    put(writer, "good", 2);
}

Test(write, limits_are_refused_by_name)
{
    snapbus_writer *writer = OWN(.size = 1 << 20, .max_slots = 2);
    snapbus_slot *slot;
    char key[SNAPBUS_KEY_MAX + 2] = "";
    memset(key, 'k', SNAPBUS_KEY_MAX);
    put(writer, key, 1);
    key[SNAPBUS_KEY_MAX] = 'k';
    FAILS(snapbus_declare(writer, key, NULL, NULL, &slot), EINVAL, "255");
    FAILS(snapbus_declare(writer, "", NULL, NULL, &slot), EINVAL, "empty");
    FAILS(snapbus_declare(writer, "a\xff", NULL, NULL, &slot), EINVAL, "UTF-8");
    FAILS(snapbus_declare(writer, "a*", NULL, NULL, &slot), EINVAL, "*");
    FAILS(snapbus_declare(writer, "a", NULL, OPTIONS(slot, .depth = 1), &slot), EINVAL, "depth");
    slot = DECLARE(writer, "größe", NULL);
    FAILS(snapbus_publish(slot, key, SNAPBUS_VALUE_MAX + 1U), EMSGSIZE, "1 GiB");
    FAILS(snapbus_publish(slot, key, 1 << 20), ENOSPC, "no room for 'größe'");
    FAILS(snapbus_declare(writer, "third", NULL, NULL, &slot), ENOSPC, "limit of 2 slots");
    FAILS(snapbus_writer_open("a/b", NULL, &writer), EINVAL, "letters");
}

Test(write, options_of_older_and_newer_programs_work)
{
    struct {
        struct snapbus_writer_options known;
        uint64_t future;
    } newer = {{sizeof newer, .max_slots = 5}, 1};
    snapbus_writer *writer;
    FAILS(snapbus_writer_open(NULL, &newer.known, &writer), E2BIG, "");
    newer.future = 0;
    own_bus(&newer.known);
    struct snapbus_status older = {offsetof(struct snapbus_status, slots), .slots = 77};
    OK(snapbus_reader_status(READER(), &older));
    EQ(older.max_slots, 5);
    EQ(older.slots, 77);
}

Test(write, without_time_stamps_nothing_has_a_time)
{
    put(OWN(.flags = SNAPBUS_NO_TIME), "k", 1);
    struct snapbus_info info;
    read_seed(open_key(READER(), "k"), &info);
    EQ(info.time_ns, 0);
}

/* The work of a look-up is the buckets that it passes, so this counts those and takes no time. */
static uint64_t crowded_buckets(const snapbus_writer *writer)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i <= writer->store.region.bucket_mask; i++)
        count += writer->store.region.buckets[i].passed != 0;
    return count;
}

Test(write, a_million_keys_come_and_go_in_a_small_bus)
{
    enum { LIVE = 1000 };
    snapbus_writer *writer = OWN(.size = 16 << 20, .max_slots = 1024);
    snapbus_reader *reader = READER();
    uint64_t empty = status_of(reader).used;
    uint64_t random = 1;
    for (int i = 0; i < 1000000 + LIVE; i++) {
        OK(snapbus_delete(writer, text("key/%d", i - LIVE)));
        OK(stage(writer, text("key/%d", i), 8 + random_below(&random, 8U << i % 12), (uint64_t)i));
        OK(snapbus_commit(writer));
    }
    for (int i = 0; i < LIVE; i++)
        EQ(get(reader, text("key/%d", 1000000 + i)), 1000000 + i);
    /* By the bus's seed, 51 of the 256 give or take 6. An index that decays crowds nearly all. */
    CHECK(crowded_buckets(writer) < (writer->store.region.bucket_mask + 1) / 2);
    erase(writer, "*");
    EQ(crowded_buckets(writer), 0);
    EQ(status_of(reader).used, empty);
    OK(stage(writer, "large", 3 << 20, 1));
}

Test(write, a_million_slots_fit_in_512_mib)
{
    enum { COUNT = 1000000 };
    snapbus_writer *writer = OWN(.size = 512 << 20, .max_slots = COUNT);
    for (int i = 0; i < COUNT; i++) {
        snapbus_slot *slot = DECLARE(writer, text("key/%d", i), "u8[64]", .depth = 2);
        OK(stage_payload(slot, 64, (uint64_t)i));
        release(slot);
    }
    OK(snapbus_commit(writer));
    EQ(get(READER(), "key/999999"), COUNT - 1);
}
