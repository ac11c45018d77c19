/* Reading a list of keys at one generation. */
#include "support/suite.h"

SUITE(read_many);

enum { KEYS = 3, ROOM = 64 };

static char values[KEYS][2 * ROOM];
static struct snapbus_reading readings[KEYS];

static void open_list(snapbus_reader *reader)
{
    const char *const names[KEYS] = {"a", "b", "c"};
    for (int i = 0; i < KEYS; i++)
        readings[i] = (struct snapbus_reading){open_key(reader, names[i]), values[i], ROOM};
}

static uint64_t seed_of(int index)
{
    if (readings[index].info.flags & SNAPBUS_DELETED)
        return ABSENT;
    return payload_check(values[index], readings[index].info.size);
}

/* `changed` has a bit for each key. */
static void expect_changes(unsigned changed)
{
    EQ(snapbus_read_many(readings, KEYS, NULL), __builtin_popcount(changed));
    for (int i = 0; i < KEYS; i++)
        EQ(readings[i].changed, changed >> i & 1);
}

Test(read_many, a_read_of_many_keys_copies_and_reports_only_what_changed)
{
    snapbus_writer *writer = OWN();
    put(writer, "a", 1);
    put(writer, "b", 2);
    snapbus_reader *reader = READER();
    open_list(reader);
    expect_changes(7);
    EQ(seed_of(0), 1);
    EQ(seed_of(1), 2);
    EQ(seed_of(2), ABSENT);
    expect_changes(0);

    memset(values[0], 0, ROOM);
    put(writer, "b", 3);
    put(writer, "other", 4);
    expect_changes(2);
    EQ(seed_of(1), 3);
    EQ(readings[1].info.version, 2);
    EQ(memcmp(values[0], (char[ROOM]){0}, ROOM), 0);

    readings[0].bus_id = 0;
    uint64_t generation;
    EQ(snapbus_read_many(readings, KEYS, &generation), 1);
    EQ(seed_of(0), 1);
    EQ(generation, status_of(reader).generation);
}

Test(read_many, a_read_of_many_keys_follows_keys_that_come_and_go)
{
    snapbus_writer *writer = OWN();
    put(writer, "a", 1);
    open_list(READER());
    expect_changes(7);
    erase(writer, "a");
    put(writer, "c", 2);
    expect_changes(5);
    EQ(seed_of(0), ABSENT);
    EQ(seed_of(2), 2);
    erase(writer, "c");
    put(writer, "c", 3);
    expect_changes(4);
    EQ(seed_of(2), 3);
}

Test(read_many, a_small_buffer_is_named_and_no_change_is_lost_over_it)
{
    snapbus_writer *writer = OWN();
    open_list(READER());
    expect_changes(7);
    put(writer, "a", 1);
    OK(stage(writer, "b", sizeof values[1], 2));
    OK(snapbus_commit(writer));
    FAILS(snapbus_read_many(readings, KEYS, NULL), EMSGSIZE, "larger than its buffer");
    EQ(readings[1].info.size, sizeof values[1]);
    FAILS(snapbus_read_many(readings, KEYS, NULL), EMSGSIZE, "larger than its buffer");
    readings[1].size = sizeof values[1];
    expect_changes(3);
    EQ(seed_of(0), 1);
    EQ(seed_of(1), 2);
}

Test(read_many, an_unchanged_value_turns_stale)
{
    snapbus_writer *writer = OWN();
    snapbus_slot *slot = DECLARE(writer, "a", NULL, .max_age_ns = 200 * SB_MILLISECOND);
    open_list(READER());
    OK(stage_payload(slot, ROOM, 1));
    OK(snapbus_commit(writer));
    expect_changes(7);
    AWAIT(snapbus_read_many(readings, KEYS, NULL) == 0 && readings[0].info.flags == SNAPBUS_STALE);
}

Test(read_many, a_new_bus_with_the_same_versions_is_a_change)
{
    snapbus_writer *writer = OWN();
    put(writer, "a", 1);
    snapbus_reader *reader = READER();
    open_list(reader);
    expect_changes(7);
    release(writer);
    OK(snapbus_remove(NULL));
    put(OWN(), "a", 2);
    EQ(snapbus_read_many(readings, KEYS, NULL), -ESTALE);
    OK(snapbus_reader_reopen(reader));
    expect_changes(7);
    EQ(seed_of(0), 2);
}

Test(read_many, a_bad_list_of_readings_is_refused)
{
    put(OWN(), "a", 1);
    open_list(READER());
    FAILS(snapbus_read_many(readings, 0, NULL), EINVAL, "a list has 1 to");
    readings[2].key = open_key(READER(), "a");
    FAILS(snapbus_read_many(readings, KEYS, NULL), EINVAL, "not all of one reader");
}
