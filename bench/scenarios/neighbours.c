/* One producer's put and flush, while one heavy client works on the same daemon. Its tail counts.
 */
#include <errno.h>

#include "scenarios/scenarios.h"

enum { KEYS = 500000, BURST = 2000, LARGE = 8 << 20, LARGE_KEYS = 24, EXPIRING = 1000000 };

enum { PREPARING = 1 };

static const struct entry *own;
static snapbus_writer *heavy;
static snapbus_reader *reader;

static void run_neighbour(struct entry *entry)
{
    snapbus_writer *writer = connect_producer(entry->name);
    snapbus_slot *slot = declare_word(writer, "neighbour");
    snapbus_key *key;
    must(snapbus_key_open(open_reader(entry->name), "neighbour", NULL, &key));
    for (uint64_t round = 1, number = 0; next_round(entry); round++) {
        do {
            uint64_t found;
            usleep(100);
            number++;
            uint64_t start = now();
            must(snapbus_publish(slot, &number, sizeof number));
            must(snapbus_flush(writer, 0, NULL));
            if (atomic_load(&entry->shared->near_count) != PREPARING)
                record(entry, span_ns(start, now()));
            must(snapbus_read(key, &found, sizeof found, NULL));
            verify(&found, sizeof found, number);
        } while (atomic_load(&entry->shared->far_count) != round);
    }
}

static void put(const char *key, const void *value, size_t size)
{
    snapbus_slot *slot;
    must(snapbus_declare(heavy, key, "bytes", NULL, &slot));
    must(snapbus_publish(slot, value, size));
    snapbus_slot_close(slot);
}

static void erase(const char *pattern)
{
    must(snapbus_delete(heavy, pattern));
    must(snapbus_commit(heavy));
}

static void idle(uint64_t round)
{
    (void)round;
    usleep(20000);
}

static void delete_prefixes(uint64_t round)
{
    for (int i = 0; !round && i < KEYS; i++)
        put(text("other/%d", i), &round, sizeof round);
    for (int i = 0; i < BURST; i++)
        put(text("session/%d/user", i), &round, sizeof round);
    for (int i = 0; i < BURST; i++)
        erase(text("session/%d/*", i));
}

static void open_watches(uint64_t round)
{
    for (uint64_t i = 0; !round && i < 200; i++)
        watch_many_keys(reader, 1000 * i, 1000);
    for (int i = 0; i < 10; i++)
        snapbus_watch_close(watch_many_keys(reader, 1000000, 1000));
}

static void connect_producers(uint64_t round)
{
    struct snapbus_connect_options options = {sizeof options, .ring_size = 4096};
    for (int i = 0; i < (round ? 50 : 1900); i++) {
        snapbus_writer *writer;
        must(snapbus_writer_connect(NULL, &options, &writer));
        if (round)
            snapbus_writer_close(writer);
    }
}

/* Until the bus is nearly full, each takes pages that it never had. */
static void put_large_values(uint64_t round)
{
    static void *value;
    value = value ? value : page_aligned(LARGE);
    const char *key = text("large/%d", (int)(round % LARGE_KEYS));
    erase(key);
    put(key, value, LARGE);
}

static void overfill(uint64_t round)
{
    static const char value[64 << 10];
    for (int i = 0; !round && i < 100; i++)
        put(text("k/%d", i), value, 1);
    for (int i = 0; i < 100; i++) {
        snapbus_slot *slot;
        must(snapbus_declare(heavy, text("k/%d", i), "bytes", NULL, &slot));
        must(snapbus_stage(slot, value, sizeof value));
        snapbus_slot_close(slot);
    }
    must(snapbus_commit(heavy));
    if (snapbus_flush(heavy, 0, NULL) != -ENOSPC)
        die("a frame that cannot fit was not refused");
}

/* They are dated so that all are over at one moment. Only the time from then on is measured. */
static void expire_keys(uint64_t round)
{
    if (!round)
        return;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    int64_t start_ns = clock.tv_sec * INT64_C(1000000000) + clock.tv_nsec;
    struct snapbus_slot_options options = {sizeof options, 2, .ttl_ns = INT64_C(2500000000)};
    atomic_store(&own->shared->near_count, PREPARING);
    for (int i = 0; i < EXPIRING; i++) {
        snapbus_slot *slot;
        must(snapbus_declare(heavy, text("brief/%d", i), "u64", &options, &slot));
        must(snapbus_set_time(heavy, start_ns));
        must(snapbus_publish(slot, &round, sizeof round));
        snapbus_slot_close(slot);
    }
    must(snapbus_flush(heavy, 0, NULL));
    while (bus_status(reader).slots > EXPIRING)
        usleep(1000);
    atomic_store(&own->shared->near_count, 0);
    while (bus_status(reader).slots > 1)
        usleep(1000);
}

static const struct load {
    const char *variant;
    void (*step)(uint64_t round); /* round 0 is not measured */
    const char *bus_size;
    uint64_t max_slots;
} loads[] = {
    {"alone", idle, "1G", 600000},
    {"beside prefix deletes among 500,000 keys", delete_prefixes, "1G", 600000},
    {"beside watches that come and go, among 200,000 patterns", open_watches, "1G", 600000},
    {"beside producers that come and go, among 1,900", connect_producers, "1G", 600000},
    {"beside first puts of 8 MiB", put_large_values, "1G", 600000},
    {"beside frames that a full bus refuses", overfill, "16M", 1000},
    {"beside a million keys that expire at once", expire_keys, "1G", EXPIRING + 1},
};

static void run_heavy(struct entry *entry)
{
    setenv("SNAPBUS_BUS", entry->name, 1);
    own = entry;
    heavy = connect_producer(entry->name);
    reader = open_reader(entry->name);
    erase("absent");
    uint64_t round = 0;
    do {
        loads[entry->mode].step(round);
        must(snapbus_flush(heavy, 0, NULL));
        atomic_store(&entry->shared->far_count, round++);
    } while (next_round(entry));
}

static void add_load(size_t number)
{
    const struct load *load = &loads[number];
    const struct entry *made = add_entry((struct entry){
        "snapbus", load->variant, 8, .mode = (int)number, .sides = {run_neighbour, run_heavy}});
    start_large_daemon(made->name, load->bus_size, load->max_slots);
}

/* The last load is apart, because each of its rounds takes seconds. */
void add_neighbours(void)
{
    for (size_t i = 0; i < COUNT(loads) - 1; i++)
        add_load(i);
}

void add_mass_expiry(void)
{
    add_load(COUNT(loads) - 1);
}
