/* A reader with SNAPBUS_FOLLOW moves to each new bus by itself. */
#include "support/suite.h"

SUITE(follow);

static snapbus_writer *writer;

static snapbus_reader *follow_first_bus(void)
{
    writer = OWN();
    put(writer, "k", 1);
    put(writer, "k", 2);
    return READER(SNAPBUS_FOLLOW);
}

static void remove_bus(void)
{
    release(writer);
    OK(snapbus_remove(NULL));
}

static void replace_bus(uint64_t seed)
{
    remove_bus();
    writer = OWN();
    put(writer, "k", seed);
}

Test(follow, a_read_gives_the_value_of_the_new_bus)
{
    snapbus_key *key = open_key(follow_first_bus(), "k");
    EQ(read_seed(key, &(struct snapbus_info){0}), 2);
    replace_bus(7);
    EQ(read_seed(key, &(struct snapbus_info){0}), 7);
}

Test(follow, a_read_finds_no_value_while_there_is_no_bus)
{
    snapbus_key *key = open_key(follow_first_bus(), "k");
    char value[64];
    remove_bus();
    FAILS(snapbus_read(key, value, sizeof value, NULL), ENOENT, "there is no bus");
    EQ(snapbus_read_newer(key, 0, value, sizeof value, NULL), 0);
}

Test(follow, a_cursor_starts_again_on_the_new_bus)
{
    snapbus_key *key = open_key(follow_first_bus(), "k");
    struct snapbus_cursor cursor = {0};
    struct snapbus_info info;
    char value[64];
    while (OK(snapbus_read_next(key, &cursor, value, sizeof value, &info)))
        continue;
    replace_bus(7);
    EQ(snapbus_read_next(key, &cursor, value, sizeof value, &info), 1);
    EQ(payload_check(value, info.size), 7);
    EQ(cursor.lost, 0);
}

Test(follow, a_list_of_readings_gets_the_values_of_the_new_bus)
{
    char value[64];
    struct snapbus_reading reading = {open_key(follow_first_bus(), "k"), value, sizeof value};
    EQ(snapbus_read_many(&reading, 1, NULL), 1);
    replace_bus(7);
    EQ(snapbus_read_many(&reading, 1, NULL), 1);
    EQ(payload_check(value, reading.info.size), 7);
}

Test(follow, the_status_and_a_keys_type_are_those_of_the_new_bus)
{
    snapbus_reader *reader = follow_first_bus();
    snapbus_key *key = open_key(reader, "k");
    uint64_t first_id = status_of(reader).bus_id;
    replace_bus(7);
    CHECK(status_of(reader).bus_id != first_id);
    replace_bus(8);
    char type[16];
    OK(snapbus_key_type(key, type, sizeof type, NULL));
    TEXT_EQ(type, "bytes");
}

Test(follow, a_refresh_lists_how_the_new_bus_differs)
{
    snapbus_reader *reader = follow_first_bus();
    put(writer, "old", 1);
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    OK(snapbus_snapshot_refresh(snapshot));
    replace_bus(7);
    EQ(snapbus_snapshot_refresh(snapshot), 2);
    CHECK(!snapbus_snapshot_find(snapshot, "old"));
    EQ(snapbus_snapshot_bus_id(snapshot), status_of(reader).bus_id);
}

Test(follow, a_watch_waits_for_a_bus_and_reports_each_new_one)
{
    snapbus_reader *reader = READER(SNAPBUS_LAZY | SNAPBUS_FOLLOW);
    snapbus_watch *watch = WATCH(reader, "k");
    EQ(snapbus_watch_wait(watch, 0), 0);
    writer = OWN();
    put(writer, "k", 1);
    CHECK(OK(snapbus_watch_wait(watch, PATIENCE_NS)) & SNAPBUS_KEYS_CHANGED);
    replace_bus(7);
    AWAIT(OK(snapbus_watch_wait(watch, SB_TICK_NS)) & SNAPBUS_KEYS_CHANGED);
    EQ(get(reader, "k"), 7);
}

Test(follow, a_read_of_a_newer_value_gives_each_value_of_a_bus_whose_versions_start_again)
{
    writer = OWN();
    for (uint64_t seed = 1; seed <= 5; seed++)
        put(writer, "k", seed);
    snapbus_reader *reader = READER();
    snapbus_key *key = open_key(reader, "k");
    snapbus_key *borrowing = open_key(reader, "k");
    struct snapbus_info info;
    char value[64];
    EQ(snapbus_read_newer(key, 0, value, sizeof value, &info), 1);
    replace_bus(7);
    OK(snapbus_reader_reopen(reader));
    EQ(snapbus_borrow(borrowing, info.version, &(const void *){NULL}, NULL), 1);
    FAILS(snapbus_read_newer(key, info.version, value, 1, NULL), EMSGSIZE, "buffer");
    for (uint64_t seed = 7; seed < 10; put(writer, "k", ++seed)) {
        EQ(snapbus_read_newer(key, info.version, value, sizeof value, &info), 1);
        EQ(payload_check(value, info.size), seed);
        EQ(snapbus_read_newer(key, info.version, value, sizeof value, &info), 0);
    }
}

Test(follow, a_read_of_a_newer_value_repeats_nothing_from_a_bus_that_was_restored)
{
    const char *state = strdupa(scratch_file("state"));
    pid_t daemon = DAEMON("--state", state);
    put(CONNECT(), "k", 1);
    snapbus_key *key = open_key(READER(SNAPBUS_FOLLOW), "k");
    struct snapbus_info info;
    char value[64];
    EQ(snapbus_read_newer(key, 0, value, sizeof value, &info), 1);
    stop_daemon(daemon);
    OK(snapbus_remove(NULL));
    DAEMON("--state", state);
    EQ(snapbus_read_newer(key, info.version, value, sizeof value, &info), 0);
    EQ(read_seed(key, &info), 1);
}
