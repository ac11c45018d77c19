#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { STANDARD_STREAMS = 3 };

int sb_fd_raise(int fd)
{
    if (fd < 0 || fd >= STANDARD_STREAMS)
        return fd;
    int raised = fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_STREAMS);
    int saved = errno;
    close(fd);
    errno = saved;
    return raised;
}

int sb_open(const char *path, int flags, mode_t mode)
{
    /* Writing to one of these fails just as writing to a closed descriptor does. */
    int fillers[STANDARD_STREAMS];
    int count = 0;
    for (int fd = 0; fd < STANDARD_STREAMS; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            fillers[count++] = open("/", O_PATH | O_CLOEXEC);
    int fd = sb_fd_raise(open(path, flags | O_CLOEXEC, mode));
    int saved = errno;
    while (count)
        sb_close(&fillers[--count]);
    errno = saved;
    return fd;
}

void sb_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
