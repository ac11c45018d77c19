/* Arrays that vary, and records that gain fields. */
#include "support/suite.h"

SUITE(types);

static void check_lengths(snapbus_writer *writer)
{
    static char value[5000];
    snapbus_key *key = open_key(READER(), "cloud");
    snapbus_slot *slot = DECLARE(writer, "cloud", "{t:u64,n:u8,points:f32[][3]}");
    const size_t sizes[] = {12, 12 + 400 * 12, 24};
    for (size_t i = 0; i < SB_COUNT(sizes); i++)
        OK(snapbus_publish(slot, value, sizes[i]));
    FAILS(snapbus_publish(slot, value, 16), EMSGSIZE, "takes 12 and then 12 for each element");
    FAILS(snapbus_publish(slot, value, 0), EMSGSIZE, "'cloud' has 0 bytes");
    OK(snapbus_flush(writer, 0, NULL));

    snapbus_slot *untyped = DECLARE(writer, "cloud", NULL);
    int r = snapbus_publish(untyped, value, 4999);
    FAILS(r < 0 ? r : snapbus_flush(writer, 0, NULL), EMSGSIZE, "for each element");
    OK(snapbus_publish(untyped, value, 36));
    OK(snapbus_flush(writer, 0, NULL));
    for (size_t i = 0; i < SB_COUNT(sizes); i++) {
        struct snapbus_info info;
        OK(snapbus_read_version(key, i + 1, value, sizeof value, &info));
        EQ(info.size, sizes[i]);
        EQ(info.first_version, 1);
    }
    release_all();
}

Test(types, a_new_length_keeps_the_history_and_a_wrong_size_is_named)
{
    check_lengths(OWN());
    OK(snapbus_remove(NULL));
    DAEMON();
    check_lengths(CONNECT());
}

#define THREE "{a:u32,b:u32,c:u32"

static _Atomic uint32_t *seen;

static void check_three(const uint32_t *value, uint32_t size)
{
    EQ(size, 12);
    EQ(value[1], value[0] + 1);
    EQ(value[2], value[0] + 2);
}

static void read_three_fields(void)
{
    snapbus_reader *reader = READER();
    snapbus_key *key;
    snapbus_snapshot *snapshot;
    uint32_t value[3];
    uint32_t listed[3];
    OK(snapbus_key_open(reader, "k", THREE ", ... }", &key));
    OK(snapbus_snapshot_open(reader, NULL, 0, OPTIONS(snapshot, .type = THREE ",...}"), &snapshot));
    struct snapbus_reading reading = {key, listed, sizeof listed};
    while (*seen != UINT32_MAX) {
        struct snapbus_info info;
        OK(snapbus_read(key, value, sizeof value, &info));
        check_three(value, info.size);
        OK(snapbus_read_many(&reading, 1, NULL));
        check_three(listed, reading.info.size);
        OK(snapbus_snapshot_refresh(snapshot));
        const struct snapbus_item *item = snapbus_snapshot_find(snapshot, "k");
        check_three(item->value, item->info.size);
        uint32_t before = *seen;
        if (before != UINT32_MAX)
            atomic_compare_exchange_strong(seen, &before, value[0]);
    }
}

Test(types, a_reader_goes_on_while_its_record_gains_fields)
{
    const struct {
        const char *type;
        size_t size;
    } writers[] = {{THREE "}", 12},
                   {THREE ",d:u32}", 16},
                   {THREE ",d:u8[500]}", 512},
                   {THREE ",d:u32[]}", 20}};
    seen = shared_memory(sizeof *seen);
    pid_t reader = 0;
    for (uint32_t number = 1; number <= 40; number++) {
        uint32_t value[128] = {number, number + 1, number + 2, 7};
        snapbus_writer *writer = OWN();
        size_t which = (number - 1) % SB_COUNT(writers);
        OK(snapbus_publish(DECLARE(writer, "k", writers[which].type), value, writers[which].size));
        release(writer);
        reader = reader ? reader : start(read_three_fields);
        AWAIT(*seen == number);
    }
    *seen = UINT32_MAX;
    join(reader);
}

