/* Readers under a writer that never pauses, in another process. */
#include "support/ledger.h"
#include "support/suite.h"

SUITE(stress);

static struct ledger ledger;
static struct audit audit;
static uint32_t groups = LEDGER_GROUPS_MAX;
static uint32_t ledger_flags;

static void write_flat_out(void)
{
    OK(ledger_init(&ledger, OWN(), "l/", groups, ledger_flags));
    for (;;)
        OK(ledger_step(&ledger));
}

static void audit_in_a_row(int count)
{
    pid_t writer = await_writer(start(write_flat_out));
    snapbus_reader *reader = READER();
    AWAIT(status_of(reader).generation);
    audit.snapshot = SNAPSHOT(reader, "l/*");
    /* Only a refresh that meets a change counts. */
    for (int moving = 0; moving < count;)
        moving += audit_step(&audit) > 0;
    CHECK(snapbus_snapshot_count(audit.snapshot) > groups);
    crash(writer);
}

Test(stress, ten_thousand_snapshots_of_ten_thousand_slots_all_finish_and_agree)
{
    audit_in_a_row(10000);
}

Test(stress, snapshots_finish_and_agree_while_keys_are_deleted_created_again_and_grown)
{
    ledger_flags = LEDGER_CHURN;
    audit_in_a_row(10000);
}

Test(stress, a_snapshot_of_named_keys_holds_no_half_frame)
{
    groups = 3;
    ledger_flags = LEDGER_CHURN;
    pid_t writer = await_writer(start(write_flat_out));
    snapbus_reader *reader = READER();
    for (int moving = 0, i = 0; moving < 30000; i++) {
        if (i % 4 == 0) {
            release(audit.snapshot);
            audit.snapshot = SNAPSHOT(reader, "l/1/0", "l/1/1", "l/1/2", "l/1/3");
            memset(audit.versions[1], 0, sizeof audit.versions[1]);
        }
        moving += audit_step(&audit) > 0;
    }
    crash(writer);
}

Test(stress, a_read_of_many_keys_holds_no_half_frame)
{
    groups = 3;
    ledger_flags = LEDGER_CHURN;
    pid_t writer = await_writer(start(write_flat_out));
    snapbus_reader *reader = READER();
    const char *const names[LEDGER_WIDTH] = {"l/1/0", "l/1/1", "l/1/2", "l/1/3"};
    static char values[LEDGER_WIDTH][4096];
    struct snapbus_reading readings[LEDGER_WIDTH];
    for (int i = 0; i < LEDGER_WIDTH; i++)
        readings[i] = (struct snapbus_reading){open_key(reader, names[i]), values[i], 4096};
    for (int moving = 0; moving < 50000;) {
        int changes = OK(snapbus_read_many(readings, LEDGER_WIDTH, NULL));
        CHECK(changes == 0 || changes == LEDGER_WIDTH || !readings[0].info.generation);
        moving += changes > 0;
        for (int i = 0; i < LEDGER_WIDTH; i++) {
            EQ(readings[i].info.generation, readings[0].info.generation);
            if (readings[i].info.generation)
                payload_check(values[i], readings[i].info.size);
        }
    }
    crash(writer);
}

enum { MANY_KEYS = 500000 };

/* Each frame moves one unit from one key to another. */
static void move_units_flat_out(void)
{
    static snapbus_slot *slots[MANY_KEYS];
    static int64_t units[MANY_KEYS];
    snapbus_writer *writer = OWN(.size = 512 << 20, .max_slots = MANY_KEYS);
    for (int i = 0; i < MANY_KEYS; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        OK(snapbus_declare(writer, name, "i64", OPTIONS(slot, .depth = 2), &slots[i]));
        OK(snapbus_stage(slots[i], &units[i], sizeof *units));
    }
    for (uint64_t step = 0;; step++) {
        OK(snapbus_commit(writer));
        uint64_t from = step * 7919 % MANY_KEYS;
        uint64_t to = step * 104729 % MANY_KEYS;
        units[from]--;
        units[to]++;
        OK(snapbus_stage(slots[from], &units[from], sizeof *units));
        OK(snapbus_stage(slots[to], &units[to], sizeof *units));
    }
}

