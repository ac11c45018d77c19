/* weak RUNS [FILE:LINE]: runs the scenarios in turn, with the order on that line made relaxed.
 * weak --sites: lists the lines that have an order other than relaxed. */
#include "model.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>
#include <sstream>
#include <string>

/* Relacy replaces these by macros. */
static void (*const real_free)(void *) = free;
static int (*const real_sleep)(const timespec *, timespec *) = nanosleep;

#include <relacy/relacy.hpp>
#undef new
#undef delete

extern const weak_site __start_weak_sites[], __stop_weak_sites[];

namespace
{

using Atomic = rl::atomic<uint64_t>;
using Exclusive = rl::var<int>;

struct Range {
    const char *start;
    size_t size;
    size_t unit;  /* 0 for exclusive memory, which has one twin for each EXCLUSIVE_UNIT */
    size_t first; /* of its twins */
};

struct Alias {
    const char *start;
    size_t size;
    const char *of;
};

enum { RANGES = 32, TWINS = 2048, EXCLUSIVE_UNIT = 8 };

const scenario *const scenarios[] = {
    &cells_scenario, &frames_scenario, &laps_scenario,   &feeds_scenario, &log_scenario,
    &sleep_scenario, &bells_scenario,  &tables_scenario, &rings_scenario, &life_scenario};

enum { SCENARIOS = sizeof scenarios / sizeof *scenarios, TRIAL_RUNS = 100 * SCENARIOS };

/* The state of one run. */
struct Run {
    const scenario *running;
    Range ranges[RANGES];
    Alias aliases[RANGES];
    size_t range_count, alias_count, atomic_count, exclusive_count;
    unsigned stall_odds[WEAK_THREADS];
    unsigned fuse[WEAK_THREADS];
    void (*die)(void);
    bool ended[WEAK_THREADS];
    bool blocked[WEAK_THREADS];
    bool signalled[WEAK_THREADS];
} run;

alignas(Atomic) char atomic_storage[TWINS][sizeof(Atomic)];
alignas(Exclusive) char exclusive_storage[TWINS][sizeof(Exclusive)];
thread_local bool in_model;
unsigned long run_number;
char weakened_file[256];
int weakened_line = -1;
unsigned turn;     /* the index of the running scenario */
unsigned reaching; /* a bit for each scenario that has come to the weakened line */

/* After a trial, only those that the weakened order can make fail. */
const scenario *next_scenario()
{
    run_number++;
    do
        turn = (turn + 1) % SCENARIOS;
    while (run_number > TRIAL_RUNS && reaching && !(reaching >> turn & 1));
    return scenarios[turn];
}

Atomic &atomic_twin(size_t index)
{
    return *reinterpret_cast<Atomic *>(atomic_storage[index]);
}

Exclusive &exclusive_twin(size_t index)
{
    return *reinterpret_cast<Exclusive *>(exclusive_storage[index]);
}

/* The twin of an address, if it has one. */
struct Place {
    const Range *range;
    size_t index;
    size_t offset; /* within the word */

    explicit Place(const volatile void *pointer) : range(nullptr), index(0), offset(0)
    {
        const char *address = const_cast<const char *>(static_cast<const volatile char *>(pointer));
        if (!in_model)
            return;
        for (const Alias *alias = run.aliases; alias < run.aliases + run.alias_count; alias++)
            if (size_t(address - alias->start) < alias->size)
                address = alias->of + (address - alias->start);
        for (const Range *each = run.ranges; each < run.ranges + run.range_count; each++) {
            size_t distance = size_t(address - each->start);
            if (distance >= each->size)
                continue;
            size_t unit = each->unit ? each->unit : size_t(EXCLUSIVE_UNIT);
            range = each;
            index = each->first + distance / unit;
            offset = distance % unit;
        }
    }

