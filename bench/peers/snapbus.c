/* snapbus itself, through the shared library's public calls, with their defaults. */
#include <errno.h>
#include <poll.h>

#include "peers/transport.h"

static snapbus_writer *writer;
static snapbus_slot *slot;
static snapbus_key *key;
static snapbus_watch *watch;
static struct snapbus_info info;
static size_t size;
static size_t touched;
static int mode;

enum { DEFAULT_SIZE = 1 << 30, DEFAULT_SLOTS = 65536 };

static uint64_t bytes_needed(const struct entry *entry, uint64_t keys)
{
    return keys * (4 * (entry->size + 128) + 256) + (1 << 24);
}

/* Only a bus that the defaults cannot hold gets other limits. */
snapbus_writer *own_bus(const struct entry *entry, uint64_t keys, uint32_t flags)
{
    snapbus_writer *made;
    uint64_t needed = bytes_needed(entry, keys);
    struct snapbus_writer_options options = {sizeof options, flags,
                                             needed > DEFAULT_SIZE ? needed : 0,
                                             keys > DEFAULT_SLOTS ? (uint32_t)keys : 0};
    must(snapbus_writer_open(entry->name, &options, &made));
    return made;
}

snapbus_writer *connect_producer(const char *bus)
{
    snapbus_writer *made;
    struct snapbus_connect_options options = {sizeof options, SNAPBUS_LAZY};
    must(snapbus_writer_connect(bus, &options, &made));
    return made;
}

snapbus_reader *open_reader(const char *bus)
{
    snapbus_reader *reader;
    int r;
    for (int i = 0; (r = snapbus_reader_open(bus, NULL, &reader)) == -ENOENT && i < 10000; i++)
        usleep(1000);
    must(r);
    return reader;
}

pid_t start_daemon(const char *bus, const char *spin)
{
    pid_t daemon = start_server(
        (const char *[]){"snapbusd", "--bus", bus, spin ? "--spin" : NULL, spin, NULL});
    if (!daemon)
        die("this scenario needs snapbusd");
    return daemon;
}

pid_t start_large_daemon(const char *bus, const char *ceiling, uint64_t max_slots)
{
    const char *slots = text("%llu", (unsigned long long)max_slots);
    pid_t daemon = start_server(
        (const char *[]){"snapbusd", "--bus", bus, "--size", ceiling, "--max-slots", slots, NULL});
    if (!daemon)
        die("this scenario needs snapbusd");
    return daemon;
}

pid_t start_daemon_for(const struct entry *entry)
{
    uint64_t needed = bytes_needed(entry, entry->keys);
    if (needed <= DEFAULT_SIZE && entry->keys <= DEFAULT_SLOTS)
        return start_daemon(entry->name, NULL);
    unsigned long long ceiling = needed > DEFAULT_SIZE ? needed : DEFAULT_SIZE;
    return start_large_daemon(entry->name, text("%llu", ceiling), entry->keys);
}

snapbus_slot *declare_word(snapbus_writer *to, const char *name)
{
    snapbus_slot *made;
    must(snapbus_declare(to, name, "u64", NULL, &made));
    return made;
}

struct snapbus_status bus_status(const snapbus_reader *reader)
{
    struct snapbus_status status = {sizeof status};
    must(snapbus_reader_status(reader, &status));
    return status;
}

snapbus_watch *open_connected_watch(snapbus_reader *reader, const char *const *patterns,
                                    size_t count)
{
    snapbus_watch *made;
    must(snapbus_watch_open(reader, patterns, count, NULL, &made));
    for (int tries = 0; !snapbus_watch_connected(made); tries++)
        must(tries < 1000 ? snapbus_watch_wait(made, 10000000) : -1);
    return made;
}

snapbus_watch *watch_many_keys(snapbus_reader *reader, uint64_t first, size_t count)
{
    static char names[1000][32];
    const char *patterns[COUNT(names)];
    for (size_t i = 0; i < count; i++) {
        snprintf(names[i], sizeof names[i], "watched/%llu", (unsigned long long)first + i);
        patterns[i] = names[i];
    }
    return open_connected_watch(reader, patterns, count);
}

