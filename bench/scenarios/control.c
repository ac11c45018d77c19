/* The commits of a loop at 1 kHz, beside watches that sleep. Their tail counts. The watches are
 * threads of the far process, and the service thread has the far processor too. */
#include <pthread.h>

#include "scenarios/scenarios.h"

enum { TICKS = 50, WITH_INTERVAL = 1 };

static const struct entry *own;
static snapbus_reader *reader;

static void run_loop(struct entry *entry)
{
    struct snapbus_writer_options options = {
        sizeof options, SNAPBUS_SET_CPU, .service_cpu = (uint64_t)settings.cpus[FAR],
        .wake_interval_ns = entry->mode == WITH_INTERVAL ? 5000000 : 0};
    snapbus_writer *writer;
    snapbus_slot *slot;
    must(snapbus_writer_open(entry->name, &options, &writer));
    must(snapbus_declare(writer, "value", "bytes", NULL, &slot));
    uint64_t *value = page_aligned(entry->size);
    for (uint64_t number = 0; next_round(entry); usleep(10000)) {
        uint64_t due = now();
        /* The first tick finds the caches as another process has left them. */
        for (int i = 0; i <= TICKS; i++) {
            fill(value, entry->size, ++number);
            spin_until(due += ticks_of(1e9 / (double)entry->rate));
            uint64_t start = now();
            must(snapbus_publish(slot, value, entry->size));
            if (i)
                record(entry, span_ns(start, now()));
        }
    }
}

static void *view(void *watch)
{
    snapbus_key *key;
    uint64_t *value = page_aligned(own->size);
    must(snapbus_key_open(reader, "value", NULL, &key));
    for (struct snapbus_info info = {0};;) {
        must(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
        if (must(snapbus_read_newer(key, info.version, value, own->size, &info)))
            verify(value, own->size, info.version);
    }
    return NULL;
}

static void run_viewers(struct entry *entry)
{
    own = entry;
    reader = open_reader(entry->name);
    pin(0, FAR);
    for (uint64_t i = 0; i < entry->readers; i++)
        if (pthread_create(&(pthread_t){0}, NULL, view,
                           open_connected_watch(reader, (const char *[]){"value"}, 1)))
            die("cannot start %llu threads", (unsigned long long)entry->readers);
    while (next_round(entry))
        continue;
}

void add_control(void)
{
    struct entry model = {"snapbus", "no watches", *CHOSEN(sizes, 64), .rate = 1000,
                          .sides = {run_loop}};
    model.base = add_entry(model);
    model.readers = *CHOSEN(readers, 100);
    model.sides[FAR] = run_viewers;
    model.variant = "commits wake";
    add_entry(model);
    model.variant = "wakes every 5 ms";
    model.mode = WITH_INTERVAL;
    add_entry(model);
}
