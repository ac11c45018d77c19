#include "support/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/paths.h"

void (*before_daemon)(void);
static pid_t daemons[8];
static char scratch[SB_PATH_MAX];

static pid_t fork_child(void)
{
    pid_t child = OK(fork());
    if (!child) {
        failure_hook = NULL;
        memset(daemons, 0, sizeof daemons);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    return child;
}

pid_t start(void (*body)(void))
{
    pid_t child = fork_child();
    if (!child) {
        body();
        _exit(0);
    }
    return child;
}

static int reap(pid_t child)
{
    int status;
    do
        while (waitpid(child, &status, 0) < 0)
            EQ(errno, EINTR);
    while (WIFSTOPPED(status));
    for (size_t i = 0; i < SB_COUNT(daemons); i++)
        daemons[i] = daemons[i] == child ? 0 : daemons[i];
    return status;
}

void join(pid_t child)
{
    EQ(reap(child), 0);
}

void crash(pid_t child)
{
    OK(kill(child, SIGKILL));
    EQ(reap(child), SIGKILL);
}

void suspend(pid_t child)
{
    int status;
    OK(kill(child, SIGSTOP));
    OK(waitpid(child, &status, WUNTRACED));
    CHECK(WIFSTOPPED(status));
}

static void run_daemon(const char **arguments)
{
    const char *io = getenv("SNAPBUS_TEST_IO");
    const char *all[32] = {arguments[0], "--io", io ? io : "auto"};
    for (size_t i = 1; arguments[i]; i++)
        all[i + 2] = arguments[i];
    int program = OK(open(SNAPBUSD, O_RDONLY | O_CLOEXEC));
    OK(dup2(OK(open(scratch_file("log"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)), 2));
    if (before_daemon)
        before_daemon();
    OK(fexecve(program, (char **)all, environ));
}

void mock(const char *variable, const char *value)
{
    const char *sanitizer = getenv("ASAN_OPTIONS");
    OK(setenv("ASAN_OPTIONS", text("%s:verify_asan_link_order=0", sanitizer ? sanitizer : ""), 1));
    OK(setenv("LD_PRELOAD", PRELOAD, 1));
    OK(setenv(variable, value, 1));
}

pid_t launch_daemon(const char **arguments)
{
    pid_t child = fork_child();
    if (!child)
        run_daemon(arguments);
    size_t i = 0;
    while (daemons[i])
        CHECK(++i < SB_COUNT(daemons));
    return daemons[i] = child;
}

static const char *daemon_log(void)
{
    static char log[1 << 16];
    int fd = open(scratch_file("log"), O_RDONLY | O_CLOEXEC);
    off_t from = fd < 0 ? 0 : lseek(fd, 0, SEEK_END) - (off_t)sizeof log + 1;
    ssize_t size = fd < 0 ? 0 : pread(fd, log, sizeof log - 1, SB_MAX(from, 0));
    log[SB_MAX(size, 0)] = '\0';
    sb_close(&fd);
    return log;
}

bool daemon_has_logged(const char *words)
{
    return strstr(daemon_log(), words);
}

static bool is_writing(pid_t writer)
{
    snapbus_reader *reader;
    struct snapbus_status status = {sizeof status};
    if (waitpid(writer, NULL, WNOHANG) != 0)
        fail(__FILE__, __LINE__, "the writer has ended: %s", daemon_log());
    if (snapbus_reader_open(NULL, NULL, &reader) == 0)
        snapbus_reader_status(reader, &status);
    snapbus_reader_close(reader);
    return (status.flags & SNAPBUS_ALIVE) && status.writer_pid == (uint64_t)writer;
}

pid_t await_writer(pid_t writer)
{
    AWAIT(is_writing(writer));
    return writer;
}

void await_refusal(pid_t daemon, const char *words)
{
    EQ(reap(daemon), W_EXITCODE(1, 0));
    if (!daemon_has_logged(words))
        fail(__FILE__, __LINE__, "'%s' is not in the log: %s", words, daemon_log());
}

void mock_a_slow_disk(void)
{
    mock("MOCK_DISK_STALL", scratch_file("stall"));
}

void stall_disk(bool is_stalled)
{
    if (is_stalled)
        poke(scratch_file("stall"), 0, "", 0);
    else
        OK(unlink(scratch_file("stall")));
}

bool is_disk_stalled(void)
{
    struct stat file;
    return stat(scratch_file("stall"), &file) == 0 && file.st_size;
}

const char *configure(const char *settings)
{
    FILE *file = fopen(scratch_file("new.conf"), "we");
    CHECK(file);
    fputs(settings, file);
    fclose(file);
    OK(rename(scratch_file("new.conf"), scratch_file("conf")));
    return scratch_file("conf");
}

void reload(pid_t daemon, const char *settings)
{
    configure(settings);
    OK(kill(daemon, SIGHUP));
}

void resize_bus(pid_t daemon, const char *settings)
{
    snapbus_reader *reader = READER();
    struct snapbus_status status = {sizeof status};
    reload(daemon, settings);
    AWAIT(snapbus_reader_status(reader, &status) == -ESTALE);
    release(reader);
}

void stop_daemon(pid_t daemon)
{
    /* A SIGCONT that came as late as the daemon's exit would hang LeakSanitizer there. */
    OK(kill(daemon, SIGSTOP));
    OK(kill(daemon, SIGTERM));
    OK(kill(daemon, SIGCONT));
    if (reap(daemon) != 0)
        fail(__FILE__, __LINE__, "the daemon did not stop cleanly: %s", daemon_log());
}

void stop_daemons(void)
{
    for (size_t i = 0; i < SB_COUNT(daemons); i++)
        if (daemons[i])
            stop_daemon(daemons[i]);
}

const char *make_scratch(const char *parent)
{
    snprintf(scratch, sizeof scratch, "%s/snapbus-test.XXXXXX", parent);
    CHECK(mkdtemp(scratch));
    OK(setenv("SNAPBUS_DIR", scratch, 1));
    OK(unsetenv("SNAPBUS_BUS"));
    return scratch;
}

static int remove_file(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    return remove(path);
}

void remove_tree(const char *path)
{
    OK(nftw(path, remove_file, 8, FTW_DEPTH | FTW_PHYS));
}

const char *scratch_file(const char *name)
{
    return text("%s/%s", scratch, name);
}

void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

void become(uid_t user, gid_t group)
{
    OK(setgroups(1, &group));
    OK(setresgid(user, user, user));
    OK(setresuid(user, user, user));
    prctl(PR_SET_DUMPABLE, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

int count_descriptors(pid_t process)
{
    DIR *directory = opendir(text("/proc/%d/fd", process));
    CHECK(directory);
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count - 2;
}

int64_t process_figure(pid_t process, const char *name)
{
    char status[4096] = "";
    int fd = OK(open(text("/proc/%d/status", process), O_RDONLY | O_CLOEXEC));
    OK(read(fd, status, sizeof status - 1));
    close(fd);
    const char *line = strstr(status, text("\n%s", name));
    CHECK(line);
    return strtoll(line + 1 + strlen(name), NULL, 10);
}

int64_t processor_time_ns(pid_t process)
{
    clockid_t clock;
    EQ(clock_getcpuclockid(process, &clock), 0);
    return sb_clock_ns(clock);
}

void refuse_call(unsigned number, int error)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){SB_COUNT(filter), filter}));
}

long present_call(pid_t process)
{
    char call[32];
    sb_read_kernel_file(text("/proc/%d/syscall", process), call, sizeof call);
    return strtol(call, NULL, 10);
}