snapbus_slot **declare_keys(snapbus_writer *to, const struct entry *entry, uint32_t depth)
{
    snapbus_slot **slots = page_aligned(entry->keys * sizeof(snapbus_slot *));
    uint64_t *value = page_aligned(entry->size);
    struct snapbus_slot_options options = {sizeof options, depth, .ttl_ns = entry->ttl_ns};
    char type[32];
    snprintf(type, sizeof type, "u64[%zu]", entry->size / 8);
    fill(value, entry->size, 0);
    for (uint64_t i = 0; i < entry->keys; i++) {
        must(snapbus_declare(to, text("key/%llu", (unsigned long long)i), type, &options,
                             &slots[i]));
        must(snapbus_publish(slots[i], value, entry->size));
    }
    return slots;
}

static void take_note(const struct entry *entry)
{
    size = entry->size;
    touched = bytes_touched(entry);
    mode = entry->mode;
}

static void open_sender(const struct entry *entry)
{
    take_note(entry);
    writer = mode & DAEMON ? connect_producer(entry->name)
                           : own_bus(entry, 1, mode & NO_TIME ? SNAPBUS_NO_TIME : 0);
    must(snapbus_declare(writer, "value", text("u64[%zu]", size / 8), NULL, &slot));
}

static void open_receiver(const struct entry *entry)
{
    take_note(entry);
    snapbus_reader *reader = open_reader(entry->name);
    struct snapbus_watch_options options = {sizeof options, mode & EVENTFD ? SNAPBUS_POLLABLE : 0};
    must(snapbus_key_open(reader, "value", NULL, &key));
    if (mode & ASLEEP)
        must(snapbus_watch_open(reader, (const char *[]){"value"}, 1, &options, &watch));
}

ALWAYS_INLINE void copy(size_t count, void *to, const void *from)
{
    memcpy(to, from, count);
}

static void send_value(const uint64_t *value)
{
    void *place;
    if (!(mode & ZERO_COPY)) {
        if (snapbus_publish(slot, value, size) < 0)
            must(-1);
        return;
    }
    must(snapbus_reserve(slot, size, &place));
    WITH_SIZE(touched, copy, place, value);
    must(snapbus_commit(writer));
}

static const uint64_t *receive_value(uint64_t *value)
{
    const void *place;
    int r;
    if (mode & ZERO_COPY) {
        while (!(r = snapbus_borrow(key, info.version, &place, &info)))
            continue;
        must(r);
        WITH_SIZE(touched, copy, value, place);
        must(snapbus_borrow_check(key));
        return value;
    }
    while (!(r = snapbus_read_newer(key, info.version, value, size, &info))) {
        if (mode & FUTEX)
            must(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
        else if ((mode & EVENTFD) && !must(snapbus_watch_wait(watch, 0)))
            poll(&(struct pollfd){snapbus_watch_fd(watch), POLLIN, 0}, 1, -1);
    }
    if (r < 0)
        must(r);
    return value;
}

static void write_many(uint64_t *value, uint64_t times)
{
    while (times--)
        if (snapbus_publish(slot, value, size) < 0)
            must(-1);
}

ALWAYS_INLINE void read_loop(size_t count, uint64_t *value, uint64_t times, uint64_t expected)
{
    size_t room = mode & ROOMY ? 2 * count : count;
    struct snapbus_info *wanted = mode & WITH_INFO ? &info : NULL;
    for (snapbus_key *from = key; times--; verify_ends(value, count, expected))
        if (snapbus_read(from, value, room, wanted) < 0)
            must(-1);
}

static void read_many(uint64_t *value, uint64_t times, uint64_t expected)
{
    WITH_SIZE(size, read_loop, value, times, expected);
}

const struct transport snapbus_transport = {
    "snapbus",   SPIN | ASLEEP | ZERO_COPY | LOOP | NO_TIME | DAEMON | WITH_INFO | ROOMY,
    0,           NULL,
    open_sender, open_receiver,
    send_value,  receive_value,
    write_many,  read_many,
};
