/* A consistent read of a few quiet keys, beside one plain read of each. */
#include "scenarios/scenarios.h"

enum { BATCHES = 32, BATCH_LENGTH = 512 };
enum { ONE_BY_ONE = 1, UNCHANGED, ALL_COPIED };

ALWAYS_INLINE void read_batch(size_t size, const struct entry *entry,
                              struct snapbus_reading *readings)
{
    struct snapbus_reading *end = readings + entry->keys;
    for (int i = 0, mode = entry->mode; i < BATCH_LENGTH; i++) {
        if (mode != ONE_BY_ONE && snapbus_read_many(readings, entry->keys, NULL) < 0)
            must(-1);
        for (struct snapbus_reading *reading = readings; reading < end; reading++) {
            if (mode == ONE_BY_ONE && snapbus_read(reading->key, reading->buffer, size, NULL) < 0)
                must(-1);
            verify_ends(reading->buffer, size, 0);
            if (mode == ALL_COPIED)
                reading->bus_id = 0;
        }
    }
}

static void run_reader(struct entry *entry)
{
    declare_keys(own_bus(entry, entry->keys, 0), entry, 0);
    snapbus_reader *reader = open_reader(entry->name);
    struct snapbus_reading *readings = page_aligned(entry->keys * sizeof *readings);
    char *buffers = page_aligned(entry->keys * entry->size);
    for (uint64_t i = 0; i < entry->keys; i++) {
        readings[i] = (struct snapbus_reading){NULL, buffers + i * entry->size, entry->size};
        must(snapbus_key_open(reader, text("key/%llu", (unsigned long long)i), NULL,
                              &readings[i].key));
    }
    while (next_round(entry)) {
        for (int i = 0; i < BATCHES; i++) {
            uint64_t start = now();
            WITH_SIZE(entry->size, read_batch, entry, readings);
            record(entry, span_ns(start, now()) / BATCH_LENGTH);
        }
    }
}

void add_read_many(void)
{
    struct entry model = {"snapbus", "one by one",       *CHOSEN(sizes, 64),
                          8,         .mode = ONE_BY_ONE, .sides = {run_reader}};
    model.base = add_entry(model);
    model.variant = NULL;
    model.mode = UNCHANGED;
    add_entry(model);
    model.variant = "made to copy all";
    model.mode = ALL_COPIED;
    add_entry(model);
}
