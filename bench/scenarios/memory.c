/* The memory that many small records take, for each record. Shared memory is what the bus's file
 * has allocated. Private memory is the anonymous memory of the process that keeps the records. */
#include <sys/stat.h>

#include "scenarios/scenarios.h"

static uint64_t private_bytes(pid_t process)
{
    FILE *file = fopen(text("/proc/%d/status", process), "re");
    if (!file)
        die("cannot read the memory of process %d: %m", process);
    const char *field = "RssAnon:";
    uint64_t kibibytes = 0;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = strtoull(line + strlen(field), NULL, 10);
    fclose(file);
    return kibibytes * 1024;
}

static uint64_t shared_bytes(const struct entry *entry)
{
    struct stat file;
    if (stat(text("%s/snapbus.%s", settings.directory, entry->name), &file) < 0)
        die("cannot find the bus's file: %m");
    return (uint64_t)file.st_blocks * 512;
}

/* Memory does not vary, so every round gives the same sample. */
static void give_figures(struct entry *entry, uint64_t shared, uint64_t private)
{
    entry->shared->extra = shared;
    entry->shared->second_extra = private;
    while (next_round(entry))
        record(entry, (double)(shared + private) / (double)entry->keys);
}

static void check_count(const struct entry *entry)
{
    if (bus_status(open_reader(entry->name)).slots != entry->keys)
        die("the bus lacks keys");
}

static void run_owner(struct entry *entry)
{
    uint64_t inherited = private_bytes(getpid());
    declare_keys(own_bus(entry, entry->keys, 0), entry, 0);
    check_count(entry);
    give_figures(entry, shared_bytes(entry), private_bytes(getpid()) - inherited);
}

static void run_producer(struct entry *entry)
{
    snapbus_writer *writer = connect_producer(entry->name);
    declare_keys(writer, entry, 0);
    must(snapbus_flush(writer, 0, NULL));
    check_count(entry);
    give_figures(entry, shared_bytes(entry), private_bytes(entry->server));
}

#ifdef WITH_REDIS
static void run_redis_client(struct entry *entry)
{
    uint64_t number = 0;
    entry->transport->open_sender(entry);
    redis_set_many(entry, page_aligned(entry->size), entry->keys, &number);
    give_figures(entry, 0, private_bytes(entry->server));
}
#endif

void add_memory(void)
{
    for (const uint64_t *keys = CHOSEN(keys, 1000000); *keys; keys++) {
        struct entry model = {"snapbus",
                              NULL,
                              *CHOSEN(sizes, 48),
                              *keys,
                              .in_bytes = true,
                              .extra_name = "shared_bytes",
                              .second_extra_name = "private_bytes",
                              .sides = {run_owner}};
        model.ours = add_entry(model);
        model.subject = "snapbusd";
        model.sides[NEAR] = run_producer;
        struct entry *through_daemon = add_entry(model);
        through_daemon->server = start_daemon_for(through_daemon);
#ifdef WITH_REDIS
        model.sides[NEAR] = run_redis_client;
        add_transport(model, &redis_transport);
#endif
    }
}
