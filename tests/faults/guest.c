/* What host programs do to the library, and what supervisors do to the daemon. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "reader/reader.h"
#include "support/suite.h"

SUITE(guest);

static bool streams_are_closed(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            return false;
    return true;
}

static bool as_producer;

static void work_without_streams(void)
{
    OK(close_range(0, 2, 0));
    snapbus_writer *writer = as_producer ? CONNECT() : OWN();
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "k", .flags = SNAPBUS_POLLABLE);
    OK(snapbus_claim(writer, "k", 0));
    put(writer, "k", 1);
    EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_KEYS_CHANGED);
    /* The service thread moves a new descriptor a moment after it has got it. */
    AWAIT(streams_are_closed());
}

static void close_streams(void)
{
    OK(close_range(0, 2, 0));
}

Test(guest, no_descriptor_takes_the_place_of_a_standard_stream)
{
    join(start(work_without_streams));
    before_daemon = close_streams;
    pid_t daemon = DAEMON();
    as_producer = true;
    join(start(work_without_streams));
    char target[32] = "";
    OK(readlink(text("/proc/%d/fd/2", daemon), target, sizeof target - 1));
    TEXT_EQ(target, "/dev/null");
}

Test(guest, the_library_stays_loaded_after_dlclose)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    CHECK(library);
    EQ(dlclose(library), 0);
    CHECK(dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));
}

Test(guest, a_bus_is_left_out_of_a_core_dump)
{
    OWN();
    READER();
    FILE *maps = fopen("/proc/self/smaps", "re");
    CHECK(maps);
    int found = 0;
    bool is_bus = false;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        is_bus |= strstr(line, bus_file("\n")) != NULL;
        if (!is_bus || !strstr(line, "VmFlags:"))
            continue;
        found += strstr(line, " dd") != NULL;
        is_bus = false;
    }
    fclose(maps);
    EQ(found, 2);
}

static void use_a_long_relative_directory(void)
{
    char name[251] = "";
    memset(name, 'd', sizeof name - 1);
    OK(chdir(scratch_file("")));
    OK(mkdir(name, 0700));
    OK(setenv("SNAPBUS_DIR", name, 1));
    const char *bus = name + sizeof name - 1 - SNAPBUS_NAME_MAX;
    OK(setenv("SNAPBUS_BUS", bus, 1));
    snapbus_reader *reader = READER(.flags = SNAPBUS_LAZY);
    snapbus_writer *writer = OWN();
    OK(chdir("/"));
    OK(snapbus_reader_reopen(reader));
    CHECK(snapbus_watch_connected(WATCH(reader, "k")));
    put(writer, "k", 1);
    EQ(get(reader, "k"), 1);
}

Test(guest, a_directory_may_be_long_and_relative_and_be_left)
{
    join(start(use_a_long_relative_directory));
}

static void drop_privileges(void)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "k");
    become(NOBODY, NOBODY);
    OK(stage(writer, "k", 1 << 20, 1));
    OK(snapbus_commit(writer));
    EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_KEYS_CHANGED);
    CHECK(snapbus_watch_connected(watch));
    CHECK(status_of(reader).flags & SNAPBUS_ALIVE);
    release_all();
}

Test(guest, handles_outlive_the_privileges_that_opened_them)
{
    need_root();
    join(start(drop_privileges));
}

Test(guest, an_owner_puts_its_socket_back)
{
    OWN();
    OK(unlink(bus_file(".sock")));
    AWAIT(access(bus_file(".sock"), F_OK) == 0);
    CHECK(snapbus_watch_connected(WATCH(READER(), "k")));
}

Test(guest, an_owner_says_that_its_region_was_deleted)
{
    snapbus_writer *writer = OWN();
    snapbus_slot *slot = DECLARE(writer, "k", "text");
    OK(unlink(bus_file("")));
    AWAIT(snapbus_publish(slot, "a", 1) < 0);
    FAILS(snapbus_publish(slot, "a", 1), ESTALE, "were deleted");
    FAILS(snapbus_flush(writer, 0, NULL), ESTALE, "were deleted");
    release(writer);
    put(OWN(), "other", 1);
    EQ(get(READER(), "other"), 1);
}

static void own_without_a_robust_list(void)
{
    refuse_call(SYS_set_robust_list, ENOSYS);
    OWN();
    pause();
}

Test(guest, a_death_is_seen_where_the_kernel_does_not_mark_it)
{
    pid_t owner = await_writer(start(own_without_a_robust_list));
    snapbus_reader *reader = READER();
    snapbus_watch *watch = WATCH(reader, "k");
    suspend(owner);
    EQ(status_of(reader).flags, SNAPBUS_ALIVE);
    crash(owner);
    CHECK(sb_region_writer(&reader->region));
    EQ(status_of(reader).flags, SNAPBUS_CRASHED);
    EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_WRITER_CHANGED);
    OWN();
    EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_WRITER_CHANGED);
    EQ(status_of(reader).flags, SNAPBUS_ALIVE);
}

Test(guest, an_idle_daemon_does_not_sleep_in_io_uring)
{
    pid_t daemon = DAEMON("--io", "auto");
    if (daemon_has_logged("using epoll"))
        cr_skip_test("this machine refuses io_uring");
    AWAIT(present_call(daemon) == SYS_ppoll);
}

static int log_pipe[2];

static void log_to_the_pipe(void)
{
    OK(dup2(log_pipe[1], STDERR_FILENO));
}

static bool log_and_commit(pid_t daemon, snapbus_writer *writer)
{
    OK(kill(daemon, SIGHUP));
    put(writer, "k", 1);
    return true;
}

Test(guest, a_log_that_nobody_reads_stops_nothing_and_its_losses_are_counted)
{
    OK(pipe2(log_pipe, O_CLOEXEC));
    OK(fcntl(log_pipe[1], F_SETPIPE_SZ, 4096));
    before_daemon = log_to_the_pipe;
    pid_t daemon = DAEMON();
    snapbus_reader *reader = READER();
    snapbus_writer *writer = CONNECT();
    AWAIT(log_and_commit(daemon, writer) && status_of(reader).dropped_log_lines);
    stop_daemon(daemon);
    sb_close(&log_pipe[0]);
    sb_close(&log_pipe[1]);
}
