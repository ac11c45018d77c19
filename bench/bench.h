/* The harness. A comparison has entries, one for each row of the result. An entry has one or two
 * pinned processes of its own, which sleep except in its rounds. The entries take turns, a few
 * milliseconds each, so that all of them meet the same machine. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "snapbus.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define APART _Alignas(128)

enum { LIST_MAX = 16, ROUND_SAMPLES = 4096, ROUNDS_MAX = 8192 };
enum side { NEAR, FAR };

/* Ended by a zero. */
struct list {
    uint64_t values[LIST_MAX + 1];
};

extern struct settings {
    struct list sizes;
    struct list keys;
    struct list readers;
    const char *subjects; /* these two are names with commas between them, or NULL for all */
    const char *variants;
    uint64_t rate;
    int cpus[2];
    double seconds; /* for a scenario */
    bool json;
    const char *directory; /* for the buses and the servers' files */
    const char *disk;      /* a directory that is not in memory */
} settings;

/* The user's list, or else the scenario's. */
#define CHOSEN(name, ...)                                                                          \
    (*settings.name.values ? settings.name.values : (const uint64_t[]){__VA_ARGS__, 0})

/* What an entry's processes share with each other and with the harness. */
struct shared_state {
    sem_t start[2];
    sem_t finished;
    sem_t signal[2]; /* for the entry's own use, and so are the counters */
    bool over;
    APART _Atomic uint64_t near_count;
    APART _Atomic uint64_t far_count;
    APART uint64_t times[2][ROUND_SAMPLES];
    uint64_t extra;
    uint64_t second_extra;
    uint32_t sample_count;
    float samples[ROUND_SAMPLES];
};

struct entry {
    const char *subject;
    const char *variant; /* may be NULL */
    size_t size;
    uint64_t keys; /* these three are 0 where they do not apply */
    uint64_t readers;
    uint64_t rate;
    int64_t ttl_ns;         /* of its keys */
    const char *counted;    /* what `keys` counts, if not keys */
    const char *extra_name; /* of a further figure, which is `shared->extra` */
    const char *second_extra_name;
    bool in_bytes;            /* its samples are bytes, and not nanoseconds */
    const struct entry *base; /* what its ratio is to */
    const struct entry *ours; /* for a peer: what it competes with */

    /* The far side starts once the near side has asked for its first round. */
    void (*sides[2])(struct entry *entry);
    const struct transport *transport;
    const struct channel *channel;
    const struct order *order;
    int mode;

    char name[32]; /* for buses and services */
    void *memory;  /* these two are the transport's, from before the fork */
    int fds[2];
    pid_t server;
    struct shared_state *shared;
    pid_t pids[2];
    float *samples;
    size_t sample_count;
    float rounds[ROUNDS_MAX];
};

/* comparison.c */
struct entry *add_entry(struct entry entry);

/* The same for an entry that is its own base. */
struct entry *add_floor(struct entry entry);

/* Whether --subjects and --variants name it. The base of such an entry runs too. */
bool is_chosen(const struct entry *entry);
void run_comparison(const char *scenario);

/* In an entry's process: ends its last round and waits for the next. False after the last. */
bool next_round(struct entry *entry);
void record(struct entry *entry, double ns);
void await(sem_t *semaphore);

/* report.c */
void sort_floats(float *values, size_t count);
void report(const char *scenario, struct entry *const *entries, size_t count, size_t rounds);

/* machine.c */
__attribute__((format(printf, 1, 2))) _Noreturn void die(const char *format, ...);
__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);
int must(int result); /* of a snapbus call */
void *shared_memory(size_t size);
void *page_aligned(size_t size);
void pin(pid_t process, enum side side);

/* Keeps a process off the two processors, if it may use any other. */
void pin_elsewhere(pid_t process);
pid_t fork_child(void);

/* Starts a program that lasts until the scenario ends. Returns 0 if it is not installed. */
pid_t start_server(const char *const *arguments);

/* Waits for a file that the server makes. Returns false if it has ended first. */
bool await_file(pid_t server, const char *path);
void stop_servers(void);
void calibrate(void);

extern bool use_ticks;
extern double ns_a_tick;
extern double clock_cost_ns;

ALWAYS_INLINE uint64_t now(void)
{
#ifdef __x86_64__
    if (use_ticks) {
        __builtin_ia32_lfence();
        uint64_t ticks = __builtin_ia32_rdtsc();
        __builtin_ia32_lfence();
        return ticks;
    }
#endif
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Without the cost of reading the clock, which would flatter every ratio. */
static inline double span_ns(uint64_t from, uint64_t to)
{
    return (double)(int64_t)(to - from) * ns_a_tick - clock_cost_ns;
}

static inline void spin_until(uint64_t time)
{
    while (now() < time)
        continue;
}

static inline uint64_t ticks_of(double ns)
{
    return (uint64_t)(ns / ns_a_tick);
}

static inline uint32_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)((*state >> 32) * limit >> 32);
}

/* A value is words that count up from its number. Its size is a multiple of 8. */
ALWAYS_INLINE void fill(uint64_t *value, size_t size, uint64_t number)
{
    for (size_t i = 0; i < size / 8; i++)
        value[i] = number + i;
}

ALWAYS_INLINE void verify(const uint64_t *value, size_t size, uint64_t number)
{
    uint64_t wrong = 0;
    for (size_t i = 0; i < size / 8; i++)
        wrong |= value[i] ^ (number + i);
    if (wrong)
        die("value %llu arrived damaged", (unsigned long long)number);
}

/* For loops of nanoseconds, where checking the middle would cost more than the subject. */
ALWAYS_INLINE void verify_ends(const uint64_t *value, size_t size, uint64_t number)
{
    __asm__ volatile("" : : "r"(value) : "memory");
    if (value[0] != number || value[size / 8 - 1] != number + size / 8 - 1)
        die("value %llu arrived damaged", (unsigned long long)number);
}
