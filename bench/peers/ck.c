/* Concurrency Kit's seqlock, inlined. It has no history, and a dead writer wedges its readers. */
#include <ck_sequence.h>

#include "peers/transport.h"

static ck_sequence_t *lock;
static char *bytes;
static size_t size;
static bool timed;
static unsigned seen;
static uint64_t scale;

static bool prepare(struct entry *entry)
{
    entry->memory = shared_memory(entry->size + 64);
    return true;
}

static void open_end(const struct entry *entry)
{
    lock = entry->memory;
    size = entry->size;
    bytes = (char *)entry->memory + (size <= 96 ? 32 : 64);
    scale = (uint64_t)(ns_a_tick * 0x1p32);
    timed = entry->mode & CLOCK;
}

/* As cheap as snapbus's clock: the TSC, scaled. */
ALWAYS_INLINE uint64_t cheap_time(void)
{
#ifdef __x86_64__
    if (use_ticks)
        return __builtin_ia32_rdtsc() * scale >> 32;
#endif
    return now();
}

ALWAYS_INLINE void write_loop(size_t count, const uint64_t *value, uint64_t times)
{
    while (times--) {
        if (timed)
            ((uint64_t *)lock)[1] = cheap_time();
        ck_sequence_write_begin(lock);
        memcpy(bytes, value, count);
        ck_sequence_write_end(lock);
    }
}

ALWAYS_INLINE unsigned read_once(size_t count, uint64_t *value, const ck_sequence_t *guard,
                                 const char *from)
{
    unsigned version;
    do {
        version = ck_sequence_read_begin(guard);
        memcpy(value, from, count);
    } while (ck_sequence_read_retry(guard, version));
    return version;
}

static void send_value(const uint64_t *value)
{
    WITH_SIZE(size, write_loop, value, 1);
}

static const uint64_t *receive_value(uint64_t *value)
{
    while (ck_sequence_read_begin(lock) == seen)
        continue;
    seen = WITH_SIZE(size, read_once, value, lock, bytes);
    return value;
}

static void write_many(uint64_t *value, uint64_t times)
{
    WITH_SIZE(size, write_loop, value, times);
}

ALWAYS_INLINE void read_loop(size_t count, uint64_t *value, uint64_t times, uint64_t expected)
{
    const ck_sequence_t *guard = lock;
    for (const char *from = bytes; times--; verify_ends(value, count, expected))
        read_once(count, value, guard, from);
}

static void read_many(uint64_t *value, uint64_t times, uint64_t expected)
{
    WITH_SIZE(size, read_loop, value, times, expected);
}

const struct transport ck_transport = {
    "ck",       SPIN | LOOP | CLOCK, 0,          prepare,   open_end, open_end,
    send_value, receive_value,       write_many, read_many,
};
