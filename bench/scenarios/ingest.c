/* A stream of updates, each its own commit, until the last is visible. The server has the far
 * processor. */
#include "scenarios/scenarios.h"

enum { STREAM = 100000, RING_BYTES = 1 << 20 };

static uint64_t stream_length(const struct entry *entry, uint64_t most)
{
    return clamp(most * 64 / entry->size, 8, most);
}

static void run_producer(struct entry *entry)
{
    snapbus_writer *writer = connect_producer(entry->name);
    snapbus_slot **slots = declare_keys(writer, entry, 0);
    snapbus_snapshot *snapshot;
    must(snapbus_snapshot_open(open_reader(entry->name), NULL, 0, NULL, &snapshot));
    uint64_t *value = page_aligned(entry->size);
    uint64_t length = stream_length(entry, STREAM);
    for (uint64_t number = 0, key = 0; next_round(entry); usleep(100)) {
        uint64_t start = now();
        for (uint64_t i = 0; i < length; i++, key = key + 1 < entry->keys ? key + 1 : 0) {
            fill(value, entry->size, ++number);
            if (snapbus_publish(slots[key], value, entry->size) < 0)
                must(-1);
        }
        must(snapbus_flush(writer, 0, NULL));
        record(entry, span_ns(start, now()) / (double)length);

        must(snapbus_snapshot_refresh(snapshot));
        const struct snapbus_item *item;
        for (size_t i = 0; (item = snapbus_snapshot_change(snapshot, i)); i++)
            verify(item->value, entry->size,
                   item->info.version > 1 ? item->info.generation - entry->keys : 0);
        if (snapbus_snapshot_generation(snapshot) != entry->keys + number)
            die("the daemon has lost updates");
    }
}

/* The floor: a bare ring of values, from which the far side copies each to the place of its key. */
struct ring {
    APART _Atomic uint64_t head;
    APART _Atomic uint64_t tail;
    APART char values[];
};

static uint64_t ring_length(const struct entry *entry)
{
    uint64_t length = 2;
    while (length * entry->size < RING_BYTES)
        length *= 2;
    return length;
}

ALWAYS_INLINE void send_stream(size_t size, struct entry *entry, uint64_t *value, uint64_t end)
{
    struct ring *ring = entry->memory;
    uint64_t mask = ring_length(entry) - 1;
    uint64_t tail = atomic_load(&ring->tail);
    for (uint64_t head = tail; head < end;) {
        fill(value, size, head + 1);
        while (head - tail > mask)
            tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
        memcpy(ring->values + (head & mask) * size, value, size);
        atomic_store_explicit(&ring->head, ++head, memory_order_release);
    }
    while (atomic_load(&ring->tail) != end)
        continue;
}

static void run_floor_producer(struct entry *entry)
{
    uint64_t *value = page_aligned(entry->size);
    uint64_t length = stream_length(entry, STREAM);
    for (uint64_t end = length; next_round(entry); end += length) {
        while (atomic_load(&entry->shared->far_count) != end)
            continue;
        uint64_t start = now();
        WITH_SIZE(entry->size, send_stream, entry, value, end);
        record(entry, span_ns(start, now()) / (double)length);
    }
}

ALWAYS_INLINE void take_stream(size_t size, struct entry *entry, char *latest, uint64_t end)
{
    struct ring *ring = entry->memory;
    uint64_t mask = ring_length(entry) - 1;
    uint64_t tail = atomic_load(&ring->tail);
    for (uint64_t key = 0; tail < end;) {
        for (uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire); tail < head;
             tail++) {
            memcpy(latest + key * size, ring->values + (tail & mask) * size, size);
            verify_ends((uint64_t *)(latest + key * size), size, tail + 1);
            key = key + 1 < entry->keys ? key + 1 : 0;
        }
        atomic_store_explicit(&ring->tail, tail, memory_order_release);
        /* As snapbusd does: looking at the head all the time would slow the producer. */
        spin_until(now() + ticks_of(1000));
    }
}

static void run_floor_consumer(struct entry *entry)
{
    char *latest = page_aligned(entry->keys * entry->size);
    uint64_t length = stream_length(entry, STREAM);
    for (uint64_t end = length; next_round(entry); end += length) {
        atomic_store(&entry->shared->far_count, end);
        WITH_SIZE(entry->size, take_stream, entry, latest, end);
    }
}

#ifdef WITH_REDIS
static void run_redis_client(struct entry *entry)
{
    uint64_t *value = page_aligned(entry->size);
    uint64_t length = stream_length(entry, 5000);
    entry->transport->open_sender(entry);
    for (uint64_t number = 0; next_round(entry);) {
        uint64_t start = now();
        redis_set_many(entry, value, length, &number);
        record(entry, span_ns(start, now()) / (double)length);
    }
}
#endif

void add_ingest(void)
{
    for (const uint64_t *size = CHOSEN(sizes, 64); *size; size++) {
        struct entry model = {"floor", NULL, *size, clamp(*CHOSEN(keys, 100), 1, 65536),
                              .sides = {run_floor_producer, run_floor_consumer}};
        model.memory = shared_memory(sizeof(struct ring) + ring_length(&model) * *size);
        model.base = add_floor(model);
        model.subject = "snapbus";
        model.sides[NEAR] = run_producer;
        model.sides[FAR] = NULL;
        model.ours = add_entry(model);
        pin(start_daemon(model.ours->name, NULL), FAR);
#ifdef WITH_REDIS
        model.sides[NEAR] = run_redis_client;
        add_transport(model, &redis_transport);
#endif
    }
}

/* Each key is renewed before it would expire, and the daemon looks at each once in that time. */
void add_expiry(void)
{
    struct entry model = {"snapbus", "no time to live", 64, *CHOSEN(keys, 1000000),
                          .sides = {run_producer}};
    model.base = add_entry(model);
    pin(start_large_daemon(model.base->name, "8G", model.keys), FAR);
    model.variant = "10 s to live";
    model.ttl_ns = INT64_C(10000000000);
    pin(start_large_daemon(add_entry(model)->name, "8G", model.keys), FAR);
}
