/* The cost of one read or one write, as the mean of a batch. */
#include <errno.h>

#include "scenarios/scenarios.h"

enum { BATCHES = 32, NUMBER = 7 };

static uint64_t batch_length(const struct entry *entry)
{
    return clamp((1 << 18) / entry->size, 1, 4096);
}

static void time_batches(struct entry *entry, uint64_t *value, bool reading)
{
    uint64_t length = batch_length(entry);
    for (int i = 0; i < BATCHES; i++) {
        uint64_t start = now();
        if (reading)
            entry->transport->read_many(value, length, NUMBER);
        else
            entry->transport->write_many(value, length);
        record(entry, span_ns(start, now()) / (double)length);
    }
}

static uint64_t *open_both(const struct entry *entry)
{
    uint64_t *value = page_aligned(2 * entry->size);
    fill(value, entry->size, NUMBER);
    entry->transport->open_sender(entry);
    entry->transport->write_many(value, 1);
    entry->transport->open_receiver(entry);
    return value;
}

static void run_reader(struct entry *entry)
{
    uint64_t *value = open_both(entry);
    for (uint64_t round = 1; next_round(entry); round++) {
        while (entry->sides[FAR] && atomic_load(&entry->shared->far_count) != round)
            continue;
        time_batches(entry, value, true);
        atomic_store(&entry->shared->near_count, round);
    }
    close_transport(entry);
}

static void run_second_reader(struct entry *entry)
{
    uint64_t *value = page_aligned(entry->size);
    entry->transport->open_receiver(entry);
    for (uint64_t round = 1; next_round(entry); round++) {
        atomic_store(&entry->shared->far_count, round);
        while (atomic_load(&entry->shared->near_count) != round)
            entry->transport->read_many(value, batch_length(entry), NUMBER);
    }
}

void add_read(void)
{
    for (const uint64_t *size = CHOSEN(sizes, 64); *size; size++) {
        struct entry model = {.size = *size, .mode = LOOP, .sides = {run_reader}};
        model.base = add_all(model);
        add_typed(model, model.base);
        model.variant = "with info";
        model.mode = LOOP | WITH_INFO;
        add_transport(model, &snapbus_transport);
        model.variant = "larger buffer";
        model.mode = LOOP | ROOMY;
        add_transport(model, &snapbus_transport);
        model.variant = NULL;
        model.mode = LOOP;
        model.readers = 2;
        model.sides[FAR] = run_second_reader;
        add_transport(model, &snapbus_transport);
        add_random_reads(*size);
    }
}

static void run_writer(struct entry *entry)
{
    uint64_t *value = open_both(entry);
    uint64_t *copy = page_aligned(entry->size);
    for (uint64_t number = 1; next_round(entry); number++) {
        fill(value, entry->size, number);
        while (entry->sides[FAR] && atomic_load(&entry->shared->far_count) != number)
            continue;
        time_batches(entry, value, false);
        atomic_store(&entry->shared->near_count, number);
        entry->transport->read_many(copy, 1, number);
    }
    close_transport(entry);
}

static void run_spinning_reader(struct entry *entry)
{
    uint64_t *value = page_aligned(entry->size);
    struct snapbus_info info = {0};
    snapbus_key *key;
    must(snapbus_key_open(open_reader(entry->name), "value", NULL, &key));
    for (uint64_t round = 1; next_round(entry); round++) {
        atomic_store(&entry->shared->far_count, round);
        while (atomic_load(&entry->shared->near_count) != round) {
            int r = snapbus_read_newer(key, info.version, value, entry->size, &info);
            if (r != -EAGAIN && must(r))
                verify(value, entry->size, value[0]);
        }
    }
}

struct entry publish_model(size_t size)
{
    return (struct entry){.size = size, .mode = LOOP, .sides = {run_writer}};
}

void add_publish(void)
{
    for (const uint64_t *size = CHOSEN(sizes, 64); *size; size++) {
        struct entry model = publish_model(*size);
        const struct entry *ours = add_all(model);
        add_typed(model, ours);
        model.base = ours->base;
        model.mode = LOOP | NO_TIME;
        model.variant = "no time stamps";
        add_transport(model, &snapbus_transport);
#ifdef WITH_CK
        model.mode = LOOP | CLOCK;
        model.variant = "with a clock read";
        model.ours = ours;
        add_transport(model, &ck_transport);
#endif
        model = publish_model(*size);
        model.variant = "beside a spinning reader";
        model.base = ours;
        model.sides[FAR] = run_spinning_reader;
        add_transport(model, &snapbus_transport);
        add_random_publishes(*size);
    }
}
