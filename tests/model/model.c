/* Random declares, frames, aborts, growth, deletes and takeovers, against a model in memory. */
#include "support/suite.h"

SUITE(model);

enum { KEYS = 12, KEPT = 16, LARGEST = 3000, FIXED = 40, VIEWS = 3 };

struct value {
    uint64_t seed;
    uint64_t generation;
    uint32_t size;
};

static struct key {
    char name[8];
    snapbus_key *handle;
    snapbus_slot *slot;
    bool slot_fixed;
    uint32_t slot_depth;

    enum { UNTOUCHED, PUT, DELETE } staged;
    struct value next;
    bool next_fixed;
    uint32_t next_depth;

    uint64_t version; /* 0 if absent */
    uint64_t first;
    uint64_t changed; /* the generation of the last put or delete */
    uint32_t kept;    /* versions that must be in the history */
    bool fixed;
    struct value history[KEPT];
} keys[KEYS];

static struct view {
    snapbus_snapshot *snapshot;
    uint32_t mask; /* of its keys */
    uint64_t versions[KEYS];
    uint64_t generation;
    uint64_t refreshed; /* the bus's generation at that time */
} views[VIEWS];

static uint64_t state;
static uint64_t generation;
static uint64_t retired;
static snapbus_writer *writer;
static pid_t server;

static uint32_t pick(uint32_t limit)
{
    return random_below(&state, limit);
}

static void declare_again(struct key *key)
{
    release(key->slot);
    key->slot_fixed = pick(8) ? key->fixed : !key->fixed;
    key->slot_depth = 2U << pick(3);
    key->slot =
        DECLARE(writer, key->name, key->slot_fixed ? "u64[5]" : "bytes", .depth = key->slot_depth);
    key->kept = SB_MIN(key->kept, key->slot_depth - 1);
}

static void stage_put(struct key *key)
{
    char value[LARGEST];
    if (!key->slot)
        declare_again(key);
    uint32_t size = key->slot_fixed ? FIXED : 8 + pick(pick(6) ? 60 : LARGEST - 8);
    key->staged = PUT;
    key->next = (struct value){random_next(&state), generation + 1, size};
    key->next_fixed = key->slot_fixed;
    key->kept = SB_MIN(key->kept, key->slot_depth - 1);
    key->next_depth = key->slot_depth;
    payload_fill(value, size, key->next.seed);
    OK(pick(2) ? snapbus_stage(key->slot, value, size)
               : stage_payload(key->slot, size, key->next.seed));
}

static void stage_delete(const struct key *key, bool prefix)
{
    OK(snapbus_delete(writer, prefix ? text("%.2s*", key->name) : key->name));
    for (struct key *each = keys; each < keys + KEYS; each++)
        if (each == key || (prefix && each->name[0] == key->name[0]))
            each->staged = DELETE;
}

static void end_frame(bool committed)
{
    uint64_t first_version = retired + 1;
    uint64_t next = generation + 1;
    for (struct key *key = keys; key < keys + KEYS; key->staged = UNTOUCHED, key++) {
        if (!committed || !key->staged || (key->staged == DELETE && !key->version))
            continue;
        generation = key->changed = next;
        if (key->staged == DELETE) {
            retired = SB_MAX(retired, key->version);
            key->version = 0;
            continue;
        }
        bool fresh = !key->version || key->fixed != key->next_fixed;
        key->version = key->version ? key->version + 1 : first_version;
        key->first = fresh ? key->version : key->first;
        key->kept = fresh ? 1 : SB_MIN(key->kept + 1, key->next_depth);
        key->fixed = key->next_fixed;
        key->history[key->version % KEPT] = key->next;
    }
}

static void take_over(void)
{
    release(writer);
    if (server) {
        crash(server);
        server = DAEMON();
    }
    writer = server ? CONNECT() : OWN();
    for (struct key *key = keys; key < keys + KEYS; key++)
        key->slot = NULL;
    end_frame(false);
}

static void check_value(const struct key *key, uint64_t version, const void *value,
                        const struct snapbus_info *info)
{
    const struct value *expected = &key->history[version % KEPT];
    EQ(info->version, version);
    EQ(info->generation, expected->generation);
    EQ(info->size, expected->size);
    EQ(payload_check(value, info->size), expected->seed);
}

