/* What the system does to a process: suspension, signals, clocks, fork and limits. */
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "support/clocks.h"
#include "support/suite.h"

SUITE(system);

static void claim_and_follow(void)
{
    snapbus_writer *writer = CONNECT(.timeout_ns = 300 * SB_MILLISECOND);
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "k");
    OK(snapbus_claim(writer, "mine", 0));
    put(writer, "mine", 1);
    while (get(reader, "k") != 1)
        EQ(snapbus_watch_wait(watch, SNAPBUS_FOREVER), SNAPBUS_KEYS_CHANGED);
    CHECK(snapbus_watch_connected(watch));
    put(writer, "mine", 2);
}

Test(system, a_stopped_process_is_not_a_dead_one)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "k");
    pid_t client = start(claim_and_follow);
    AWAIT(get(reader, "mine") == 1);
    suspend(client);
    EQ(snapbus_watch_wait(watch, 1500 * SB_MILLISECOND), 0);
    OK(snapbus_claim(writer, "mine", 0));
    FAILS(snapbus_commit(writer), EBUSY, "mine");

    suspend(daemon);
    OK(kill(client, SIGCONT));
    EQ(snapbus_watch_wait(watch, 1500 * SB_MILLISECOND), 0);
    CHECK(status_of(reader).flags & SNAPBUS_ALIVE);
    DAEMON_FAILS("already has a writer");
    OK(kill(daemon, SIGCONT));
    put(writer, "k", 1);
    join(client);
    EQ(get(reader, "mine"), 2);
}

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    signals += number == SIGALRM;
}

static void work_in_a_storm(void)
{
    OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL));
    OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL));
    snapbus_writer *writer = CONNECT(.ring_size = 4096);
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "k", .interval_ns = SB_MILLISECOND);
    int64_t start_ns = sb_now_ns();
    EQ(snapbus_watch_wait(watch, 250 * SB_MILLISECOND), 0);
    CHECK(sb_now_ns() - start_ns >= 250 * SB_MILLISECOND);
    for (uint64_t i = 0; i < 200; i++) {
        OK(stage(writer, "k", 50000, i));
        OK(snapbus_commit(writer));
        EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_KEYS_CHANGED);
        EQ(get(reader, "k"), i);
    }
    CHECK(signals > 100);
}

Test(system, a_storm_of_signals_ends_no_wait)
{
    DAEMON();
    join(start(work_in_a_storm));
}

static void check_age(void)
{
    struct snapbus_info info;
    snapbus_reader *reader = READER();
    read_seed(open_key(reader, "k"), &info);
    int64_t age_ns = sb_now_ns() - info.time_ns;
    CHECK(age_ns >= 0);
    CHECK(age_ns < PATIENCE_NS);
    CHECK(!info.flags);
    age_ns = sb_clock_ns(CLOCK_REALTIME) - (info.time_ns + status_of(reader).wall_offset_ns);
    CHECK(age_ns >= -SB_MILLISECOND);
    CHECK(age_ns < PATIENCE_NS);
    EQ(snapbus_watch_wait(WATCH(reader, "k"), SB_MILLISECOND), 0);
}

static void own_and_put(void)
{
    snapbus_writer *writer = OWN();
    DECLARE(writer, "k", NULL, .max_age_ns = PATIENCE_NS);
    put(writer, "k", 1);
}

Test(system, ages_survive_a_step_of_the_wall_clock)
{
    own_and_put();
    wall_step = 86400;
    check_age();
    wall_step = -86400;
    check_age();
}

static void (*in_the_future)(void);

static void enter_the_future(void)
{
    OK(enter_namespaces(CLONE_NEWTIME));
    int fd = OK(open("/proc/self/timens_offsets", O_WRONLY | O_CLOEXEC));
    OK(dprintf(fd, "monotonic 100000 0\nboottime 300000 0\n"));
    join(start(in_the_future));
}

Test(system, ages_survive_a_time_namespace_on_either_side)
{
    need_namespaces(CLONE_NEWTIME);
    in_the_future = own_and_put;
    join(start(enter_the_future));
    check_age();
    own_and_put();
    in_the_future = check_age;
    join(start(enter_the_future));
}

static snapbus_writer *parents_writer;
static snapbus_slot *parents_slot;
static snapbus_watch *parents_watch;
static snapbus_key *parents_key;

static void use_and_close_handles(void)
{
    EQ(read_seed(parents_key, &(struct snapbus_info){0}), 1);
    FAILS(snapbus_publish(parents_slot, "", 0), ECHILD, "parent process");
    FAILS(snapbus_commit(parents_writer), ECHILD, "parent process");
    FAILS(snapbus_watch_wait(parents_watch, 0), ECHILD, "parent process");
    release_all();
}

