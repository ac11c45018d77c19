/* A way to get the latest value from one process to another. A process has at most one sender and
 * one receiver, so each transport keeps their state in its own file. */
#pragma once

#include "bench.h"

enum mode {
    SPIN = 1 << 0,
    FUTEX = 1 << 1, /* a peer sleeps in its own best way, for this and for EVENTFD */
    EVENTFD = 1 << 2,
    ZERO_COPY = 1 << 3, /* spin, and touch only the first HEAD_SIZE bytes */
    LOOP = 1 << 4,      /* read_many() and write_many() */
    NO_TIME = 1 << 5,   /* with LOOP, for snapbus */
    CLOCK = 1 << 6,     /* with LOOP, for ck: read the clock for each write */
    DAEMON = 1 << 7,    /* with SPIN, for snapbus */
    WRITABLE = 1 << 8,  /* with SPIN, for the floor: the receiver's mapping */
    WITH_INFO = 1 << 9, /* with LOOP, for snapbus's read */
    ROOMY = 1 << 10,    /* the same: a buffer that is larger than the value */
};

enum { ASLEEP = FUTEX | EVENTFD, HEAD_SIZE = 64 };

struct transport {
    const char *name;
    int modes;
    size_t largest; /* 0 for any */

    /* Before the fork. Returns false if the peer cannot run. */
    bool (*prepare)(struct entry *entry);
    void (*open_sender)(const struct entry *entry);
    void (*open_receiver)(const struct entry *entry);
    void (*send)(const uint64_t *value);

    /* Waits for the next value, and returns the receiver's own copy: `value`, or one that the
     * peer's interface has made. */
    const uint64_t *(*receive)(uint64_t *value);

    /* Each is a whole loop, so that a peer that is made to be inlined can be. */
    void (*write_many)(uint64_t *value, uint64_t count);
    void (*read_many)(uint64_t *value, uint64_t count, uint64_t number);
    void (*close)(void);
};

extern const struct transport floor_transport, snapbus_transport, socket_transport, ck_transport,
    iceoryx2_transport, iceoryx_transport, zeromq_transport, redis_transport, nats_transport;

static inline size_t bytes_touched(const struct entry *entry)
{
    return (entry->mode & ZERO_COPY) && entry->size > HEAD_SIZE ? HEAD_SIZE : entry->size;
}

/* Gives the compiler the usual size as a constant, as a user's struct would. */
#define WITH_SIZE(size, function, ...)                                                             \
    ((size) == 64 ? function(64, __VA_ARGS__) : function(size, __VA_ARGS__))

/* Adds an entry like `model` for a transport, if it can run so. */
struct entry *add_transport(struct entry model, const struct transport *transport);

/* The same for the floor, snapbus and each peer. Returns that of snapbus. */
struct entry *add_all(struct entry model);

/* typed.c: the same for snapbus from C++ and from Rust, where they were built. */
void add_typed(struct entry model, const struct entry *ours);

/* snapbus.c */
snapbus_writer *own_bus(const struct entry *entry, uint64_t keys, uint32_t flags);
snapbus_writer *connect_producer(const char *bus);
snapbus_reader *open_reader(const char *bus);
pid_t start_daemon(const char *bus, const char *spin);
pid_t start_large_daemon(const char *bus, const char *ceiling, uint64_t max_slots);

/* A daemon for the entry's bus, with the limits that own_bus() would give it. */
pid_t start_daemon_for(const struct entry *entry);

/* Slots named key/0 and so on, each with the value 0. */
snapbus_slot **declare_keys(snapbus_writer *writer, const struct entry *entry, uint32_t depth);

snapbus_slot *declare_word(snapbus_writer *writer, const char *key);
struct snapbus_status bus_status(const snapbus_reader *reader);
snapbus_watch *open_connected_watch(snapbus_reader *reader, const char *const *patterns,
                                    size_t count);

/* Of up to 1,000 keys that are named by numbers. */
snapbus_watch *watch_many_keys(snapbus_reader *reader, uint64_t first, size_t count);

/* What keeps values on a disk. Each of its clients has an index, and a key of its own. */
struct durable_store {
    void (*fill)(const struct entry *entry); /* with `keys` other keys */
    void *(*open)(const struct entry *entry, uint64_t index);
    void (*put)(void *connection, uint64_t index, uint64_t number);
    uint64_t (*read)(const struct entry *entry, uint64_t index);
};

/* redis.c */
extern const struct durable_store durable_redis;
bool redis_start_durable(struct entry *entry);
void redis_set_many(const struct entry *entry, uint64_t *value, uint64_t count, uint64_t *number);

/* nats.c */
const char *nats_url(void);
