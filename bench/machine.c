/* Processes, memory and the clock. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "bench.h"

enum { NOT_INSTALLED = 127 };

bool use_ticks;
double ns_a_tick = 1;
double clock_cost_ns;

static pid_t servers[64];
static size_t server_count;

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("snapbus-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

/* The result lasts for the next seven calls. */
const char *text(const char *format, ...)
{
    static char texts[8][256];
    static unsigned next;
    char *result = texts[next++ % COUNT(texts)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result, sizeof *texts, format, arguments);
    va_end(arguments);
    return result;
}

int must(int result)
{
    if (result < 0)
        die("%s", snapbus_error());
    return result;
}

static void *map(size_t size, int flags)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        die("cannot map %zu bytes: %m", size);
    return memory;
}

void *shared_memory(size_t size)
{
    return map(size, MAP_SHARED);
}

void *page_aligned(size_t size)
{
    return map(size, MAP_PRIVATE | MAP_POPULATE);
}

void pin(pid_t process, enum side side)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(settings.cpus[side], &cpus);
    if (sched_setaffinity(process, sizeof cpus, &cpus) < 0)
        die("cannot run on processor %d: %m", settings.cpus[side]);
}

void pin_elsewhere(pid_t process)
{
    cpu_set_t cpus;
    if (sched_getaffinity(process, sizeof cpus, &cpus) < 0)
        return;
    CPU_CLR(settings.cpus[NEAR], &cpus);
    CPU_CLR(settings.cpus[FAR], &cpus);
    if (CPU_COUNT(&cpus))
        sched_setaffinity(process, sizeof cpus, &cpus);
}

pid_t fork_child(void)
{
    fflush(stdout);
    pid_t child = fork();
    if (child < 0)
        die("cannot start a process: %m");
    if (!child)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    return child;
}

pid_t start_server(const char *const *arguments)
{
    int ends[2];
    if (server_count == COUNT(servers) || pipe2(ends, O_CLOEXEC) < 0)
        die("cannot start %s", arguments[0]);
    pid_t child = fork_child();
    if (!child) {
        int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);
        dup2(quiet, STDOUT_FILENO);
        dup2(quiet, STDERR_FILENO);
        execvp(arguments[0], (char *const *)arguments);
        _exit(write(ends[1], "", 1) ? NOT_INSTALLED : 1);
    }
    close(ends[1]);
    bool missing = read(ends[0], &(char){0}, 1) > 0;
    close(ends[0]);
    servers[server_count++] = child;
    if (missing)
        fprintf(stderr, "snapbus-bench: %s is not installed\n", arguments[0]);
    return missing ? 0 : child;
}

bool await_file(pid_t server, const char *path)
{
    for (int i = 0; server && i < 10000; i++, usleep(1000)) {
        siginfo_t end = {0};
        waitid(P_PID, (id_t)server, &end, WEXITED | WNOHANG | WNOWAIT);
        if (end.si_pid)
            break;
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

void stop_servers(void)
{
    while (server_count) {
        kill(servers[--server_count], SIGTERM);
        waitpid(servers[server_count], NULL, 0);
    }
}

/* The kernel keeps time by the TSC only if it agrees across processors. */
void calibrate(void)
{
    char source[16] = "";
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
    bool trusted = file && fgets(source, sizeof source, file) && strcmp(source, "tsc\n") == 0;
    if (file)
        fclose(file);
    uint64_t readings[2][2];
    for (int i = 0; i < 2; i++, usleep(20000)) {
        use_ticks = false;
        readings[i][0] = now();
        use_ticks = trusted;
        readings[i][1] = now();
    }
    ns_a_tick =
        (double)(readings[1][0] - readings[0][0]) / (double)(readings[1][1] - readings[0][1]);

    float costs[101];
    for (size_t i = 0; i < COUNT(costs); i++) {
        uint64_t start = now();
        for (int j = 1; j < 100; j++)
            now();
        costs[i] = (float)span_ns(start, now()) / 100;
    }
    sort_floats(costs, COUNT(costs));
    clock_cost_ns = costs[COUNT(costs) / 2];
}
