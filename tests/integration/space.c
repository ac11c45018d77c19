/* The heap over a long life: space comes back, slots shrink, and blocks move together. */
#include "region/layout.h"
#include "support/suite.h"

SUITE(space);

enum { KIB = 1 << 10, MIB = 1 << 20 };

static void put_size(snapbus_writer *writer, const char *key, size_t size, uint64_t seed)
{
    OK(stage(writer, key, size, seed));
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, 0, NULL));
}

static uint32_t capacity_of(snapbus_reader *reader, const char *key)
{
    snapbus_snapshot *snapshot = SNAPSHOT(reader, key);
    OK(snapbus_snapshot_refresh(snapshot));
    uint32_t capacity = snapbus_snapshot_find(snapshot, key)->capacity;
    release(snapshot);
    return capacity;
}

static void check_history(snapbus_reader *reader, const char *name, uint64_t from, uint64_t to)
{
    static char value[MIB];
    snapbus_key *key = open_key(reader, name);
    for (uint64_t version = from; version <= to; version++) {
        struct snapbus_info info;
        OK(snapbus_read_version(key, version, value, sizeof value, &info));
        EQ(payload_check(value, info.size), version);
    }
    release(key);
}

Test(space, an_aborted_frame_gives_back_what_it_grew)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    for (uint64_t seed = 1; seed <= 3; seed++)
        put(writer, "old", seed);
    uint64_t used = status_of(reader).used;
    snapbus_slot *unwritten = DECLARE(writer, "new", "bytes");
    OK(stage(writer, "old", KIB, 9));
    OK(stage(writer, "old", MIB, 9));
    OK(stage_payload(unwritten, MIB, 9));
    snapbus_abort(writer);
    EQ(status_of(reader).used, used);
    check_history(reader, "old", 1, 3);
    OK(stage_payload(unwritten, 8, 7));
    OK(snapbus_commit(writer));
    EQ(get(reader, "new"), 7);
}

Test(space, a_refused_frame_gives_back_what_it_grew)
{
    DAEMON("--size", "16M");
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    for (int i = 0; i < 100; i++)
        put(writer, text("k%d", i), 1);
    uint64_t used = status_of(reader).used;
    OK(stage_payload(DECLARE(writer, "k99", "bytes", .depth = 1024), 8, 2));
    for (int i = 0; i < 99; i++)
        OK(stage(writer, text("k%d", i), 64 * KIB, 2));
    OK(snapbus_commit(writer));
    FAILS(snapbus_flush(writer, 0, NULL), ENOSPC, "the bus is full");
    EQ(status_of(reader).used, used);
    EQ(get(reader, "k0"), 1);
}

/* Both keys were once large. One was declared with a capacity. */
static void leave_large_slots(snapbus_writer *writer)
{
    snapbus_slot *declared = DECLARE(writer, "declared", "bytes", .capacity = 100 * KIB);
    OK(stage_payload(declared, 400 * KIB, 1));
    put_size(writer, "grown", 400 * KIB, 1);
    release(declared);
    for (uint64_t seed = 2; seed <= 5; seed++) {
        put(writer, "grown", seed);
        put(writer, "declared", seed);
    }
}

static void check_shrinking(snapbus_writer *writer)
{
    snapbus_reader *reader = READER();
    EQ(capacity_of(reader, "grown"), 400 * KIB);
    put_size(writer, "new", 700 * KIB, 1);
    EQ(capacity_of(reader, "grown"), 64);
    EQ(capacity_of(reader, "declared"), 100 * KIB);
    EQ(get(reader, "declared"), 5);
}

Test(space, a_slot_shrinks_to_its_declared_capacity_when_space_is_short)
{
    snapbus_writer *writer = OWN(.size = 4 * MIB, .max_slots = 8);
    leave_large_slots(writer);
    release(writer);
    check_shrinking(OWN());
    check_history(READER(), "grown", 2, 5);
}

