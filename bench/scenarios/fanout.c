/* What a commit pays for each reader that it wakes, beside a bare futex for each; and what it pays
 * for readers that it does not wake. The sleepers are threads of the far process. */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include "scenarios/scenarios.h"

enum { BYSTANDERS = 1000 };

struct bell {
    APART _Atomic uint32_t word;
};

static struct entry *own;
static snapbus_reader *reader;
static pthread_barrier_t barrier;
static _Atomic uint64_t next_bell;
static _Atomic uint64_t waiting;

static uint64_t round_length(const struct entry *entry)
{
    return clamp(100 / entry->readers, 2, 32);
}

static uint64_t *bare_value(const struct entry *entry)
{
    return (uint64_t *)((struct bell *)entry->memory + entry->readers);
}

static void run_waker(struct entry *entry)
{
    struct bell *bells = entry->memory;
    uint64_t *value = page_aligned(entry->size);
    if (!bells)
        snapbus_transport.open_sender(entry);
    for (uint32_t number = 0; next_round(entry);) {
        for (uint64_t i = 0; i < round_length(entry); i++) {
            fill(value, entry->size, ++number);
            await(&entry->shared->signal[NEAR]);
            spin_until(now() + ticks_of(80000));
            uint64_t start = now();
            if (bells)
                memcpy(bare_value(entry), value, entry->size);
            else
                snapbus_transport.send(value);
            for (uint64_t each = 0; bells && each < entry->readers; each++) {
                atomic_store_explicit(&bells[each].word, number, memory_order_release);
                syscall(SYS_futex, &bells[each].word, FUTEX_WAKE, 1, NULL, NULL, 0);
            }
            record(entry, span_ns(start, now()) / (double)entry->readers);
        }
    }
}

static snapbus_watch *open_watch(const char *key)
{
    return open_connected_watch(reader, &key, 1);
}

static void *sleep_in_turn(void *watch)
{
    struct bell *bell = watch ? NULL : (struct bell *)own->memory + next_bell++;
    snapbus_key *key = NULL;
    uint64_t *value = page_aligned(own->size);
    if (watch)
        must(snapbus_key_open(reader, "value", NULL, &key));
    for (uint32_t number = 0;; verify(value, own->size, ++number)) {
        if (number % round_length(own) == 0) {
            pthread_barrier_wait(&barrier);
            pthread_barrier_wait(&barrier);
        }
        if (++waiting % own->readers == 0)
            sem_post(&own->shared->signal[FAR]);
        while (watch && !must(snapbus_read_newer(key, number, value, own->size, NULL)))
            must(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
        while (bell && atomic_load(&bell->word) == number)
            syscall(SYS_futex, &bell->word, FUTEX_WAIT, number, NULL, NULL, 0);
        if (bell)
            memcpy(value, bare_value(own), own->size);
    }
    return NULL;
}

static void run_sleepers(struct entry *entry)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&barrier, NULL, (unsigned)entry->readers + 1);
    own = entry;
    reader = entry->memory ? NULL : open_reader(entry->name);
    pin(0, FAR);
    for (uint64_t i = 0; i < entry->readers; i++)
        if (pthread_create(&(pthread_t){0}, &small, sleep_in_turn,
                           reader ? open_watch("value") : NULL))
            die("cannot start %llu threads", (unsigned long long)entry->readers);
    /* So this thread runs when the others have fallen asleep. */
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    while (pthread_barrier_wait(&barrier), next_round(entry)) {
        pthread_barrier_wait(&barrier);
        for (uint64_t i = 0; i < round_length(entry); i++) {
            await(&entry->shared->signal[FAR]);
            sem_post(&entry->shared->signal[NEAR]);
        }
    }
}

static void run_bystanders(struct entry *entry)
{
    reader = open_reader(entry->name);
    for (int i = 0; i < BYSTANDERS; i++)
        open_watch(text("other/%d", i));
    for (uint64_t round = 1; next_round(entry); round++)
        atomic_store(&entry->shared->far_count, round);
}

void add_fanout(void)
{
    size_t size = *CHOSEN(sizes, 64);
    for (const uint64_t *readers = CHOSEN(readers, 1, 10, 100, 1000); *readers; readers++) {
        struct entry model = {"floor",
                              NULL,
                              size,
                              .readers = *readers,
                              .sides = {run_waker, run_sleepers},
                              .memory = shared_memory(*readers * sizeof(struct bell) + size)};
        struct entry *floor = add_entry(model);
        model.base = floor->base = floor;
        model.subject = "snapbus";
        model.memory = NULL;
        add_entry(model);
    }
    struct entry model = publish_model(size);
    model.variant = "no watches";
    model.base = add_transport(model, &snapbus_transport);
    model.variant = "1000 watches on other keys";
    model.sides[FAR] = run_bystanders;
    add_transport(model, &snapbus_transport);
}
