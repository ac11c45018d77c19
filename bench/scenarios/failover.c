/* From the kill of a leader until a standby's first commit is visible. */
#include <signal.h>
#include <sys/wait.h>

#include "scenarios/scenarios.h"

enum { FAILOVERS = 4 };

static pid_t start_handler(const struct entry *entry, uint64_t number)
{
    pid_t child = fork_child();
    if (child)
        return child;
    snapbus_writer *writer = connect_producer(entry->name);
    snapbus_slot *slot = declare_word(writer, "feed/leader");
    must(snapbus_claim(writer, "feed/*", SNAPBUS_WAIT | SNAPBUS_EPHEMERAL));
    must(snapbus_publish(slot, &number, sizeof number));
    for (;;)
        pause();
}

static void await_leader(snapbus_watch *watch, snapbus_key *key, uint64_t number)
{
    uint64_t found = 0;
    while (snapbus_read(key, &found, sizeof found, NULL) < 0 || found < number)
        must(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
    verify(&found, sizeof found, number);
}

static void run_failovers(struct entry *entry)
{
    snapbus_reader *reader = open_reader(entry->name);
    snapbus_watch *watch = open_connected_watch(reader, (const char *[]){"feed/*"}, 1);
    snapbus_key *key;
    must(snapbus_key_open(reader, "feed/leader", NULL, &key));
    uint64_t number = 1;
    pid_t leader = start_handler(entry, number);
    await_leader(watch, key, number);
    while (next_round(entry)) {
        for (int i = 0; i < FAILOVERS; i++) {
            pid_t standby = start_handler(entry, ++number);
            usleep(10000);
            uint64_t start = now();
            kill(leader, SIGKILL);
            await_leader(watch, key, number);
            record(entry, span_ns(start, now()));
            waitpid(leader, NULL, 0);
            leader = standby;
        }
    }
}

void add_failover(void)
{
    const struct entry *made =
        add_entry((struct entry){"snapbus", NULL, 8, .sides = {run_failovers}});
    pin(start_daemon(made->name, NULL), FAR);
}
