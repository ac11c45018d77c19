/* A control loop: locked memory, scheduling, and commits that wake nobody. */
#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "support/suite.h"
#include "support/trace.h"
#include "writer/daemon.h"

/* The examples have functions of these names too. */
#define start start_role
#define join join_roles
#include "../../docs/examples/control_loop.h"
#undef start
#undef join

SUITE(realtime);

static void need_locking(void)
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("the sanitizer turns locking off");
#endif
    struct rlimit limit;
    OK(getrlimit(RLIMIT_MEMLOCK, &limit));
    if (limit.rlim_max < 8 << 20)
        cr_skip_test("this needs 8 MiB of locked memory");
}

/* In a user namespace, even root is held to the limit. */
static void lock_within(rlim_t bytes)
{
    OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, bytes}));
    OK(enter_namespaces(0));
    OK(mlockall(MCL_FUTURE));
    CHECK(sb_memory_is_locked());
}

static long faults(void)
{
    struct rusage usage;
    OK(getrusage(RUSAGE_THREAD, &usage));
    return usage.ru_minflt + usage.ru_majflt;
}

static void own_within_a_limit(void)
{
    lock_within(8 << 20);
    snapbus_writer *writer = OWN();
    put(writer, "k", 1);
    EQ(sb_writer_region(writer)->log_size, 1 << 20);
    FAILS(stage(writer, "k", 2 << 20, 2), ENOMEM, "RLIMIT_MEMLOCK");
    snapbus_abort(writer);
    put(writer, "k", 3);
    release(writer);
}

static void read_and_produce_within_a_limit(void)
{
    lock_within(8 << 20);
    put(CONNECT(), "k", 4);
    EQ(get(READER(), "k"), 4);
    FAILS(snapbus_reader_open(NULL, NULL, &(snapbus_reader *){NULL}), ENOMEM, "8388608 bytes");
}

Test(realtime, only_what_is_in_use_is_locked_and_the_limit_is_named)
{
    need_locking();
    need_namespaces(0);
    join(start(own_within_a_limit));
    OK(snapbus_remove(NULL));
    DAEMON();
    join(start(read_and_produce_within_a_limit));
}

Test(realtime, a_prefaulted_key_is_read_without_a_fault)
{
    need_locking();
    static char value[1 << 20];
    snapbus_writer *writer = OWN();
    snapbus_key *key = open_key(READER(), "image");
    EQ(snapbus_key_prefault(key), -ENOENT);
    OK(stage(writer, "image", sizeof value, 1));
    OK(snapbus_commit(writer));
    OK(snapbus_read(key, value, sizeof value, NULL));
    OK(snapbus_key_prefault(key));
    for (uint64_t seed = 2; seed <= 4; seed++) {
        OK(stage(writer, "image", sizeof value, seed));
        OK(snapbus_commit(writer));
        long before = faults();
        int r = snapbus_read(key, value, sizeof value, NULL);
        EQ(faults(), before);
        OK(r);
    }
}

Test(realtime, a_snapshot_of_declared_slots_does_not_allocate)
{
    snapbus_writer *writer = OWN();
    snapbus_slot *slots[300];
    for (size_t i = 0; i < SB_COUNT(slots); i++) {
        slots[i] = DECLARE(writer, text("k%zu", i), "bytes", .capacity = 5000);
        OK(snapbus_publish(slots[i], "", 0));
    }
    snapbus_snapshot *snapshot = SNAPSHOT(READER(), "k*");
    OK(snapbus_snapshot_refresh(snapshot));
    uint64_t before = allocations;
    for (size_t round = 1; round <= 10; round++) {
        for (size_t i = 0; i < round * round * round * 100; i++) {
            OK(stage_payload(slots[i % SB_COUNT(slots)], i % 100 ? 8 : round * 500, 1));
            OK(snapbus_commit(writer));
        }
        CHECK(snapbus_snapshot_refresh(snapshot) > 0);
    }
    EQ(allocations, before);
}

static pid_t service_thread(void)
{
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    pid_t found = 0;
    for (struct dirent *task = readdir(tasks); task; task = readdir(tasks)) {
        char name[32];
        sb_read_kernel_file(text("/proc/self/task/%s/comm", task->d_name), name, sizeof name);
        if (strcmp(name, "snapbus\n") == 0)
            found = (pid_t)strtol(task->d_name, NULL, 10);
    }
    closedir(tasks);
    CHECK(found);
    return found;
}

static void open_pinned(void)
{
    int cpu = sched_getcpu();
    cpu_set_t cpus;
    OK(sched_getaffinity(0, sizeof cpus, &cpus));
    bool has_others = CPU_COUNT(&cpus) > 1;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    OK(sched_setaffinity(0, sizeof cpus, &cpus));
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) < 0)
        OK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}));

    snapbus_writer *writer = OWN();
    EQ(sched_getscheduler(service_thread()), SCHED_OTHER);
    OK(sched_getaffinity(service_thread(), sizeof cpus, &cpus));
    CHECK(!has_others || !CPU_ISSET(cpu, &cpus));
    release(writer);

    struct snapbus_writer_options *absent = OPTIONS(writer, SNAPBUS_SET_CPU, .service_cpu = 5000);
    FAILS(snapbus_writer_open(NULL, absent, &writer), EINVAL, "processor 5000");
    OWN(SNAPBUS_SET_CPU, .service_cpu = (uint64_t)cpu);
    OK(sched_getaffinity(service_thread(), sizeof cpus, &cpus));
    EQ(CPU_COUNT(&cpus), 1);
    CHECK(CPU_ISSET(cpu, &cpus));
}

