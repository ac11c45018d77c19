#include "system/process.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "system/logger.h"

static int take_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return sb_fail_errno("cannot take signals");
    return fd;
}

static int pin(uint64_t cpu)
{
    if (cpu == UNSET)
        return 0;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        return sb_fail_errno("cannot run on processor %" PRIu64, cpu);
    return 0;
}

int process_prepare(const struct config *config)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    int signals = take_signals();
    if (signals < 0)
        return signals;
    int r = logger_start();
    if (r < 0)
        return r;
    r = pin(config->cpu);
    if (r < 0)
        return r;
    return signals;
}