Test(space, a_state_file_keeps_a_declared_capacity_apart_from_a_grown_one)
{
    const char *state = strdupa(scratch_file("state"));
    pid_t daemon = DAEMON("--size", "4M", "--max-slots", "8", "--state", state);
    leave_large_slots(CONNECT());
    release_all();
    stop_daemon(daemon);
    OK(snapbus_remove(NULL));
    DAEMON("--size", "4M", "--max-slots", "8", "--state", state);
    check_shrinking(CONNECT());
}

Test(space, a_slot_shrinks_even_if_that_takes_many_new_pages)
{
    DAEMON("--size", "16M", "--max-slots", "8");
    snapbus_writer *writer = CONNECT();
    put_size(writer, "a", 2 * MIB, 1);
    for (uint64_t seed = 2; seed <= 5; seed++)
        put_size(writer, "a", 512 * KIB, seed);
    put_size(writer, "b", 2 * MIB, 1);
    check_history(READER(), "a", 2, 5);
}

static const void *address_of(snapbus_key *key)
{
    const void *value;
    EQ(snapbus_borrow(key, 0, &value, NULL), 1);
    return value;
}

Test(space, small_blocks_keep_out_of_the_space_of_large_ones)
{
    snapbus_writer *writer = OWN(.size = 16 * MIB, .max_slots = 64);
    for (int i = 0; i < 15; i++) {
        put_size(writer, text("large/%d", i), 256 * KIB, 1);
        put(writer, text("small/%d", i), 1);
    }
    snapbus_key *key = open_key(READER(), "small/7");
    const void *before = address_of(key);
    erase(writer, "large/*");
    put_size(writer, "huge", 3 * MIB, 1);
    CHECK(address_of(key) == before);
}

static void fill_and_thin_out(snapbus_writer *writer, size_t size)
{
    int count = 0;
    for (; stage(writer, text("%d/%d", count % 4, count), size, 1) == 0; count++)
        OK(snapbus_commit(writer));
    snapbus_abort(writer);
    for (int part = 1; part < 4; part++)
        erase(writer, text("%d/*", part));
}

Test(space, blocks_move_to_join_the_free_space)
{
    snapbus_writer *writer = OWN(.size = MIB, .max_slots = 4096);
    snapbus_reader *reader = READER();
    fill_and_thin_out(writer, 64);
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "0/*");
    int count = OK(snapbus_snapshot_refresh(snapshot));
    snapbus_slot *staged = DECLARE(writer, "0/0", NULL);
    OK(stage_payload(staged, 64, 2));
    put_size(writer, "large", 100 * KIB, 3);
    EQ(snapbus_snapshot_refresh(snapshot), 1);
    for (int i = 0; i < count; i++)
        EQ(get(reader, text("0/%d", 4 * i)), i ? 1 : 2);
}

static const char *long_type(int number)
{
    return text("{a%0300d:u64[8]}", number);
}

Test(space, keys_share_a_type_until_the_last_of_them_goes)
{
    snapbus_writer *writer = OWN(.size = MIB);
    snapbus_reader *reader = READER();
    uint64_t used[4] = {status_of(reader).used};
    for (int i = 1; i < 4; i++) {
        OK(stage_payload(DECLARE(writer, text("k%d", i), long_type(0)), 64, 1));
        OK(snapbus_commit(writer));
        used[i] = status_of(reader).used;
        release(writer);
        writer = OWN();
    }
    uint64_t a_key = used[2] - used[1];
    EQ(used[3] - used[2], a_key);
    EQ(used[1] - used[0], a_key + sb_stored_type_size((uint32_t)strlen(long_type(0))));
    erase(writer, "*");
    EQ(status_of(reader).used, used[0]);
}

Test(space, types_move_to_join_the_free_space)
{
    snapbus_writer *writer = OWN(.size = MIB, .max_slots = 2048);
    snapbus_reader *reader = READER();
    int count = 0;
    for (; status_of(reader).used < MIB - 4 * KIB; count++) {
        snapbus_slot *slot = DECLARE(writer, text("%d/%d", count % 4, count), long_type(count));
        OK(stage_payload(slot, 64, 1));
        OK(snapbus_commit(writer));
        release(slot);
    }
    snapbus_key *keys[2048];
    for (int i = 0; i < count; i += 4) {
        keys[i] = open_key(reader, text("0/%d", i));
        EQ(read_seed(keys[i], &(struct snapbus_info){0}), 1);
    }
    for (int part = 1; part < 4; part++)
        erase(writer, text("%d/*", part));
    put_size(writer, "large", 100 * KIB, 3);
    for (int i = 0; i < count; i += 4) {
        char type[400];
        OK(snapbus_key_type(keys[i], type, sizeof type, NULL));
        TEXT_EQ(type, long_type(i));
    }
}

