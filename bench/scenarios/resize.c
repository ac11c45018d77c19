/* The longest that a put and a flush take while the daemon resizes a bus of many keys. */
#include <signal.h>

#include "scenarios/scenarios.h"

static const char *settings_path(const struct entry *entry)
{
    return text("%s/%s.conf", settings.directory, entry->name);
}

/* The bus goes back and forth between two sizes. */
static uint64_t configure(const struct entry *entry, uint64_t round)
{
    unsigned long long size = (2ULL + round % 2) << 30;
    FILE *file = fopen(settings_path(entry), "we");
    if (!file)
        die("cannot write the daemon's settings: %m");
    fprintf(file, "size = %llu\nmax-slots = %llu\n", size, (unsigned long long)entry->keys + 1);
    fclose(file);
    return size;
}

static double time_put(snapbus_writer *writer, snapbus_slot *slot, uint64_t number)
{
    uint64_t start = now();
    must(snapbus_publish(slot, &number, sizeof number));
    must(snapbus_flush(writer, 0, NULL));
    return span_ns(start, now());
}

static bool has_size(snapbus_reader *reader, uint64_t size)
{
    struct snapbus_status status = {sizeof status};
    return snapbus_reader_status(reader, &status) == 0 && status.size == size;
}

static void run_resizes(struct entry *entry)
{
    snapbus_writer *writer = connect_producer(entry->name);
    declare_keys(writer, entry, 0);
    snapbus_slot *slot = declare_word(writer, "count");
    uint64_t number = 0;
    time_put(writer, slot, ++number);
    for (uint64_t round = 1; next_round(entry); round++) {
        uint64_t size = configure(entry, round);
        kill(entry->server, SIGHUP);
        double longest_ns = 0;
        for (bool is_done = false; !is_done; usleep(1000)) {
            snapbus_reader *reader = open_reader(entry->name);
            is_done = has_size(reader, size);
            if (is_done && bus_status(reader).slots != entry->keys + 1)
                die("the resize has lost keys");
            snapbus_reader_close(reader);
            double taken_ns = time_put(writer, slot, ++number);
            longest_ns = taken_ns > longest_ns ? taken_ns : longest_ns;
        }
        record(entry, longest_ns);
    }
    unlink(settings_path(entry));
}

void add_resize(void)
{
    for (const uint64_t *keys = CHOSEN(keys, 1000000); *keys; keys++) {
        struct entry *made = add_entry(
            (struct entry){"snapbusd", NULL, *CHOSEN(sizes, 48), *keys, .sides = {run_resizes}});
        configure(made, 0);
        made->server = start_server((const char *[]){"snapbusd", "--bus", made->name, "--config",
                                                     settings_path(made), NULL});
        if (!made->server)
            die("this scenario needs snapbusd");
    }
}
