/* Many keys: snapshots under load, the change feed, and growth to a million. */
#include <errno.h>
#include <math.h>
#include <sys/wait.h>

#include "scenarios/scenarios.h"

enum { SNAPSHOTS = 8, CHANGED = 10, REFRESHES = 200, PICKS = 1 << 16 };
enum { FRESH = 1, HELD, SAME_KEYS, RANDOM_KEYS };

static snapbus_snapshot *open_snapshot(snapbus_reader *reader)
{
    snapbus_snapshot *snapshot;
    must(snapbus_snapshot_open(reader, NULL, 0, NULL, &snapshot));
    return snapshot;
}

/* A value's number is the generation that wrote it, counted from the last declaration. */
static void verify_changes(const struct entry *entry, snapbus_snapshot *snapshot)
{
    const struct snapbus_item *item;
    for (size_t i = 0; (item = snapbus_snapshot_change(snapshot, i)); i++) {
        uint64_t generation = item->info.generation;
        verify(item->value, entry->size, generation > entry->keys ? generation - entry->keys : 0);
        if (generation > snapbus_snapshot_generation(snapshot))
            die("a snapshot holds a value from after its generation");
    }
    if (snapbus_snapshot_count(snapshot) != entry->keys)
        die("a snapshot lacks keys");
}

/* Zipf's law: the key of rank n gets a share of about 1/n. */
static void run_skewed_writer(struct entry *entry)
{
    snapbus_slot **slots = declare_keys(own_bus(entry, entry->keys, 0), entry, 0);
    uint64_t *value = page_aligned(entry->size);
    uint32_t *picks = page_aligned(PICKS * sizeof *picks);
    uint64_t random = 1;
    for (int i = 0; i < PICKS; i++)
        picks[i] =
            (uint32_t)pow((double)entry->keys + 1, random_below(&random, 1 << 20) / 0x1p20) - 1;
    for (uint64_t round = 1, number = 0; next_round(entry); round++) {
        atomic_store(&entry->shared->near_count, round);
        for (uint64_t due = now();
             entry->rate && atomic_load(&entry->shared->far_count) != round;) {
            fill(value, entry->size, ++number);
            spin_until(due += ticks_of(1e9 / (double)entry->rate));
            must(snapbus_publish(slots[picks[number % PICKS]], value, entry->size));
        }
    }
}

static void run_snapshots(struct entry *entry)
{
    snapbus_reader *reader = open_reader(entry->name);
    snapbus_snapshot *held = open_snapshot(reader);
    for (uint64_t round = 1; next_round(entry); round++) {
        while (atomic_load(&entry->shared->near_count) != round)
            continue;
        for (int i = 0; i < SNAPSHOTS; i++) {
            if (entry->mode == HELD)
                spin_until(now() + ticks_of(1e6));
            uint64_t start = now();
            snapbus_snapshot *snapshot = entry->mode == HELD ? held : open_snapshot(reader);
            int r = snapbus_snapshot_refresh(snapshot);
            record(entry, span_ns(start, now()));
            entry->shared->extra += r == -EAGAIN;
            if (r != -EAGAIN && must(r))
                verify_changes(entry, snapshot);
            if (snapshot != held)
                snapbus_snapshot_close(snapshot);
        }
        atomic_store(&entry->shared->far_count, round);
    }
}

void add_snapshot(void)
{
    for (const uint64_t *keys = CHOSEN(keys, 10000); *keys; keys++) {
        struct entry model = {"snapbus",
                              "quiet",
                              *CHOSEN(sizes, 64),
                              *keys,
                              .extra_name = "starved",
                              .mode = FRESH,
                              .sides = {run_skewed_writer, run_snapshots}};
        model.base = add_entry(model);
        model.variant = NULL;
        model.rate = settings.rate ? settings.rate : 2000000;
        add_entry(model);
        model.variant = "refreshed each ms";
        model.mode = HELD;
        add_entry(model);
    }
}

