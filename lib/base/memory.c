#include "base/memory.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

bool sb_memory_is_locked(void)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return errno == EAGAIN;
    bool is_locked = msync(page, 1, MS_INVALIDATE) < 0 && errno == EBUSY;
    munmap(page, 1);
    return is_locked;
}

/* A mapping keeps its lack of a lock when it grows. */
static void *map_unlocked(size_t size, int protection, int flags, int fd)
{
    void *page = mmap(NULL, 1, protection, flags, fd, 0);
    if (page == MAP_FAILED)
        return page;
    munlock(page, 1);
    void *whole = mremap(page, 1, size, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED)
        munmap(page, 1);
    return whole;
}

void *sb_map_sparse(size_t size, int protection, int fd)
{
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *address = sb_memory_is_locked() ? map_unlocked(size, protection, flags, fd)
                                          : mmap(NULL, size, protection, flags, fd, 0);
    if (address == MAP_FAILED)
        return NULL;
    madvise(address, size, MADV_DONTDUMP);
    return address;
}

static int fail_over_limit(const char *what)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY)
        return sb_fail(ENOMEM, "cannot lock %s: out of memory", what);
    return sb_fail(ENOMEM,
                   "cannot lock %s within this process's limit of %" PRIu64
                   " bytes: raise RLIMIT_MEMLOCK (ulimit -l, or LimitMEMLOCK=)",
                   what, (uint64_t)limit.rlim_cur);
}

int sb_lock_memory(const void *address, size_t size)
{
    if (size && mlock(address, size) < 0)
        return fail_over_limit("the memory of the bus");
    return 0;
}

int sb_fail_mapping(const char *what)
{
    int error = errno;
    if (error == EAGAIN && sb_memory_is_locked())
        return fail_over_limit(what);
    errno = error;
    return sb_fail_errno("cannot make %s", what);
}
