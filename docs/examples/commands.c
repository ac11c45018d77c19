/* Carries out each command that is put to axis/command while it runs, in order and at most once.
 * A key's history also holds old commands, so it obeys only those that are newer than its start. */
#include "example.h"

struct inbox {
    snapbus_reader *reader;
    snapbus_key *key;
    struct snapbus_cursor cursor;
    uint64_t bus_id;
    int64_t since_ns;
};

/* A bus that was restored has the old commands again, and so counts as a new start. */
static void note_bus(struct inbox *inbox, uint64_t bus_id)
{
    if (bus_id == inbox->bus_id)
        return;
    inbox->bus_id = bus_id;
    inbox->since_ns = now_ns();
    puts("ready");
}

static void take_commands(struct inbox *inbox)
{
    struct snapbus_status status = {.struct_size = sizeof status};
    if (snapbus_reader_status(inbox->reader, &status) == 0)
        note_bus(inbox, status.bus_id);

    double step;
    struct snapbus_info info;
    while (must(snapbus_read_next(inbox->key, &inbox->cursor, &step, sizeof step, &info)) > 0) {
        note_bus(inbox, inbox->cursor.bus_id);
        bool is_old = info.time_ns < inbox->since_ns;
        if (inbox->cursor.lost && !is_old)
            errx(1, "commands were lost: give axis/command a greater depth");
        inbox->cursor.lost = 0;
        if (is_old || (info.flags & SNAPBUS_STALE))
            printf("ignored command %" PRIu64 "\n", info.version);
        else
            printf("moved by %g\n", step);
    }
    fflush(stdout);
}

int main(void)
{
    struct snapbus_reader_options options = {sizeof options, SNAPBUS_LAZY | SNAPBUS_FOLLOW};
    struct inbox inbox = {0};
    snapbus_watch *watch;
    must(snapbus_reader_open(NULL, &options, &inbox.reader));
    must(snapbus_key_open(inbox.reader, "axis/command", "f64", &inbox.key));
    must(snapbus_watch_open(inbox.reader, (const char *[]){"axis/command"}, 1, NULL, &watch));
    for (;;) {
        take_commands(&inbox);
        must(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
    }
}