    bool is_atomic() const
    {
        return range && range->unit;
    }
};

uint64_t real_value(const volatile void *object, size_t size)
{
    uint64_t value = 0;
    std::memcpy(&value, const_cast<const void *>(object), size);
    return value;
}

void set_real_value(volatile void *object, uint64_t value, size_t size)
{
    std::memcpy(const_cast<void *>(object), &value, size);
}

rl::memory_order order_of(const weak_site *site)
{
    if (!site)
        return rl::mo_relaxed;
    if (site->line == weakened_line && std::strstr(site->file, weakened_file)) {
        reaching |= 1U << turn;
        return rl::mo_relaxed;
    }
    switch (site->order) {
    case __ATOMIC_ACQUIRE:
        return rl::mo_acquire;
    case __ATOMIC_RELEASE:
        return rl::mo_release;
    case __ATOMIC_SEQ_CST:
        return rl::mo_seq_cst;
    default:
        return rl::mo_relaxed;
    }
}

/* Relacy's scheduler seldom lets one thread get far ahead, as lapping a reader takes. */
void stall_now_and_then()
{
    if (rl::rand(run.stall_odds[rl::thread_index()]) == 0)
        for (unsigned turns = rl::rand(150); turns; turns--)
            rl::ctx().sched();
}

/* A wake or a message through the kernel orders memory. The first twins stand for that. */
void signal_other()
{
    unsigned other = 1 - rl::thread_index();
    atomic_twin(other).fetch_add(1, rl::mo_release, RL_INFO);
    run.signalled[other] = true;
}

bool await_signal()
{
    unsigned self = rl::thread_index();
    unsigned other = 1 - self;
    run.blocked[self] = true;
    while (!run.signalled[self] && !run.ended[other]) {
        if (run.blocked[other] && !run.signalled[other])
            weak_fail("a wake was lost: both threads sleep");
        rl::yield(1, RL_INFO);
    }
    run.blocked[self] = false;
    if (!run.signalled[self])
        return false;
    run.signalled[self] = false;
    atomic_twin(self).fetch_add(0, rl::mo_acquire, RL_INFO);
    return true;
}

long model_futex(void *word, long operation, uint32_t expected)
{
    if (operation == FUTEX_WAKE) {
        signal_other();
        return 0;
    }
    /* The kernel sees the latest value. */
    Place place(word);
    if (uint32_t(atomic_twin(place.index).fetch_add(0, rl::mo_relaxed, RL_INFO)) != expected)
        return 0;
    if (!await_signal())
        weak_fail("a wake was lost: the other thread has ended");
    return 0;
}

struct Test : rl::test_suite<Test, WEAK_THREADS> {
    void before()
    {
        /* After a race Relacy starts the run again, which the real state does not allow. */
        if (in_model)
            weak_fail("a data race, or a run without an end");
        run = Run();
        run.running = next_scenario();
        run.atomic_count = WEAK_THREADS;
        run.running->set_up();
        for (size_t i = 0; i < run.atomic_count; i++)
            ::new (atomic_storage[i]) Atomic;
        for (size_t i = 0; i < WEAK_THREADS; i++) {
            atomic_twin(i).store(0, rl::mo_relaxed, RL_INFO);
            run.stall_odds[i] = 4U << rl::rand(7);
        }
        for (const Range *range = run.ranges; range < run.ranges + run.range_count; range++)
            for (size_t at = 0; range->unit && at < range->size; at += range->unit)
                atomic_twin(range->first + at / range->unit)
                    .store(real_value(range->start + at, range->unit), rl::mo_relaxed, RL_INFO);
        for (size_t i = 0; i < run.exclusive_count; i++)
            ::new (exclusive_storage[i]) Exclusive(0);
        in_model = true;
    }

    void thread(unsigned index)
    {
        run.running->threads[index]();
        run.ended[index] = true;
    }

    void after()
    {
        in_model = false;
        for (size_t i = 0; i < run.atomic_count; i++)
            atomic_twin(i).~Atomic();
        for (size_t i = 0; i < run.exclusive_count; i++)
            exclusive_twin(i).~Exclusive();
    }
};

} // namespace

void weak_share(const void *memory, size_t size, size_t unit)
{
    run.ranges[run.range_count++] = {static_cast<const char *>(memory), size, unit,
                                     run.atomic_count};
    run.atomic_count += size / unit;
    if (run.atomic_count > TWINS)
        weak_fail("too much memory is shared");
}

void weak_share_exclusively(const void *memory, size_t size)
{
    run.ranges[run.range_count++] = {static_cast<const char *>(memory), size, 0,
                                     run.exclusive_count};
    run.exclusive_count += size / EXCLUSIVE_UNIT;
    if (run.exclusive_count > TWINS)
        weak_fail("too much memory is shared");
}

void weak_alias(const void *alias, const void *memory, size_t size)
{
    run.aliases[run.alias_count++] = {static_cast<const char *>(alias), size,
                                      static_cast<const char *>(memory)};
}

void weak_read(const volatile void *memory, size_t size)
{
    for (size_t at = 0; at < size; at += EXCLUSIVE_UNIT) {
        Place place(static_cast<const volatile char *>(memory) + at);
        if (place.range && !place.is_atomic())
            exclusive_twin(place.index)(RL_INFO).load();
    }
}

void weak_write(const volatile void *memory, size_t size)
{
    for (size_t at = 0; at < size; at += EXCLUSIVE_UNIT) {
        Place place(static_cast<const volatile char *>(memory) + at);
        if (place.range && !place.is_atomic())
            exclusive_twin(place.index)(RL_INFO).store(1);
    }
}

unsigned weak_random(unsigned limit)
{
    return rl::rand(limit);
}

void weak_fail(const char *message)
{
    std::printf("run %lu of '%s' failed: %s\n", run_number, run.running->name, message);
    std::fflush(stdout);
    _exit(1);
}

void weak_set_fuse(unsigned stores, void (*die)(void))
{
    run.fuse[rl::thread_index()] = stores;
    run.die = die;
}

bool weak_await_message(void)
{
    return await_signal();
}