Test(system, a_forked_child_reads_and_closes_without_disturbing_its_parent)
{
    for (int served = 0; served < 2; served++) {
        parents_writer = served ? (DAEMON(), CONNECT()) : OWN();
        snapbus_reader *reader = READER();
        parents_slot = DECLARE(parents_writer, "k", NULL);
        parents_key = open_key(reader, "k");
        put(parents_writer, "k", 1);
        parents_watch = WATCH(reader, "k", .flags = SNAPBUS_POLLABLE);
        uint64_t wakes = status_of(reader).wakes;
        join(start(use_and_close_handles));
        put(parents_writer, "k", 2);
        EQ(status_of(reader).wakes, wakes + 1);
        CHECK(status_of(reader).flags & SNAPBUS_ALIVE);
        EQ(snapbus_watch_wait(parents_watch, 0), SNAPBUS_KEYS_CHANGED);
        release_all();
    }
}

static _Atomic pid_t *orphan;

static void own_and_leave_a_child(void)
{
    OWN();
    raise(SIGSTOP);
    if (!OK(fork())) {
        alarm(60);
        *orphan = getpid();
    }
    pause();
}

Test(system, a_child_that_outlives_a_writer_does_not_hold_its_bus)
{
    OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
    orphan = shared_memory(sizeof *orphan);
    pid_t parent = start(own_and_leave_a_child);
    OK(waitpid(parent, NULL, WUNTRACED));
    OK(kill(parent, SIGCONT));
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "k");
    AWAIT(*orphan);
    crash(parent);
    EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_WRITER_CHANGED);
    snapbus_writer *successor = OWN();
    AWAIT(snapbus_watch_wait(watch, SB_MILLISECOND) == 0 && snapbus_watch_connected(watch));
    put(successor, "k", 1);
    EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
    crash(*orphan);
}

/* Leaves the process so many more descriptors, or lifts the limit. */
static void limit_descriptors(pid_t process, int spare)
{
    struct rlimit limit;
    int count = 0;
    for (int left = spare; left >= 0; count++)
        left -= readlink(text("/proc/%d/fd/%d", process, count), (char[8]){0}, 8) < 0;
    OK(prlimit(process, RLIMIT_NOFILE, NULL, &limit));
    limit.rlim_cur = spare < 0 ? limit.rlim_max : (rlim_t)count - 1;
    OK(prlimit(process, RLIMIT_NOFILE, &limit, NULL));
}

/* A process that spun would use all of the time. */
static void check_limit(pid_t process, snapbus_writer *writer, int spare)
{
    snapbus_reader *reader = READER();
    snapbus_watch *watch;
    AWAIT(status_of(reader).watches == 0);
    limit_descriptors(process, spare);
    OK(snapbus_watch_open(reader, NULL, 0, NULL, &watch));
    OK(snapbus_watch_wait(watch, 0));
    int64_t used_ns = processor_time_ns(process);
    EQ(snapbus_watch_wait(watch, 400 * SB_MILLISECOND), 0);
    CHECK(processor_time_ns(process) - used_ns < 100 * SB_MILLISECOND);
    CHECK(!snapbus_watch_connected(watch));
    put(writer, "k", 1);
    EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_KEYS_CHANGED);
    limit_descriptors(process, -1);
    AWAIT(snapbus_watch_wait(watch, SB_MILLISECOND) == 0 && snapbus_watch_connected(watch));
    snapbus_watch_close(watch);
}

Test(system, at_the_descriptor_limit_neither_side_spins_and_both_recover)
{
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    for (int spare = 0; spare < 2; spare++) {
        check_limit(daemon, writer, spare);
        check_limit(getpid(), writer, spare);
    }
}

static int refusal;

static void refuse_io_uring(void)
{
    refuse_call(SYS_io_uring_setup, refusal);
}

Test(system, the_daemon_falls_back_on_epoll_where_io_uring_is_refused)
{
    const int errors[] = {EPERM, ENOSYS, ENOMEM};
    before_daemon = refuse_io_uring;
    for (size_t i = 0; i < SB_COUNT(errors); i++) {
        refusal = errors[i];
        DAEMON_FAILS(text("io_uring is refused: %s\n", strerror(refusal)), "--io", "uring");
        pid_t daemon = DAEMON("--io", "auto");
        put(CONNECT(), "k", i);
        EQ(get(READER(), "k"), i);
        CHECK(daemon_has_logged("using epoll"));
        stop_daemon(daemon);
    }
}