Test(stress, a_snapshot_of_half_a_million_keys_finishes_and_agrees)
{
    pid_t writer = await_writer(start(move_units_flat_out));
    snapbus_reader *reader = READER();
    AWAIT(status_of(reader).generation > 1);
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    int r;
    AWAIT((r = snapbus_snapshot_refresh(snapshot)) != -EAGAIN);
    OK(r);
    EQ(snapbus_snapshot_count(snapshot), MANY_KEYS);
    int64_t sum = 0;
    for (size_t i = 0; i < MANY_KEYS; i++)
        sum += *(const int64_t *)snapbus_snapshot_item(snapshot, i)->value;
    EQ(sum, 0);
    crash(writer);
}

/* Returns whether there was a newer value. */
static bool read_some_way(snapbus_key *key, unsigned way, uint64_t *version)
{
    char value[4096];
    struct snapbus_info info;
    const void *borrowed;
    int r = way == 0   ? snapbus_read(key, value, sizeof value, &info)
            : way == 1 ? snapbus_read_newer(key, *version, value, sizeof value, &info)
                       : snapbus_borrow(key, *version, &borrowed, &info);
    bool was_deleted = way == 1 && r == -EAGAIN && strstr(snapbus_error(), "was deleted");
    if (r == -ENOENT || was_deleted || (OK(r) == 0 && way))
        return false;
    if (way == 2 && (memcpy(value, borrowed, info.size), snapbus_borrow_check(key) < 0))
        return false;
    payload_check(value, info.size);
    CHECK(info.version >= *version + (way != 0));
    bool newer = info.version > *version;
    *version = info.version;
    return newer;
}

Test(stress, readers_see_no_torn_value_and_follow_each_successor_without_reopening)
{
    groups = 2;
    release(OWN());
    snapbus_reader *reader = READER();
    snapbus_key *key = open_key(reader, "l/0/0");
    audit.snapshot = SNAPSHOT(reader, "l/*");
    uint64_t version = 0;
    for (int round = 0; round < 40; round++) {
        ledger_flags = round % 2 ? LEDGER_CHURN : 0;
        pid_t writer = start(write_flat_out);
        for (unsigned seen = 0, i = 0; seen < 3000; i++)
            seen += read_some_way(key, i % 3, &version);
        crash(writer);
        audit_step(&audit);
        read_some_way(key, 0, &version);
        EQ(snapbus_snapshot_generation(audit.snapshot), status_of(reader).generation);
        const struct snapbus_item *item = snapbus_snapshot_find(audit.snapshot, "l/0/0");
        CHECK(item ? item->info.version == version : get(reader, "l/0/0") == ABSENT);
    }
}

static _Atomic uint64_t *sent;
static atomic_bool *enough;

static void count_flat_out(void)
{
    snapbus_writer *writer = CONNECT(.timeout_ns = PATIENCE_NS, .ring_size = 1 << 14);
    snapbus_slot *slot = DECLARE(writer, "count", NULL);
    for (uint64_t count = 1; !*enough; count++) {
        OK(stage_payload(slot, count % 1000 ? 16 : 20000, count));
        OK(snapbus_commit(writer));
        *sent = count;
    }
    OK(snapbus_flush(writer, 0, NULL));
}

/* The count equals the version only as long as no commit is lost or doubled. */
static void restart_under_a_producer(int restarts, void (*end)(pid_t))
{
    sent = shared_memory(sizeof *sent);
    enough = shared_memory(sizeof *enough);
    pid_t daemon = DAEMON();
    pid_t producer = start(count_flat_out);
    snapbus_reader *reader = READER();
    snapbus_key *key = open_key(reader, "count");
    struct snapbus_info info = {0};
    for (int i = 0; i < restarts; i++) {
        AWAIT(status_of(reader).generation > info.generation);
        end(daemon);
        uint64_t accepted = *sent;
        uint64_t count = read_seed(key, &info);
        EQ(count, info.version);
        if (end == stop_daemon)
            CHECK(count >= accepted);
        daemon = DAEMON();
    }
    *enough = true;
    join(producer);
    EQ(read_seed(key, &info), *sent);
    EQ(info.version, *sent);
}

Test(stress, a_producer_loses_nothing_in_a_thousand_clean_restarts)
{
    restart_under_a_producer(1000, stop_daemon);
}

Test(stress, a_producer_loses_nothing_when_the_daemon_is_killed_again_and_again)
{
    restart_under_a_producer(300, crash);
}
