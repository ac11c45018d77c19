#include "base/sealed.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static void *seal_and_map(int fd, size_t size)
{
    if (ftruncate(fd, (off_t)size) < 0)
        return MAP_FAILED;
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return MAP_FAILED;
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
}

int sb_sealed_memory(const char *name, size_t size, void **address)
{
    int fd = sb_fd_raise(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    void *mapped = fd < 0 ? MAP_FAILED : seal_and_map(fd, size);
    if (mapped == MAP_FAILED) {
        int r = sb_fail_mapping("memory to share");
        sb_close(&fd);
        return r;
    }
    *address = mapped;
    return fd;
}