Test(realtime, the_service_thread_is_ordinary_and_keeps_off_its_creators_processor)
{
    join(start(open_pinned));
}

static bool *is_refused;

static void open_under_a_deadline(void)
{
    uint64_t wanted[6] = {48 | (uint64_t)SCHED_DEADLINE << 32, 0, 0, 5 * MS, 10 * MS, 10 * MS};
    *is_refused = syscall(SYS_sched_setattr, 0, wanted, 0) < 0;
    if (*is_refused)
        return;
    OWN();
    EQ(sched_getscheduler(service_thread()), SCHED_OTHER);
    EQ(sched_getscheduler(0), SCHED_DEADLINE);
}

Test(realtime, the_service_thread_starts_under_a_deadline_policy)
{
    is_refused = shared_memory(sizeof *is_refused);
    join(start(open_under_a_deadline));
    if (*is_refused)
        cr_skip_test("this needs root, and a machine that allows SCHED_DEADLINE");
}

static bool is_readable(const snapbus_watch *watch, int timeout_ms)
{
    return poll(&(struct pollfd){snapbus_watch_fd(watch), POLLIN, 0}, 1, timeout_ms) > 0;
}

Test(realtime, a_wake_interval_wakes_the_watches_of_what_has_changed)
{
    snapbus_writer *writer;
    FAILS(snapbus_writer_open(NULL, OPTIONS(writer, .wake_interval_ns = 1), &writer), EINVAL,
          "100 us to 1 s");
    writer = OWN(.wake_interval_ns = MS, .max_slots = 8);
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "a/*", .flags = SNAPBUS_POLLABLE);
    snapbus_watch *other = WATCH(reader, "b/*", .flags = SNAPBUS_POLLABLE);
    EQ(snapbus_watch_wait(other, 0), 0);
    for (uint64_t round = 1; round <= 20; round++) {
        EQ(snapbus_watch_wait(watch, 0), 0);
        put(writer, "a/k", round);
        put(writer, "c", round);
        AWAIT(status_of(reader).wakes == round);
        CHECK(is_readable(watch, 0));
        EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
    }
    EQ(snapbus_watch_wait(watch, 0), 0);
    erase(writer, "a/k");
    AWAIT(status_of(reader).wakes == 22);
    EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
}

Test(realtime, a_watch_that_looks_before_the_wake_misses_nothing)
{
    snapbus_writer *writer = OWN(.wake_interval_ns = SECOND);
    snapbus_watch *watch = WATCH(READER(), "a/*", .flags = SNAPBUS_POLLABLE);
    EQ(snapbus_watch_wait(watch, 0), 0);
    put(writer, "a/k", 1);
    for (int i = 0; i < 3; i++)
        put(writer, "other", 1);
    EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
}

enum { TICKS = 1000 };

static void run_ticks(struct loop *loop, int count)
{
    for (int64_t due_ns = now_ns(); count--; due_ns += MS) {
        while (now_ns() < due_ns)
            continue;
        tick(loop);
    }
}

static void run_loop(void)
{
    struct loop loop;
    open_loop(&loop, "commands");
    snapbus_reader *reader = READER();
    AWAIT(status_of(reader).watches == 4);
    /* Without MCL_CURRENT, the test's own code and stack come in at their first use. */
    AWAIT((run_ticks(&loop, 2), loop.state.command > 1));
    uint64_t wakes = status_of(reader).wakes;
    uint64_t command = loop.state.command;
    uint64_t allocated = allocations;
    faults();
    trace_begin();
    long faulted = faults();
    run_ticks(&loop, TICKS);
    faulted = faults() - faulted;
    trace_end();
    EQ(faulted, 0);
    EQ(allocations, allocated);
    CHECK(status_of(reader).wakes > wakes);
    CHECK(loop.state.command > command);
    close_loop(&loop);
}

static void record(void)
{
    OK(execl(SNAPBUS, "snapbus", "record", scratch_file("recording"), NULL));
}

static void view(void)
{
    snapbus_reader *reader = READER(.flags = SNAPBUS_LAZY);
    snapbus_watch *watch;
    OK(snapbus_watch_open(reader, (const char *[]){"axis/*"}, 1, NULL, &watch));
    for (;;)
        if (snapbus_watch_wait(watch, SNAPBUS_FOREVER) == -ESTALE)
            OK(snapbus_reader_reopen(reader));
}

static void command(void)
{
    OK(setenv("SNAPBUS_BUS", "commands", 1));
    snapbus_slot *slot = DECLARE(OWN(), "axis/target", "f64");
    for (int i = 0;; i++, usleep(10000))
        OK(snapbus_publish(slot, &(double){i}, sizeof(double)));
}

Test(realtime, the_example_takes_no_fault_allocation_or_system_call_beside_readers)
{
    need_locking();
    pid_t others[] = {start(command), start(record), start(view), start(view), start(view)};
    snapbus_reader *commands = NULL;
    AWAIT(snapbus_reader_open("commands", NULL, &commands) == 0);
    AWAIT(status_of(commands).generation);
    snapbus_reader_close(commands);
    int calls_that_count_faults = 2;
    EQ(trace_finish(trace_start(run_loop)).count, calls_that_count_faults);
    for (size_t i = 0; i < SB_COUNT(others); i++)
        crash(others[i]);
}