static void check_reads(const struct key *key)
{
    char value[LARGEST];
    struct snapbus_info info;
    EQ(snapbus_read(key->handle, value, sizeof value, &info), key->version ? 0 : -ENOENT);
    if (!key->version)
        return;
    check_value(key, key->version, value, &info);
    for (uint64_t age = 0; age < 10 && age < key->version; age++) {
        uint64_t version = key->version - age;
        EQ(snapbus_read_newer(key->handle, version, value, sizeof value, &info), age > 0);
        if (age)
            check_value(key, key->version, value, &info);
        int r = snapbus_read_version(key->handle, version, value, sizeof value, &info);
        if (r == 0) {
            CHECK(version >= key->first);
            CHECK(age < 8);
        } else {
            EQ(r, -ENODATA);
            CHECK(age >= key->kept);
        }
        if (r == 0)
            check_value(key, version, value, &info);
    }
}

static void check_changes(const struct view *view, int changes)
{
    uint32_t listed = 0;
    for (int i = 0; i < changes; i++) {
        const struct snapbus_item *item = snapbus_snapshot_change(view->snapshot, (size_t)i);
        int index = (item->key[0] - 'a') * 4 + item->key[2] - '0';
        const struct key *key = &keys[index];
        uint64_t seen = view->versions[index];
        listed ^= 1U << index;
        EQ(item->info.flags, key->version ? 0 : SNAPBUS_DELETED);
        EQ(item->info.version, key->version ? key->version : seen);
        if (key->version && seen >= key->first)
            EQ(item->skipped, key->version - seen - 1);
    }
    for (int i = 0; i < KEYS; i++)
        EQ(listed >> i & 1, (view->mask >> i & 1) && view->versions[i] != keys[i].version);
    EQ(__builtin_popcount(listed), changes);
}

static void check_view(struct view *view)
{
    int changes = OK(snapbus_snapshot_refresh(view->snapshot));
    check_changes(view, changes);
    size_t count = 0;
    bool touched = false;
    for (int i = 0; i < KEYS; i++) {
        const struct key *key = &keys[i];
        const struct snapbus_item *item = snapbus_snapshot_find(view->snapshot, key->name);
        view->versions[i] = view->mask >> i & 1 ? key->version : 0;
        touched |= (view->mask >> i & 1) && key->changed > view->refreshed;
        EQ(item != NULL, view->versions[i] != 0);
        if (item) {
            check_value(key, key->version, item->value, &item->info);
            TEXT_EQ(item->type, key->fixed ? "u64[5]" : "bytes");
            count++;
        }
    }
    EQ(snapbus_snapshot_count(view->snapshot), count);
    uint64_t own = snapbus_snapshot_generation(view->snapshot);
    CHECK(own <= generation);
    CHECK(own >= view->generation + (changes > 0));
    CHECK(touched || own == view->generation);
    view->generation = own;
    view->refreshed = generation;
}

static void act(void)
{
    struct key *key = &keys[pick(KEYS)];
    uint32_t action = pick(1000);
    if (action < 500) {
        stage_put(key);
    } else if (action < 560) {
        stage_delete(key, action < 510);
    } else if (action < 620) {
        declare_again(key);
    } else if (action < 660) {
        snapbus_abort(writer);
        end_frame(false);
    } else if (action < 662) {
        take_over();
    } else {
        OK(snapbus_commit(writer));
        OK(snapbus_flush(writer, 0, NULL));
        end_frame(true);
    }
}

static void run(uint64_t seed, int steps)
{
    state = seed;
    writer = server ? CONNECT() : OWN(.size = 1 << 20, .max_slots = KEYS);
    snapbus_reader *reader = READER();
    for (int i = 0; i < KEYS; i++) {
        snprintf(keys[i].name, sizeof keys[i].name, "%c/%c", 'a' + i / 4, '0' + i % 4);
        keys[i].handle = open_key(reader, keys[i].name);
    }
    views[0] = (struct view){SNAPSHOT(reader, "*"), 0xfff};
    views[1] = (struct view){SNAPSHOT(reader, "b/*", "c/1"), 0x2f0};
    views[2] = (struct view){SNAPSHOT(reader, "a/0", "c/3"), 0x801};
    for (int step = 0; step < steps; step++) {
        act();
        check_reads(&keys[pick(KEYS)]);
        /* Long pauses let the log lap a snapshot. */
        if (!pick(step / 20000 % 2 ? 8000 : 4))
            check_view(&views[pick(VIEWS)]);
    }
    EQ(status_of(reader).generation, generation);
}

Test(model, the_bus_agrees_with_the_model_under_an_owner)
{
    run(1, 400000);
}

Test(model, the_bus_agrees_with_the_model_under_a_producer)
{
    server = DAEMON();
    run(2, 40000);
}
