/* A refresh after another processor has changed every key, for each key. The floor copies the same
 * cells from a list: they lie as in a bus, and nothing keeps them whole. */
#include <sys/mman.h>

#include "scenarios/scenarios.h"

enum { TURNS = 4, DEPTH = 4, LINE = 64 };

/* Only the turn's count tells the far side that the keys have changed. */
static void write_in_turns(struct entry *entry, void (*write_all)(struct entry *, uint64_t turn))
{
    for (uint64_t turn = 1; next_round(entry);) {
        for (int i = 0; i < TURNS; i++, turn++) {
            write_all(entry, turn);
            atomic_store(&entry->shared->near_count, turn);
            while (atomic_load(&entry->shared->far_count) != turn)
                continue;
        }
    }
}

static void read_in_turns(struct entry *entry, void (*read_all)(struct entry *),
                          void (*check_all)(struct entry *, uint64_t turn))
{
    for (uint64_t turn = 1; next_round(entry);) {
        for (int i = 0; i < TURNS; i++, turn++) {
            while (atomic_load(&entry->shared->near_count) != turn)
                continue;
            uint64_t start = now();
            read_all(entry);
            record(entry, span_ns(start, now()) / (double)entry->keys);
            check_all(entry, turn);
            atomic_store(&entry->shared->far_count, turn);
        }
    }
}

static uint64_t *value;
static snapbus_slot **slots;
static snapbus_snapshot *snapshot;

static void publish_all(struct entry *entry, uint64_t turn)
{
    fill(value, entry->size, turn);
    for (uint64_t key = 0; key < entry->keys; key++)
        must(snapbus_publish(slots[key], value, entry->size));
}

static void run_writer(struct entry *entry)
{
    value = page_aligned(entry->size);
    slots = declare_keys(own_bus(entry, entry->keys, 0), entry, 0);
    write_in_turns(entry, publish_all);
}

static void refresh(struct entry *entry)
{
    if ((uint64_t)must(snapbus_snapshot_refresh(snapshot)) != entry->keys)
        die("a refresh has missed changes");
}

static void check_snapshot(struct entry *entry, uint64_t turn)
{
    for (uint64_t key = 0; key < entry->keys; key++)
        verify(snapbus_snapshot_change(snapshot, key)->value, entry->size, turn);
}

static void run_reader(struct entry *entry)
{
    must(snapbus_snapshot_open(open_reader(entry->name), NULL, 0, NULL, &snapshot));
    refresh(entry);
    read_in_turns(entry, refresh, check_snapshot);
}

static size_t value_offset(const struct entry *entry)
{
    return entry->size <= 96 ? LINE / 2 : LINE;
}

static size_t cell_size(const struct entry *entry)
{
    return (value_offset(entry) + entry->size + LINE - 1) / LINE * LINE;
}

/* The floor's memory is the list of offsets, and then a block for each key. */
static size_t offset_of(const struct entry *entry, uint64_t key, uint64_t turn)
{
    size_t list_size = (entry->keys * sizeof(uint64_t) + LINE - 1) / LINE * LINE;
    size_t block = list_size + key * (LINE + DEPTH * cell_size(entry));
    return block + LINE + turn % DEPTH * cell_size(entry) + value_offset(entry);
}

static void store_all(struct entry *entry, uint64_t turn)
{
    uint64_t *list = entry->memory;
    fill(value, entry->size, turn);
    for (uint64_t key = 0; key < entry->keys; key++) {
        list[key] = offset_of(entry, key, turn);
        memcpy((char *)entry->memory + list[key], value, entry->size);
    }
}

static void run_floor_writer(struct entry *entry)
{
    value = page_aligned(entry->size);
    write_in_turns(entry, store_all);
}

ALWAYS_INLINE void copy_listed(size_t size, const struct entry *entry)
{
    const uint64_t *list = entry->memory;
    const char *memory = entry->memory;
    char *copies = (char *)value;
    for (uint64_t key = 0, keys = entry->keys; key < keys; key++)
        memcpy(copies + key * size, memory + list[key], size);
}

static void copy_all(struct entry *entry)
{
    WITH_SIZE(entry->size, copy_listed, entry);
}

static void check_copies(struct entry *entry, uint64_t turn)
{
    for (uint64_t key = 0; key < entry->keys; key++)
        verify(value + key * entry->size / 8, entry->size, turn);
}

static void run_floor_reader(struct entry *entry)
{
    value = page_aligned(entry->keys * entry->size);
    if (mprotect(entry->memory, offset_of(entry, entry->keys, 0), PROT_READ) < 0)
        die("cannot protect the floor's memory: %m");
    read_in_turns(entry, copy_all, check_copies);
}

void add_refresh(void)
{
    for (const uint64_t *keys = CHOSEN(keys, 10000); *keys; keys++) {
        struct entry model = {"floor", NULL, *CHOSEN(sizes, 64), *keys,
                              .sides = {run_floor_writer, run_floor_reader}};
        model.memory = shared_memory(offset_of(&model, *keys, 0));
        model.base = add_floor(model);
        model.subject = "snapbus";
        model.sides[NEAR] = run_writer;
        model.sides[FAR] = run_reader;
        add_entry(model);
    }
}
