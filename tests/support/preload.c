/* Preloaded into a program, it stands in for another machine. Each part needs its variable.
 *
 *     MOCK_WALL_SECONDS   is added to the wall clock
 *     MOCK_WALL_STEP      names a file with more seconds to add to it
 *     MOCK_SUSPEND        names a file with the seconds for which the machine was suspended
 *     MOCK_BOOT_ID        names a file that is read in place of the kernel's boot id
 *     MOCK_DISK_STALL     names a file: while that exists, a sync does not return. That adds a
 * byte. MOCK_PAGE_STALL     the same for taking pages, on any thread but the first. That adds a
 * byte.
 */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static time_t seconds_in(const char *variable)
{
    const char *path = getenv(variable);
    int fd = path ? (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    time_t seconds = 0;
    if (fd < 0)
        return 0;
    if (read(fd, &seconds, sizeof seconds) < 0)
        seconds = 0;
    close(fd);
    return seconds;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    const char *seconds = getenv("MOCK_WALL_SECONDS");
    int r = (int)syscall(SYS_clock_gettime, clock, time);
    if (seconds && clock == CLOCK_REALTIME)
        time->tv_sec += strtol(seconds, NULL, 10);
    if (clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME)
        time->tv_sec += seconds_in("MOCK_SUSPEND");
    if (clock == CLOCK_REALTIME)
        time->tv_sec += seconds_in("MOCK_WALL_STEP");
    return r;
}

int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    const char *boot_id = getenv("MOCK_BOOT_ID");
    if (boot_id && strcmp(path, "/proc/sys/kernel/random/boot_id") == 0)
        path = boot_id;
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

static void stall_the_disk(void)
{
    const char *stall = getenv("MOCK_DISK_STALL");
    while (stall && truncate(stall, 1) == 0)
        usleep(1000);
}

int fsync(int fd)
{
    stall_the_disk();
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    stall_the_disk();
    return (int)syscall(SYS_fdatasync, fd);
}

int posix_fallocate64(int fd, off64_t offset, off64_t size)
{
    const char *stall = gettid() == getpid() ? NULL : getenv("MOCK_PAGE_STALL");
    while (stall && truncate(stall, 1) == 0)
        usleep(1000);
    return fallocate64(fd, 0, offset, size) < 0 ? errno : 0;
}
