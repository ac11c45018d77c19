/* The floor: copy the bytes and set a flag, a futex or an eventfd. Nothing protects the value.
 * Its receiver maps the memory read-only, as a reader of snapbus must. */
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "peers/transport.h"

static _Atomic uint32_t *flag;
static char *bytes;
static size_t size;
static int mode;
static int bell;
static uint32_t number;

static bool prepare(struct entry *entry)
{
    entry->memory = shared_memory(entry->size + 64);
    entry->fds[0] = entry->mode & EVENTFD ? eventfd(0, EFD_CLOEXEC) : -1;
    return true;
}

/* A small value shares the flag's cache line, and a large one is aligned. */
static void open_end(const struct entry *entry)
{
    flag = entry->memory;
    size = bytes_touched(entry);
    bytes = (char *)entry->memory + (entry->size <= 96 ? 32 : 64);
    mode = entry->mode;
    bell = entry->fds[0];
}

static void open_receiver(const struct entry *entry)
{
    open_end(entry);
    if (!(mode & (WRITABLE | LOOP)) && mprotect(entry->memory, entry->size + 64, PROT_READ) < 0)
        die("cannot protect the floor's memory: %m");
}

ALWAYS_INLINE void copy(size_t count, void *to, const void *from)
{
    memcpy(to, from, count);
}

static void send_value(const uint64_t *value)
{
    WITH_SIZE(size, copy, bytes, value);
    atomic_store_explicit(flag, ++number, memory_order_release);
    if (mode & FUTEX)
        syscall(SYS_futex, flag, FUTEX_WAKE, 1, NULL, NULL, 0);
    else if (mode & EVENTFD)
        eventfd_write(bell, 1);
}

static const uint64_t *receive_value(uint64_t *value)
{
    if (mode & EVENTFD)
        eventfd_read(bell, &(eventfd_t){0});
    while (atomic_load_explicit(flag, memory_order_acquire) == number)
        if (mode & FUTEX)
            syscall(SYS_futex, flag, FUTEX_WAIT, number, NULL, NULL, 0);
    WITH_SIZE(size, copy, value, bytes);
    number++;
    return value;
}

ALWAYS_INLINE void write_loop(size_t count, const uint64_t *value, uint64_t times)
{
    for (; times; times--) {
        memcpy(bytes, value, count);
        atomic_store_explicit(flag, (uint32_t)times, memory_order_release);
    }
}

static void write_many(uint64_t *value, uint64_t times)
{
    WITH_SIZE(size, write_loop, value, times);
}

ALWAYS_INLINE void read_loop(size_t count, uint64_t *value, uint64_t times, uint64_t expected)
{
    for (const char *from = bytes; times--; verify_ends(value, count, expected))
        memcpy(value, from, count);
}

static void read_many(uint64_t *value, uint64_t times, uint64_t expected)
{
    WITH_SIZE(size, read_loop, value, times, expected);
}

const struct transport floor_transport = {
    "floor",    SPIN | ASLEEP | ZERO_COPY | LOOP | WRITABLE,
    0,          prepare,
    open_end,   open_receiver,
    send_value, receive_value,
    write_many, read_many,
};