Test(types, a_record_that_may_gain_fields_accepts_no_other_change)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_slot *slot;
    snapbus_snapshot *snapshot;
    FAILS(snapbus_declare(writer, "k", THREE ",...}", NULL, &slot), EINVAL, "only for readers");
    OK(snapbus_snapshot_open(reader, NULL, 0, OPTIONS(snapshot, .type = THREE ",...}"), &snapshot));
    const char *const others[] = {"{a:u32,b:u32}", THREE "[2]}", "{a:u32,b:u32,c:i32}",
                                  "{a:u32,b:u32,c:{c:u32}}"};
    for (size_t i = 0; i < SB_COUNT(others); i++) {
        snapbus_type *type;
        OK(snapbus_type_open(others[i], &type));
        OK(snapbus_publish(DECLARE(writer, "k", others[i]), (char[32]){0},
                           snapbus_type_layout(type)->size));
        snapbus_type_close(type);
        FAILS(snapbus_key_open(reader, "k", THREE ",...}", &(snapbus_key *){NULL}), EPROTOTYPE,
              "field 'c'");
        FAILS(snapbus_snapshot_refresh(snapshot), EPROTOTYPE, "field 'c'");
    }
    OK(snapbus_publish(DECLARE(writer, "k", THREE "}"), (char[12]){0}, 12));
    EQ(snapbus_snapshot_refresh(snapshot), 1);
    snapbus_snapshot_close(snapshot);
}

Test(types, a_value_that_is_taken_from_a_snapshot_stays_whole)
{
    snapbus_writer *writer = OWN();
    snapbus_snapshot *snapshot = SNAPSHOT(READER(), "k");
    const size_t sizes[] = {16, 100000, 100000, 16, 300000};
    void *taken[SB_COUNT(sizes)];
    for (size_t i = 0; i < SB_COUNT(sizes); i++) {
        OK(stage(writer, "k", sizes[i], i + 1));
        OK(snapbus_commit(writer));
        EQ(snapbus_snapshot_refresh(snapshot), 1);
        const void *place = snapbus_snapshot_find(snapshot, "k")->value;
        OK(snapbus_snapshot_take(snapshot, "k", &taken[i]));
        EQ(taken[i] == place, i > 0);
        DECLARE(writer, "k", NULL, .capacity = 2 * sizes[i]);
        EQ(snapbus_snapshot_refresh(snapshot), 0);
    }
    for (size_t i = 0; i < SB_COUNT(sizes); i++) {
        EQ(payload_check(taken[i], sizes[i]), i + 1);
        free(taken[i]);
    }
    FAILS(snapbus_snapshot_take(snapshot, "k", taken), ENOENT, "no value");
}

static void check_that_a_type_is_kept(snapbus_writer *writer)
{
    snapbus_slot *keeping = DECLARE(writer, "k", "u64", .flags = SNAPBUS_KEEP_TYPE);
    OK(snapbus_publish(keeping, &(uint64_t){1}, 8));
    OK(snapbus_publish(DECLARE(writer, "k", "f64"), &(double){2}, 8));
    int r = snapbus_publish(keeping, &(uint64_t){3}, 8);
    FAILS(r < 0 ? r : snapbus_flush(writer, 0, NULL), EPROTOTYPE, "has the type f64, not u64");
    double value;
    OK(snapbus_read(open_key(READER(), "k"), &value, sizeof value, NULL));
    CHECK(value == 2);
    erase(writer, "k");
    OK(snapbus_publish(keeping, &(uint64_t){4}, 8));
    OK(snapbus_flush(writer, 0, NULL));
}

Test(types, an_owners_slot_that_keeps_the_type_changes_no_other_type)
{
    check_that_a_type_is_kept(OWN());
}

Test(types, a_producers_slot_that_keeps_the_type_changes_no_other_type)
{
    DAEMON();
    check_that_a_type_is_kept(CONNECT());
}
