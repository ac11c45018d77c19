/* One-way latency: from just before the send until the receiver has its own copy.
 *
 * The receiver checks the whole value after it has read the clock, and then asks for the next. The
 * sender leaves it time to start waiting, or to fall asleep. At a set rate the clock runs from when
 * the send was due, so a stall counts for every value that it delays.
 */
#include "scenarios/scenarios.h"

enum { WARM_UP = 4, SPIN_GAP_NS = 1500, SLEEP_GAP_NS = 80000, ROUND_NS = 2000000 };

static double gap_ns(const struct entry *entry)
{
    return entry->mode & ASLEEP ? SLEEP_GAP_NS : SPIN_GAP_NS;
}

static uint64_t round_length(const struct entry *entry)
{
    double each_ns = entry->rate ? 1e9 / (double)entry->rate
                                 : 2 * gap_ns(entry) + (double)bytes_touched(entry) / 4;
    return WARM_UP + clamp((uint64_t)(ROUND_NS / each_ns), 8, ROUND_SAMPLES - WARM_UP);
}

/* A sender that sleeps meanwhile leaves its processor to a peer's threads or server. */
static void await_receiver(const struct entry *entry, uint64_t count)
{
    if (entry->mode & ASLEEP)
        await(&entry->shared->signal[NEAR]);
    while (atomic_load(&entry->shared->far_count) != count)
        continue;
}

static void tell_sender(const struct entry *entry, uint64_t count)
{
    atomic_store(&entry->shared->far_count, count);
    if (entry->mode & ASLEEP)
        sem_post(&entry->shared->signal[NEAR]);
}

static uint64_t after_gap(const struct entry *entry)
{
    static uint64_t random;
    return now() + ticks_of(gap_ns(entry) * (1 + random_below(&random, 256) / 1024.0));
}

static void run_sender(struct entry *entry)
{
    struct shared_state *shared = entry->shared;
    uint64_t length = round_length(entry);
    uint64_t *value = page_aligned(bytes_touched(entry));
    entry->transport->open_sender(entry);
    for (uint64_t number = 1, told = 0; next_round(entry);) {
        uint64_t due = 0;
        for (uint64_t i = 0; i < length; i++) {
            fill(value, bytes_touched(entry), number++);
            await_receiver(entry, ++told);
            bool paced = entry->rate && i >= WARM_UP;
            due = paced ? due + ticks_of(1e9 / (double)entry->rate) : after_gap(entry);
            spin_until(due);
            uint64_t start = now();
            entry->transport->send(value);
            shared->times[NEAR][i] = due = paced ? due : start;
        }
        await_receiver(entry, ++told);
        for (uint64_t i = WARM_UP; i < length; i++)
            record(entry, span_ns(shared->times[NEAR][i], shared->times[FAR][i]));
    }
    close_transport(entry);
}

static void run_receiver(struct entry *entry)
{
    uint64_t length = round_length(entry);
    uint64_t *value = page_aligned(bytes_touched(entry));
    entry->transport->open_receiver(entry);
    for (uint64_t number = 1, told = 0; next_round(entry);) {
        for (uint64_t i = 0; i < length; i++) {
            tell_sender(entry, ++told);
            const uint64_t *received = entry->transport->receive(value);
            entry->shared->times[FAR][i] = now();
            verify(received, bytes_touched(entry), number++);
        }
        tell_sender(entry, ++told);
    }
    close_transport(entry);
}

struct entry latency_model(int mode, size_t size)
{
    return (struct entry){.size = size, .mode = mode, .sides = {run_sender, run_receiver}};
}

static void add_sizes(int mode, const uint64_t *sizes)
{
    for (; *sizes; sizes++)
        add_all(latency_model(mode, *sizes));
}

void add_spin(void)
{
    for (const uint64_t *size = CHOSEN(sizes, 8, 64, 1024, 4096, 16384, 1 << 20); *size; size++) {
        struct entry model = latency_model(SPIN | WRITABLE, *size);
        model.ours = add_all(latency_model(SPIN, *size));
        model.base = model.ours->base;
        /* Some processors move lines faster for a reader that may write them, as the peers' may. */
        model.variant = "writable";
        add_transport(model, &floor_transport);
    }
}

void add_futex(void)
{
    add_sizes(FUTEX, CHOSEN(sizes, 64));
}

void add_eventfd(void)
{
    add_sizes(EVENTFD, CHOSEN(sizes, 64));
}

void add_zero_copy(void)
{
    add_sizes(ZERO_COPY, CHOSEN(sizes, 64, 4096, 1 << 20, 16 << 20));
}

void add_paced(void)
{
    for (const uint64_t *size = CHOSEN(sizes, 64); *size; size++) {
        for (int mode = SPIN; mode <= FUTEX; mode++) {
            struct entry model = latency_model(mode, *size);
            model.variant = mode == SPIN ? "spin" : "futex";
            model.rate = settings.rate ? settings.rate : mode == SPIN ? 100000 : 4000;
            add_all(model);
        }
    }
}

/* The producer is also the reader, so that two processors are enough. The value still crosses from
 * one to the other twice. */
static void run_through_daemon(struct entry *entry)
{
    uint64_t *sent = page_aligned(entry->size);
    uint64_t *received = page_aligned(entry->size);
    entry->transport->open_sender(entry);
    entry->transport->open_receiver(entry);
    for (uint64_t number = 1; next_round(entry); usleep(200)) {
        for (uint64_t i = 0, length = round_length(entry); i < length; i++) {
            fill(sent, entry->size, number);
            spin_until(after_gap(entry));
            uint64_t start = now();
            entry->transport->send(sent);
            entry->transport->receive(received);
            if (i >= WARM_UP)
                record(entry, span_ns(start, now()));
            verify(received, entry->size, number++);
        }
    }
}

void add_daemon_spin(void)
{
    for (const uint64_t *size = CHOSEN(sizes, 64); *size; size++) {
        struct entry model = latency_model(SPIN, *size);
        struct entry *floor = add_transport(model, &floor_transport);
        model.base = floor->base = floor;
        model.variant = "owner";
        const struct entry *owner = add_transport(model, &snapbus_transport);
        model = (struct entry){
            .size = *size, .mode = SPIN | DAEMON, .base = owner, .sides = {run_through_daemon}};
        /* It spins through its own rounds, and then leaves the processor to the others. */
        pin(start_daemon(add_transport(model, &snapbus_transport)->name, "150us"), FAR);
    }
}
