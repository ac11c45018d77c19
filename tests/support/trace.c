#include "support/trace.h"

#include <sys/ptrace.h>
#include <sys/user.h>

static atomic_bool *ended;

void trace_begin(void)
{
    OK(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
    kill(getpid(), SIGTRAP);
}

void trace_end(void)
{
    *ended = true;
}

static int await_stop(pid_t child)
{
    int status;
    OK(waitpid(child, &status, 0));
    if (status) {
        CHECK(WIFSTOPPED(status));
        EQ(WSTOPSIG(status) & 0x7f, SIGTRAP);
    }
    return status;
}

pid_t trace_start(void (*body)(void))
{
    ended = ended ? ended : shared_memory(sizeof *ended);
    *ended = false;
    pid_t child = start(body);
    CHECK(await_stop(child));
    OK(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL));
    return child;
}

bool trace_step(pid_t child)
{
    if (*ended)
        return false;
    OK(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL));
    CHECK(await_stop(child));
    return true;
}

static struct __ptrace_syscall_info inspect(pid_t child)
{
    struct __ptrace_syscall_info info = {0};
    OK(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof info, &info));
    return info;
}

uint64_t trace_address(pid_t child)
{
    return inspect(child).instruction_pointer;
}

/* At the address, and at trace_end(). */
static bool set_breakpoints(pid_t child, uint64_t address)
{
#ifdef __x86_64__
    const uint64_t both_enabled = 5;
    return ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[0]), address) == 0 &&
           ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[1]), trace_end) == 0 &&
           ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[7]), both_enabled) == 0;
#else
    (void)child, (void)address;
    return false;
#endif
}

bool trace_skip(pid_t child, const uint64_t *trail, size_t steps)
{
    /* A string instruction stays at its address for many steps, and meets a breakpoint once. */
    size_t arrival = steps - 1;
    uint64_t address = trail[arrival];
    while (arrival && trail[arrival - 1] == address)
        arrival--;
    if (!set_breakpoints(child, address))
        return false;
    for (size_t i = 0; i <= arrival; i++) {
        if (trail[i] != address || (i && trail[i - 1] == address))
            continue;
        OK(ptrace(PTRACE_CONT, child, NULL, NULL));
        CHECK(await_stop(child));
        if (trace_address(child) != address)
            return false;
    }
    for (size_t i = arrival + 1; i < steps; i++)
        trace_step(child);
    return true;
}

struct calls trace_finish(pid_t child)
{
    struct calls calls = {0};
    while (OK(ptrace(PTRACE_SYSCALL, child, NULL, NULL)) == 0 && await_stop(child)) {
        struct __ptrace_syscall_info info = inspect(child);
        if (*ended)
            continue;
        if (info.op == PTRACE_SYSCALL_INFO_ENTRY && !calls.count++)
            calls.first_at = info.instruction_pointer;
        calls.timeouts += info.op == PTRACE_SYSCALL_INFO_EXIT && info.exit.rval == -ETIMEDOUT;
    }
    return calls;
}

/* The linker sends the library's calls here. */
_Thread_local uint64_t allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);

void *__wrap_malloc(size_t size)
{
    allocations++;
    return __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    allocations++;
    return __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    allocations++;
    return __real_realloc(old, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