uint64_t weak_load(const volatile void *object, size_t size, const weak_site *site)
{
    Place place(object);
    if (!place.is_atomic())
        return real_value(object, size);
    stall_now_and_then();
    uint64_t word = atomic_twin(place.index).load(order_of(site), RL_INFO) >> 8 * place.offset;
    return real_value(&word, size);
}

void weak_store(volatile void *object, uint64_t value, size_t size, const weak_site *site)
{
    Place place(object);
    if (!place.is_atomic()) {
        set_real_value(object, value, size);
        return;
    }
    unsigned &fuse = run.fuse[rl::thread_index()];
    if (fuse && --fuse == 0)
        run.die();
    stall_now_and_then();
    /* The model's store comes first, since it can switch threads before it takes effect. */
    uint64_t word =
        real_value(static_cast<volatile char *>(object) - place.offset, place.range->unit);
    set_real_value(reinterpret_cast<char *>(&word) + place.offset, value, size);
    atomic_twin(place.index).store(word, order_of(site), RL_INFO);
    set_real_value(object, value, size);
}

uint64_t weak_exchange(volatile void *object, uint64_t value, size_t size, const weak_site *site)
{
    Place place(object);
    uint64_t old = real_value(object, size);
    if (place.is_atomic())
        old = atomic_twin(place.index).exchange(value, order_of(site), RL_INFO);
    set_real_value(object, value, size);
    return old;
}

bool weak_compare_exchange(volatile void *object, uint32_t *expected, uint32_t value,
                           const weak_site *site)
{
    Place place(object);
    uint64_t found = real_value(object, sizeof value);
    if (place.is_atomic()) {
        found = *expected;
        atomic_twin(place.index).compare_exchange_strong(found, value, order_of(site), RL_INFO);
    }
    bool matched = found == *expected;
    if (matched)
        set_real_value(object, value, sizeof value);
    *expected = uint32_t(found);
    return matched;
}

void weak_fence(const weak_site *site)
{
    if (!in_model)
        return;
    stall_now_and_then();
    if (order_of(site) != rl::mo_relaxed)
        rl::atomic_thread_fence(order_of(site), RL_INFO);
}

/* By relaxed words, which is the most that a seqlock may assume of memcpy(). */
void *weak_copy(void *to, const void *from, size_t size)
{
    Place source(from);
    Place target(to);
    if (!source.is_atomic() && !target.is_atomic()) {
        if (source.range)
            weak_read(from, size);
        if (target.range)
            weak_write(to, size);
        return std::memmove(to, from, size);
    }
    for (size_t at = 0, part; at < size; at += part) {
        const char *next_from = static_cast<const char *>(from) + at;
        char *next_to = static_cast<char *>(to) + at;
        part = 8 - uintptr_t(target.is_atomic() ? next_to : next_from) % 8;
        part = part < size - at ? part : size - at;
        weak_store(next_to, weak_load(next_from, part, nullptr), part, nullptr);
    }
    return to;
}

int weak_compare(const void *left, const void *right, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        uint64_t a = weak_load(static_cast<const char *>(left) + at, 1, nullptr);
        uint64_t b = weak_load(static_cast<const char *>(right) + at, 1, nullptr);
        if (a != b)
            return a < b ? -1 : 1;
    }
    return 0;
}

char *weak_written(char *text)
{
    weak_write(text, 1);
    return text;
}

/* Exclusive memory belongs to its scenario, so freeing it only counts as a write. */
void weak_free(void *memory)
{
    if (Place(memory).range)
        weak_write(memory, 1);
    else
        real_free(memory);
}

long weak_syscall(long number, ...)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (long &argument : arguments)
        argument = va_arg(list, long);
    va_end(list);
    if (in_model && number == SYS_futex)
        return model_futex(reinterpret_cast<void *>(arguments[0]), int(arguments[1]),
                           uint32_t(arguments[2]));
    if (in_model && number == SYS_membarrier) {
        rl::systemwide_fence(RL_INFO);
        return 0;
    }
    return syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                   arguments[5]);
}

ssize_t weak_send(int socket, const msghdr *message, int flags)
{
    if (!in_model)
        return sendmsg(socket, message, flags);
    signal_other();
    return 0;
}

int weak_sleep(const timespec *span, timespec *left)
{
    if (!in_model)
        return real_sleep(span, left);
    rl::yield(1, RL_INFO);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && std::strcmp(argv[1], "--sites") == 0) {
        for (const weak_site *site = __start_weak_sites; site < __stop_weak_sites; site++)
            if (site->order != __ATOMIC_RELAXED)
                std::printf("%s:%d\n", site->file, site->line);
        return 0;
    }
    if (argc < 2 ||
        (argc > 2 && std::sscanf(argv[2], "%255[^:]:%d", weakened_file, &weakened_line) != 2))
        return 2;
    std::ostringstream progress;
    rl::test_params parameters;
    parameters.iteration_count = std::strtoul(argv[1], nullptr, 10);
    parameters.execution_depth_limit = 10000000;
    parameters.progress_stream = &progress;
    bool passed = rl::simulate<Test>(parameters);
    std::fflush(stdout);
    _exit(!passed);
}
