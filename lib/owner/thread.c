#include "owner/thread.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

enum { LOCKED_STACK = 256 << 10, RESET_ON_FORK = 1 };

/* The kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    uint64_t parameters[4];
};

/* The default stack is some megabytes, and all of it would be locked. */
static int create(pthread_t *thread, void *(*run)(void *), void *context)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, LOCKED_STACK);
    int error = sb_memory_is_locked() ? pthread_create(thread, &small, run, context) : EINVAL;
    pthread_attr_destroy(&small);
    if (error == EINVAL)
        error = pthread_create(thread, NULL, run, context);
    return error;
}

/* Under SCHED_DEADLINE, a thread can have children only if they do not inherit that policy. */
static int create_under_any_policy(pthread_t *thread, void *(*run)(void *), void *context)
{
    struct scheduling own = {0};
    syscall(SYS_sched_getattr, 0, &own, sizeof own, 0);
    if (own.policy != SCHED_DEADLINE || (own.flags & RESET_ON_FORK))
        return create(thread, run, context);
    struct scheduling resetting = own;
    resetting.flags |= RESET_ON_FORK;
    if (syscall(SYS_sched_setattr, 0, &resetting, 0) < 0)
        return errno;
    int error = create(thread, run, context);
    syscall(SYS_sched_setattr, 0, &own, 0);
    return error;
}

int sb_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = create_under_any_policy(thread, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return error ? sb_fail_mapping("the service thread") : 0;
}

/* The kernel leaves out the processors that the process may not use, and refuses if that is all. */
static void leave_creators_cpu(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0 || CPU_COUNT(&cpus) != 1)
        return;
    cpu_set_t others;
    CPU_ZERO(&others);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (!CPU_ISSET(cpu, &cpus))
            CPU_SET(cpu, &others);
    sched_setaffinity(0, sizeof others, &others);
}

int sb_thread_settle(uint64_t cpu)
{
    pthread_setname_np(pthread_self(), "snapbus");
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
    if (cpu == SB_ANY_CPU) {
        leave_creators_cpu();
        return 0;
    }
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    if (cpu < CPU_SETSIZE)
        CPU_SET((size_t)cpu, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus) < 0 ? -EINVAL : 0;
}
