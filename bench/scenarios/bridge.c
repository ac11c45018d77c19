/* From an owner, through an exporter, a NATS server, an importer and a daemon, to a reader of the
 * mirror; beside one NATS client to another. A stream gives each of many keys one update, so the
 * bridge can skip none. */
#include "scenarios/scenarios.h"

static snapbus_slot **slots;
static snapbus_snapshot *snapshot;
static snapbus_watch *watch;
static size_t size;
static uint64_t keys;

static const char *mirror_of(const struct entry *entry)
{
    return text("%s-mirror", entry->name);
}

static uint64_t keys_of(const struct entry *entry)
{
    return entry->keys ? entry->keys : 1;
}

static void open_source(const struct entry *entry)
{
    struct entry own = *entry;
    size = entry->size;
    keys = own.keys = keys_of(entry);
    slots = declare_keys(own_bus(entry, keys, 0), &own, 0);
}

static void open_mirror(const struct entry *entry)
{
    const char *pattern = "key/*";
    snapbus_reader *reader = open_reader(mirror_of(entry));
    size = entry->size;
    must(snapbus_snapshot_open(reader, &pattern, 1, NULL, &snapshot));
    must(snapbus_watch_open(reader, &pattern, 1, NULL, &watch));
    /* The keys' first values can arrive in several frames, and none of them is a sample. */
    for (;;) {
        must(snapbus_snapshot_refresh(snapshot));
        if (snapbus_snapshot_count(snapshot) == keys_of(entry))
            break;
        must(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
    }
    must(snapbus_snapshot_refresh(snapshot));
}

static void send_value(const uint64_t *value)
{
    must(snapbus_publish(slots[*value % keys], value, size));
}

static const uint64_t *receive_value(uint64_t *value)
{
    static size_t next;
    const struct snapbus_item *item;
    while (!(item = snapbus_snapshot_change(snapshot, next++))) {
        next = 0;
        while (!must(snapbus_snapshot_refresh(snapshot)))
            must(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
    }
    memcpy(value, item->value, size);
    return value;
}

static const struct transport bridged = {
    "snapbus", ASLEEP, 0, NULL, open_source, open_mirror, send_value, receive_value,
};

static void run_stream_sender(struct entry *entry)
{
    uint64_t *value = page_aligned(entry->size);
    entry->transport->open_sender(entry);
    for (uint64_t number = 0; next_round(entry);) {
        uint64_t start = now();
        for (uint64_t i = 0; i < entry->keys; i++) {
            fill(value, entry->size, ++number);
            entry->transport->send(value);
        }
        await(&entry->shared->signal[NEAR]);
        record(entry, span_ns(start, entry->shared->times[FAR][0]) / (double)entry->keys);
    }
}

static void run_stream_receiver(struct entry *entry)
{
    uint64_t *value = page_aligned(entry->size);
    entry->transport->open_receiver(entry);
    for (uint64_t before = 0; next_round(entry); before += entry->keys) {
        for (uint64_t i = 0; i < entry->keys; i++) {
            entry->transport->receive(value);
            verify(value, entry->size, clamp(*value, before + 1, before + entry->keys));
        }
        entry->shared->times[FAR][0] = now();
        sem_post(&entry->shared->signal[NEAR]);
    }
}

static void add_pair(struct entry model)
{
    model.base = add_transport(model, &nats_transport);
    if (!model.base)
        return;
    const struct entry *entry = add_transport(model, &bridged);
    start_daemon(mirror_of(entry), NULL);
    for (int import = 0; import < 2; import++)
        start_server((const char *[]){"snapbus", "--bus", import ? mirror_of(entry) : entry->name,
                                      "bridge", import ? "import" : "export", "--server",
                                      nats_url(), "--subject", entry->name, NULL});
}

void add_bridge(void)
{
    struct entry model = latency_model(FUTEX, *CHOSEN(sizes, 64));
    model.variant = "latency";
    add_pair(model);
    add_pair((struct entry){NULL, "stream", model.size, clamp(*CHOSEN(keys, 10000), 1, 60000),
                            .mode = FUTEX, .sides = {run_stream_sender, run_stream_receiver}});
}