/* Keys that are picked at random each time are, among a million, in no cache. */
static void run_changer(struct entry *entry)
{
    snapbus_slot **slots = declare_keys(own_bus(entry, entry->keys, 0), entry, 0);
    uint64_t *value = page_aligned(entry->size);
    uint64_t random = 1;
    uint64_t stretch = entry->keys / CHANGED;
    for (uint64_t turn = 0, number = 0; next_round(entry);) {
        for (int i = 0; i < REFRESHES; i++) {
            random = entry->mode == SAME_KEYS ? 1 : random;
            for (uint64_t part = 0; part < CHANGED; part++) {
                fill(value, entry->size, ++number);
                must(snapbus_publish(slots[part * stretch + random_below(&random, stretch)], value,
                                     entry->size));
            }
            atomic_store(&entry->shared->near_count, ++turn);
            while (atomic_load(&entry->shared->far_count) != turn)
                continue;
        }
    }
}

static void run_follower(struct entry *entry)
{
    snapbus_snapshot *snapshot = open_snapshot(open_reader(entry->name));
    must(snapbus_snapshot_refresh(snapshot));
    for (uint64_t turn = 1; next_round(entry);) {
        for (int i = 0; i < REFRESHES; i++) {
            while (atomic_load(&entry->shared->near_count) != turn)
                continue;
            uint64_t start = now();
            int changes = snapbus_snapshot_refresh(snapshot);
            record(entry, span_ns(start, now()));
            if (must(changes) != CHANGED)
                die("a refresh has found %d changes", changes);
            verify_changes(entry, snapshot);
            atomic_store(&entry->shared->far_count, turn++);
        }
    }
}

void add_changes(void)
{
    for (int mode = SAME_KEYS; mode <= RANDOM_KEYS; mode++) {
        struct entry model = {"snapbus", mode == SAME_KEYS ? "the same ten" : "ten at random",
                              *CHOSEN(sizes, 64), .mode = mode,
                              .sides = {run_changer, run_follower}};
        for (const uint64_t *keys = CHOSEN(keys, 1000, 1000000); *keys; keys++) {
            model.keys = *keys;
            const struct entry *made = add_entry(model);
            model.base = model.base ? model.base : made;
        }
    }
}

/* A process for each bus, so that its memory goes with it. */
static void declare_once(struct entry *entry)
{
    struct snapbus_status status = {sizeof status};
    uint64_t start = now();
    declare_keys(own_bus(entry, entry->keys, 0), entry, 2);
    record(entry, span_ns(start, now()) / (double)entry->keys);
    must(snapbus_reader_status(open_reader(entry->name), &status));
    if (status.slots != entry->keys)
        die("the bus lacks keys");
    entry->shared->extra = status.used;
}

static void run_declarer(struct entry *entry)
{
    while (next_round(entry)) {
        int status;
        if (!fork_child()) {
            declare_once(entry);
            _exit(0);
        }
        if (wait(&status) < 0 || status)
            exit(1);
        must(snapbus_remove(entry->name));
    }
}

static void run_opener(struct entry *entry)
{
    snapbus_writer *writer = own_bus(entry, entry->keys, 0);
    if (entry->keys)
        declare_keys(writer, entry, 2);
    while (next_round(entry)) {
        for (int i = 0; i < REFRESHES; i++) {
            uint64_t start = now();
            snapbus_reader *reader = open_reader(entry->name);
            record(entry, span_ns(start, now()));
            snapbus_reader_close(reader);
        }
    }
}

void add_scale(void)
{
    struct entry model = {"snapbus", "declare", *CHOSEN(sizes, 64), .extra_name = "bus_bytes",
                          .sides = {run_declarer}};
    for (const uint64_t *keys = CHOSEN(keys, 10000, 100000, 1000000); *keys; keys++) {
        model.keys = *keys;
        const struct entry *made = add_entry(model);
        model.base = model.base ? model.base : made;
    }
    struct entry opening = {"snapbus", "open", model.size, .sides = {run_opener}};
    opening.base = add_entry(opening);
    opening.keys = model.keys;
    add_entry(opening);
}
