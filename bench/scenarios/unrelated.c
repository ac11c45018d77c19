/* Operations beside things that have nothing to do with them, and beside ten times as many. */
#include "scenarios/scenarios.h"

enum { REPEATS = 50, PATTERNS_A_WATCH = 1000, COMMITS_A_SLEEP = 10000 };

static const uint64_t one = 1;

static snapbus_writer *own_keys(const struct entry *entry, snapbus_slot ***others)
{
    snapbus_writer *writer = own_bus(entry, entry->keys + 1, 0);
    *others = declare_keys(writer, entry, 2);
    return writer;
}

static void expect(bool holds, const struct entry *entry)
{
    if (!holds)
        die("'%s' has had a wrong result", entry->variant);
}

static void delete_a_prefix(struct entry *entry)
{
    snapbus_slot **others;
    snapbus_writer *writer = own_keys(entry, &others);
    snapbus_slot *mine = declare_word(writer, "mine/a");
    snapbus_reader *reader = open_reader(entry->name);
    while (next_round(entry)) {
        for (int i = 0; i < REPEATS; i++) {
            must(snapbus_publish(mine, &one, sizeof one));
            uint64_t start = now();
            must(snapbus_delete(writer, "mine/*"));
            must(snapbus_commit(writer));
            record(entry, span_ns(start, now()));
        }
        expect(bus_status(reader).slots == entry->keys, entry);
    }
}

/* The other keys take turns to change while it sleeps. */
static void look_after_a_sleep(struct entry *entry)
{
    snapbus_slot **others;
    snapbus_writer *writer = own_keys(entry, &others);
    snapbus_slot *mine = declare_word(writer, "mine/a");
    uint64_t *value = page_aligned(entry->size);
    struct snapbus_watch_options options = {sizeof options, SNAPBUS_POLLABLE};
    snapbus_watch *watch;
    must(snapbus_watch_open(open_reader(entry->name), (const char *[]){"mine/*"}, 1, &options,
                            &watch));
    for (uint64_t next = 0; next_round(entry);) {
        while (must(snapbus_watch_wait(watch, 0)) || !snapbus_watch_connected(watch))
            continue;
        for (int i = 0; i < COMMITS_A_SLEEP; i++)
            must(snapbus_publish(others[next++ % entry->keys], value, entry->size));
        must(snapbus_publish(mine, &one, sizeof one));
        uint64_t start = now();
        int events = snapbus_watch_wait(watch, 0);
        record(entry, span_ns(start, now()));
        expect(events == SNAPBUS_KEYS_CHANGED, entry);
    }
}

static void time_watches(struct entry *entry, const char *pattern, int repeats)
{
    snapbus_reader *reader = open_reader(entry->name);
    while (next_round(entry)) {
        for (int i = 0; i < repeats; i++) {
            uint64_t start = now();
            snapbus_watch_close(open_connected_watch(reader, &pattern, 1));
            record(entry, span_ns(start, now()));
        }
    }
}

static void watch_a_prefix(struct entry *entry)
{
    snapbus_slot **others;
    own_keys(entry, &others);
    time_watches(entry, "mine/*", 1);
}

static void watch_beside_patterns(struct entry *entry)
{
    snapbus_reader *reader = open_reader(entry->name);
    for (uint64_t first = 0; first < entry->keys; first += PATTERNS_A_WATCH)
        watch_many_keys(reader, first, PATTERNS_A_WATCH);
    time_watches(entry, "mine", REPEATS);
}

static void time_commits(struct entry *entry, bool claims)
{
    snapbus_writer *writer = connect_producer(entry->name);
    snapbus_slot *slot = declare_word(writer, "mine/a");
    snapbus_reader *reader = open_reader(entry->name);
    for (uint64_t number = 0; next_round(entry);) {
        for (int i = 0; i < REPEATS; i++) {
            number++;
            uint64_t start = now();
            if (claims)
                must(snapbus_claim(writer, "mine/*", 0));
            must(snapbus_publish(slot, &number, sizeof number));
            must(snapbus_flush(writer, 0, NULL));
            record(entry, span_ns(start, now()));
        }
        expect(bus_status(reader).generation == number, entry);
    }
}

static void claim_beside_claims(struct entry *entry)
{
    snapbus_writer *other = connect_producer(entry->name);
    for (uint64_t i = 0; i < entry->keys; i++) {
        must(snapbus_claim(other, text("other/%llu/*", (unsigned long long)i), 0));
        must(snapbus_commit(other));
    }
    time_commits(entry, true);
}

static void commit_beside_producers(struct entry *entry)
{
    struct snapbus_connect_options options = {sizeof options, .ring_size = 4096};
    snapbus_reader *reader = open_reader(entry->name);
    while (!(bus_status(reader).flags & SNAPBUS_ALIVE))
        usleep(1000);
    for (uint64_t i = 0; i < entry->keys; i++)
        must(snapbus_writer_connect(entry->name, &options, &(snapbus_writer *){NULL}));
    time_commits(entry, false);
}

void add_unrelated(void)
{
    static const struct {
        const char *variant;
        void (*side)(struct entry *);
        uint64_t count;
        const char *counted; /* NULL for keys, on a bus without a daemon */
    } operations[] = {
        {"delete a prefix", delete_a_prefix, 100000},
        {"look after a sleep", look_after_a_sleep, 10000},
        {"open a watch on a prefix", watch_a_prefix, 10000},
        {"open and close a watch", watch_beside_patterns, 20000, "patterns"},
        {"claim", claim_beside_claims, 1000, "claims"},
        {"put and flush", commit_beside_producers, 200, "producers"},
    };
    for (size_t i = 0; i < COUNT(operations); i++) {
        struct entry model = {"snapbus",
                              operations[i].variant,
                              8,
                              operations[i].count,
                              .counted = operations[i].counted,
                              .sides = {operations[i].side}};
        for (int times = 0; times < 2; times++) {
            const struct entry *made = add_entry(model);
            if (model.counted)
                pin(start_daemon(made->name, NULL), FAR);
            model.base = made;
            model.keys *= 10;
        }
    }
}
