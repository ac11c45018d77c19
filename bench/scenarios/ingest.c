/* A stream of updates, each its own commit, until the last is visible. The server has the far
 * processor. */
#include "scenarios/scenarios.h"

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
    uint64_t length = stream_length(entry, 100000);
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
        struct entry model = {"snapbus", NULL, *size, clamp(*CHOSEN(keys, 100), 1, 65536),
                              .sides = {run_producer}};
        model.ours = add_entry(model);
        pin(start_daemon(model.ours->name, NULL), FAR);
#ifdef WITH_REDIS
        model.sides[NEAR] = run_redis_client;
        add_transport(model, &redis_transport);
#endif
    }
}
