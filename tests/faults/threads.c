/* The threads, for ThreadSanitizer, which cannot run Criterion: an owner's service thread beside
 * its commits, a reader shared between threads, interrupts, and the daemon's saver. */
#include <pthread.h>

#include "support/ledger.h"
#include "support/process.h"

enum { VIEWERS = 3, WATCHES = 150 };

static snapbus_reader *reader;
static atomic_int finished;

static void *interrupt(void *watch)
{
    snapbus_watch_interrupt(watch);
    return NULL;
}

static void *view(void *audit)
{
    ((struct audit *)audit)->snapshot = SNAPSHOT(reader, "l/*");
    for (int i = 0; i < WATCHES; i++) {
        pthread_t thread;
        snapbus_watch *watch = WATCH(reader, "l/total", i % 2 ? SNAPBUS_POLLABLE : 0);
        CHECK(snapbus_watch_wait(watch, PATIENCE_NS) > 0);
        audit_step(audit);
        EQ(pthread_create(&thread, NULL, interrupt, watch), 0);
        AWAIT(snapbus_watch_wait(watch, PATIENCE_NS) == -EINTR);
        release(watch); /* the interrupt may not have returned yet */
        pthread_join(thread, NULL);
    }
    release_all();
    finished++;
    return NULL;
}

static void run(snapbus_writer *writer, uint32_t flush_flags)
{
    static struct ledger ledger;
    static struct audit audits[VIEWERS];
    pthread_t threads[VIEWERS];
    ledger = (struct ledger){0};
    OK(ledger_init(&ledger, writer, "l/", 20, LEDGER_CHURN));
    reader = READER();
    finished = 0;
    for (int i = 0; i < VIEWERS; i++)
        EQ(pthread_create(&threads[i], NULL, view, memset(&audits[i], 0, sizeof *audits)), 0);
    for (unsigned i = 0; finished < VIEWERS; i++, usleep(20)) {
        OK(ledger_step(&ledger));
        OK(snapbus_watched(ledger.total));
        OK(snapbus_flush(writer, i % 64 ? 0 : flush_flags, NULL));
    }
    for (int i = 0; i < VIEWERS; i++)
        pthread_join(threads[i], NULL);
    release_all();
}

int main(void)
{
    const char *directory = make_scratch("/dev/shm");
    run(OWN(), 0);
    DAEMON("--state", scratch_file("state"), "--save-interval", "1ms");
    run(CONNECT(), SNAPBUS_DURABLE);
    stop_daemons();
    remove_tree(directory);
    return 0;
}