Test(space, an_error_tells_scattered_space_from_a_full_bus)
{
    snapbus_writer *writer = OWN(.size = MIB, .max_slots = 4096);
    fill_and_thin_out(writer, 64);
    FAILS(stage(writer, "large", 200 * KIB, 1), ENOSPC, "the bus is full");
    snapbus_abort(writer);
    /* Staged keys cannot move. */
    for (int i = 0, count = (int)status_of(READER()).slots; i < count; i++)
        OK(stage(writer, text("0/%d", 4 * i), 64, 2));
    FAILS(stage(writer, "large", 10 * KIB, 1), ENOSPC, "in pieces");
}

enum { CHURN_KEYS = 1500, CHURN_BUS = 2 * MIB, DEPTH = 2 };

static struct churned {
    snapbus_slot *slot;
    uint32_t sizes[DEPTH]; /* of its history; 0 for none */
    uint64_t seed;
} churned[CHURN_KEYS];

/* What a slot needs for its history, by the manual's table. */
static uint64_t bytes_of(uint32_t newest, uint32_t older)
{
    return newest ? SB_LINE + DEPTH * (uint64_t)sb_cell_stride(SB_MAX(newest, older)) : 0;
}

static void check_churned(snapbus_snapshot *snapshot)
{
    OK(snapbus_snapshot_refresh(snapshot));
    for (int i = 0; i < CHURN_KEYS; i++) {
        const struct snapbus_item *item = snapbus_snapshot_find(snapshot, text("k%d", i));
        EQ(item ? item->info.size : 0, churned[i].sizes[0]);
        if (item)
            EQ(payload_check(item->value, item->info.size), churned[i].seed);
    }
}

static snapbus_writer *churner;
static uint64_t live;

/* A size of 0 deletes the key. */
static void churn(uint32_t number, uint32_t size, uint64_t seed)
{
    struct churned *key = &churned[number];
    live -= bytes_of(key->sizes[0], key->sizes[1]);
    if (size)
        OK(stage_payload(key->slot, size, seed));
    else
        OK(snapbus_delete(churner, text("k%u", number)));
    OK(snapbus_commit(churner));
    *key = (struct churned){key->slot, {size, size ? key->sizes[0] : 0}, seed};
    live += bytes_of(key->sizes[0], key->sizes[1]);
}

Test(space, a_million_steps_on_a_bus_that_is_half_live_always_find_room)
{
    churner = OWN(.size = CHURN_BUS, .max_slots = CHURN_KEYS);
    snapbus_snapshot *snapshot = SNAPSHOT(READER(), "*");
    uint64_t random = 16;
    live = sb_geometry(CHURN_KEYS).heap_offset;
    for (uint32_t i = 0; i < CHURN_KEYS; i++) {
        churned[i].slot = DECLARE(churner, text("k%u", i), "bytes", .depth = DEPTH);
        churn(i, 8, 0);
    }
    for (uint64_t step = 1; step <= 1000000; step++) {
        uint32_t number = random_below(&random, CHURN_KEYS);
        /* Mostly small values, and now and then one whose slot takes up to 3/8 of the bus. */
        uint32_t widest = 2U << random_below(&random, 12);
        uint32_t size = 8 + random_below(&random, step % 4000 ? widest : CHURN_BUS * 3 / 16);
        while (live + bytes_of(size, churned[number].sizes[0]) > CHURN_BUS / 2)
            churn(random_below(&random, CHURN_KEYS), 0, 0);
        churn(number, size, step);
        if (step % 20000 == 0)
            check_churned(snapshot);
    }
}
