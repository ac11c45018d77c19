/* A put of 8 bytes that waits for the disk, among many keys. With several clients a sample is the
 * time of a round, divided by all their puts. No process is pinned, since each mostly waits. */
#include <fcntl.h>
#include <pthread.h>

#include "scenarios/scenarios.h"

enum { PUTS_A_ROUND = 64, MANY_CLIENTS = 16 };

struct client {
    struct entry *entry;
    const struct durable_store *store;
    void *connection;
    pthread_barrier_t *barrier;
    uint64_t index;
    uint64_t number;
};

static void *open_file(const struct entry *entry, uint64_t index)
{
    (void)index;
    int *fd = malloc(sizeof *fd);
    *fd = open(text("%s/%s", settings.disk, entry->name), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
               0600);
    return fd;
}

/* As many bytes as Redis appends. */
static void append_to_file(void *fd, uint64_t index, uint64_t number)
{
    uint64_t record[7] = {index, number};
    if (write(*(int *)fd, record, sizeof record) != sizeof record || fdatasync(*(int *)fd) < 0)
        die("cannot append to a file in %s: %m", settings.disk);
}

static const struct durable_store bare_file = {NULL, open_file, append_to_file};

struct producer {
    snapbus_writer *writer;
    snapbus_slot *slot;
};

static const char *key_of(uint64_t index)
{
    return text("limit/%llu", (unsigned long long)index);
}

static void fill_bus(const struct entry *entry)
{
    snapbus_writer *writer = connect_producer(entry->name);
    declare_keys(writer, entry, 0);
    must(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
}

static void *open_producer(const struct entry *entry, uint64_t index)
{
    struct producer *producer = malloc(sizeof *producer);
    producer->writer = connect_producer(entry->name);
    producer->slot = declare_word(producer->writer, key_of(index));
    return producer;
}

static void put_durably(void *connection, uint64_t index, uint64_t number)
{
    (void)index;
    const struct producer *producer = connection;
    must(snapbus_publish(producer->slot, &number, sizeof number));
    must(snapbus_flush(producer->writer, SNAPBUS_DURABLE, NULL));
}

static uint64_t read_from_bus(const struct entry *entry, uint64_t index)
{
    snapbus_reader *reader = open_reader(entry->name);
    snapbus_key *key;
    uint64_t number;
    struct snapbus_info info;
    must(snapbus_key_open(reader, key_of(index), "u64", &key));
    must(snapbus_read(key, &number, sizeof number, &info));
    if (bus_status(reader).saved_generation < info.generation)
        die("a durable put is not saved");
    snapbus_key_close(key);
    snapbus_reader_close(reader);
    return number;
}

static const struct durable_store daemon_store = {fill_bus, open_producer, put_durably,
                                                  read_from_bus};

/* What the process has sent to the disk, in whole pages. */
static uint64_t bytes_written(pid_t process)
{
    FILE *file = fopen(text("/proc/%d/io", process ? process : getpid()), "re");
    const char *field = "write_bytes:";
    uint64_t bytes = 0;
    for (char line[128]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, field, strlen(field)) == 0)
            bytes = strtoull(line + strlen(field), NULL, 10);
    if (file)
        fclose(file);
    return bytes;
}

static void *run_client(void *context)
{
    struct client *client = context;
    for (;;) {
        pthread_barrier_wait(client->barrier);
        for (int i = 0; i < PUTS_A_ROUND; i++) {
            uint64_t start = now();
            client->store->put(client->connection, client->index, ++client->number);
            if (client->entry->mode == 1)
                record(client->entry, span_ns(start, now()));
        }
        pthread_barrier_wait(client->barrier);
    }
    return NULL;
}

static void run_clients(struct entry *entry)
{
    static struct client clients[MANY_CLIENTS];
    static pthread_barrier_t barrier;
    const struct durable_store *store = entry->memory;
    uint64_t count = (uint64_t)entry->mode;
    pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
    if (store->fill)
        store->fill(entry);
    for (uint64_t i = 0; i < count; i++) {
        clients[i] = (struct client){entry, store, store->open(entry, i), &barrier, i};
        if (pthread_create(&(pthread_t){0}, NULL, run_client, &clients[i]))
            die("cannot start a thread");
    }
    uint64_t bytes = 0;
    for (uint64_t puts = count * PUTS_A_ROUND; next_round(entry); puts += count * PUTS_A_ROUND) {
        uint64_t bytes_before = bytes_written(entry->server);
        uint64_t start = now();
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        if (count > 1)
            record(entry, span_ns(start, now()) / (double)(count * PUTS_A_ROUND));
        bytes += bytes_written(entry->server) - bytes_before;
        entry->shared->extra = bytes / puts;
        for (uint64_t i = 0; store->read && i < count; i++)
            if (store->read(entry, i) != clients[i].number)
                die("a durable put is lost");
    }
}

static const struct entry *add_daemon(struct entry model)
{
    model.subject = "snapbusd";
    model.memory = (void *)&daemon_store;
    struct entry *made = add_entry(model);
    const char *slots = text("%llu", (unsigned long long)model.keys + MANY_CLIENTS);
    const char *state = text("%s/%s.state", settings.disk, made->name);
    made->server = start_server((const char *[]){"snapbusd", "--bus", made->name, "--size", "4G",
                                                 "--max-slots", slots, "--state", state, NULL});
    if (!made->server)
        die("this scenario needs snapbusd");
    return made;
}

void add_durable(void)
{
    if (!settings.disk)
        die("this scenario needs to write in /var/tmp");
    struct entry model = {"floor",
                          NULL,
                          8,
                          *CHOSEN(keys, 1000000),
                          .extra_name = "bytes_a_put",
                          .sides = {run_clients},
                          .mode = 1,
                          .memory = (void *)&bare_file};
    model.base = add_floor(model);
    for (int clients = 1; clients <= MANY_CLIENTS; clients *= MANY_CLIENTS) {
        model.variant = clients > 1 ? "16 clients" : NULL;
        model.mode = clients;
        model.ours = NULL;
        model.ours = add_daemon(model);
#ifdef WITH_REDIS
        struct entry peer = model;
        peer.subject = "redis";
        peer.memory = (void *)&durable_redis;
        if (redis_start_durable(&peer))
            add_entry(peer);
#endif
    }
}
