/* The rows of `publish` and `read` that go at random among many keys. A sample is the mean of a
 * batch. The floor copies to or from a flat table. */
#include <errno.h>

#include "order.h"
#include "scenarios/scenarios.h"

enum { BATCHES = 16, BATCH = 2048, MOST_BYTES = 256 << 20 };

/* The state of this process's side. */
static uint64_t *value;
static char *table;
static snapbus_slot **slots; /* these two are in the entry's order */
static snapbus_key **keys;
static uint64_t position; /* in the order, of the next batch */

static void time_batches(struct entry *entry, void (*run_batch)(const struct entry *entry))
{
    for (int i = 0; i < BATCHES; i++) {
        uint64_t start = now();
        run_batch(entry);
        record(entry, span_ns(start, now()) / BATCH);
        position += BATCH;
    }
}

static snapbus_key *open_key(snapbus_reader *reader, uint64_t index)
{
    snapbus_key *key;
    must(snapbus_key_open(reader, text("key/%llu", (unsigned long long)index), NULL, &key));
    return key;
}

ALWAYS_INLINE void store_loop(size_t size, const struct order *order)
{
    for (uint64_t at = position, end = at + BATCH; at < end; at++)
        memcpy(table + key_at(order, at) * size, value, size);
}

static void store_batch(const struct entry *entry)
{
    WITH_SIZE(entry->size, store_loop, entry->order);
}

static void run_floor_writer(struct entry *entry)
{
    value = page_aligned(entry->size);
    table = page_aligned(entry->keys * entry->size);
    for (uint64_t round = 1; next_round(entry); round++) {
        fill(value, entry->size, round);
        time_batches(entry, store_batch);
        uint32_t last = key_at(entry->order, position - 1);
        verify((uint64_t *)(table + last * entry->size), entry->size, round);
    }
}

static void publish_batch(const struct entry *entry)
{
    size_t size = entry->size;
    snapbus_slot **batch = slots + (position & entry->order->mask);
    for (int i = 0; i < BATCH; i++)
        if (snapbus_publish(batch[i], value, size) < 0)
            must(-1);
}

static void check_last_publish(const struct entry *entry, snapbus_reader *reader, uint64_t round)
{
    snapbus_key *key = open_key(reader, key_at(entry->order, position - 1));
    memset(value, 0, entry->size);
    must(snapbus_read(key, value, entry->size, NULL));
    verify(value, entry->size, round);
    snapbus_key_close(key);
}

static void run_writer(struct entry *entry)
{
    value = page_aligned(entry->size);
    slots = slots_in_order(entry->order, declare_keys(own_bus(entry, entry->keys, 0), entry, 0));
    snapbus_reader *reader = open_reader(entry->name);
    for (uint64_t round = 1; next_round(entry); round++) {
        fill(value, entry->size, round);
        while (entry->sides[FAR] && atomic_load(&entry->shared->far_count) != round)
            continue;
        time_batches(entry, publish_batch);
        atomic_store(&entry->shared->near_count, round);
        check_last_publish(entry, reader, round);
    }
}

static void refresh_and_check(const struct entry *entry, snapbus_snapshot *snapshot)
{
    int changes = snapbus_snapshot_refresh(snapshot);
    if (changes == -EAGAIN)
        return;
    must(changes);
    for (int i = 0; i < changes; i++) {
        const uint64_t *changed = snapbus_snapshot_change(snapshot, (size_t)i)->value;
        verify(changed, entry->size, changed[0]);
    }
}

static void run_refresher(struct entry *entry)
{
    snapbus_snapshot *snapshot;
    must(snapbus_snapshot_open(open_reader(entry->name), NULL, 0, NULL, &snapshot));
    for (uint64_t round = 1; next_round(entry); round++) {
        refresh_and_check(entry, snapshot);
        atomic_store(&entry->shared->far_count, round);
        while (atomic_load(&entry->shared->near_count) != round)
            refresh_and_check(entry, snapshot);
    }
}

/* For the reads, a value's number is its key. */
ALWAYS_INLINE void load_loop(size_t size, const struct order *order)
{
    for (uint64_t at = position, end = at + BATCH; at < end; at++) {
        uint32_t key = key_at(order, at);
        memcpy(value, table + key * size, size);
        verify_ends(value, size, key);
    }
}

static void load_batch(const struct entry *entry)
{
    WITH_SIZE(entry->size, load_loop, entry->order);
}

static void run_floor_reader(struct entry *entry)
{
    value = page_aligned(entry->size);
    table = page_aligned(entry->keys * entry->size);
    for (uint64_t key = 0; key < entry->keys; key++)
        fill((uint64_t *)(table + key * entry->size), entry->size, key);
    while (next_round(entry))
        time_batches(entry, load_batch);
}

ALWAYS_INLINE void read_loop(size_t size, const struct order *order)
{
    for (uint64_t at = position, end = at + BATCH; at < end; at++) {
        if (snapbus_read(keys[at & order->mask], value, size, NULL) < 0)
            must(-1);
        verify_ends(value, size, key_at(order, at));
    }
}

static void read_batch(const struct entry *entry)
{
    WITH_SIZE(entry->size, read_loop, entry->order);
}

/* Reads each key once, since a key's first read costs more than the later ones. */
static snapbus_key **open_all_keys(const struct entry *entry)
{
    snapbus_slot **declared = declare_keys(own_bus(entry, entry->keys, 0), entry, 0);
    snapbus_reader *reader = open_reader(entry->name);
    snapbus_key **opened = page_aligned(entry->keys * sizeof(snapbus_key *));
    for (uint64_t key = 0; key < entry->keys; key++) {
        fill(value, entry->size, key);
        must(snapbus_publish(declared[key], value, entry->size));
        opened[key] = open_key(reader, key);
        must(snapbus_read(opened[key], value, entry->size, NULL));
    }
    return opened;
}

static void run_reader(struct entry *entry)
{
    value = page_aligned(entry->size);
    snapbus_key **opened = open_all_keys(entry);
    keys = page_aligned((entry->order->mask + 1) * sizeof(snapbus_key *));
    for (uint64_t at = 0; at <= entry->order->mask; at++)
        keys[at] = opened[key_at(entry->order, at)];
    while (next_round(entry))
        time_batches(entry, read_batch);
}

/* Returns the row of snapbus, or NULL if the values would take too much memory. */
static const struct entry *add_pair(size_t size, uint64_t count, void (*run_floor)(struct entry *),
                                    void (*run_snapbus)(struct entry *))
{
    if (size * count > MOST_BYTES)
        return NULL;
    struct entry model = {
        "floor", "at random", size, count, .order = random_order(count), .sides = {run_floor}};
    model.base = add_floor(model);
    model.subject = "snapbus";
    model.sides[NEAR] = run_snapbus;
    return add_entry(model);
}

void add_random_reads(size_t size)
{
    for (const uint64_t *count = CHOSEN(keys, 10000, 1000000); *count; count++)
        add_pair(size, *count, run_floor_reader, run_reader);
}

void add_random_publishes(size_t size)
{
    const uint64_t *counts = CHOSEN(keys, 10000, 1000000);
    for (const uint64_t *count = counts; *count; count++) {
        const struct entry *alone = add_pair(size, *count, run_floor_writer, run_writer);
        if (!alone || count != counts)
            continue;
        struct entry model = *alone;
        model.variant = "beside a spinning snapshot";
        model.sides[FAR] = run_refresher;
        add_entry(model);
    }
}
