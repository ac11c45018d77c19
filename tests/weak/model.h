/* Runs scenarios under Relacy's model of the C11 memory orders, in which a load can see an old
 * store.
 *
 * A scenario says which memory its threads share. Each word of that has a twin in the model, and
 * the real word holds the latest store. All other memory, and all memory outside a run, is as
 * usual.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WEAK_THREADS = 2 };

struct scenario {
    const char *name;
    void (*set_up)(void); /* before each run; it names the shared memory */
    void (*threads[WEAK_THREADS])(void);
};

extern const struct scenario cells_scenario, frames_scenario, laps_scenario, feeds_scenario,
    log_scenario, bells_scenario, sleep_scenario, tables_scenario, rings_scenario, life_scenario;

/* Atomics of `unit` bytes each, and values that are copied under a seqlock. */
void weak_share(const void *memory, size_t size, size_t unit);

/* Memory that only one thread may use at a time. Any race on it is a failure. */
void weak_share_exclusively(const void *memory, size_t size);

/* Says that `size` bytes at `alias` are a second mapping of those at `memory`. */
void weak_alias(const void *alias, const void *memory, size_t size);

/* For exclusive memory that the sources use without a copy. */
void weak_read(const volatile void *memory, size_t size);
void weak_write(const volatile void *memory, size_t size);

unsigned weak_random(unsigned limit);
__attribute__((noreturn)) void weak_fail(const char *message);

/* Calls `die` in place of this thread's store number `stores` from now, or with 0 never. */
void weak_set_fuse(unsigned stores, void (*die)(void));

/* Sleeps until the other thread has sent a message. Returns false if that has ended without. */
bool weak_await_message(void);

/* What hooks.h turns the sources' operations into. */
struct weak_site {
    const char *file;
    int line;
    int order;
};
struct msghdr;
struct timespec;

uint64_t weak_load(const volatile void *object, size_t size, const struct weak_site *site);
void weak_store(volatile void *object, uint64_t value, size_t size, const struct weak_site *site);
uint64_t weak_exchange(volatile void *object, uint64_t value, size_t size,
                       const struct weak_site *site);
bool weak_compare_exchange(volatile void *object, uint32_t *expected, uint32_t value,
                           const struct weak_site *site);
void weak_fence(const struct weak_site *site);
void *weak_copy(void *to, const void *from, size_t size);
int weak_compare(const void *left, const void *right, size_t size);
char *weak_written(char *text);
void weak_free(void *memory);
long weak_syscall(long number, ...);
ssize_t weak_send(int socket, const struct msghdr *message, int flags);
int weak_sleep(const struct timespec *span, struct timespec *left);

#ifdef __cplusplus
}
#endif
