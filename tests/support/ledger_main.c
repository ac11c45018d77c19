/* The ledger as a program, for tests across builds and machines.
 *
 *     ledger produce    writes through the daemon until it is killed
 *     ledger own        the same, as the bus's owner
 *     ledger audit N    checks snapshots until N have shown changes
 */
#include "support/ledger.h"

enum { GROUPS = 50 };

static void write_for_ever(snapbus_writer *writer)
{
    static struct ledger ledger;
    OK(ledger_init(&ledger, writer, "ledger/", GROUPS, LEDGER_CHURN));
    for (unsigned i = 0;; i++) {
        OK(ledger_step(&ledger));
        if (i % 16 == 0)
            usleep(100);
    }
}

int main(int argc, char **argv)
{
    static struct audit audit;
    CHECK(argc >= 2);
    if (strcmp(argv[1], "audit") != 0)
        write_for_ever(strcmp(argv[1], "own") == 0 ? OWN(.size = 16 << 20) : CONNECT());
    CHECK(argc == 3);
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "ledger/*");
    audit.snapshot = SNAPSHOT(reader, "ledger/*");
    for (long left = strtol(argv[2], NULL, 10); left -= audit_step(&audit) > 0;)
        CHECK(snapbus_watch_wait(watch, PATIENCE_NS) > 0);
    release_all();
    return 0;
}
