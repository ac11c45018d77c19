#include "producer/presence.h"

#include <fcntl.h>

#include "base/private_fd.h"

int sb_presence_take(const struct sb_paths *paths, uint64_t session)
{
    sb_private_fd_begin();
    int fd = sb_private_fd_end(open(paths->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct flock byte = {.l_type = F_RDLCK, .l_start = (off_t)session, .l_len = 1};
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &byte) < 0)
        sb_private_fd_close(&fd);
    return fd;
}

bool sb_presence_is_held(int directory, uint64_t session)
{
    struct flock byte = {.l_type = F_WRLCK, .l_start = (off_t)session, .l_len = 1};
    if (fcntl(directory, F_OFD_GETLK, &byte) < 0)
        return false;
    /* Another program's lock on the whole directory must not keep every dead holder's claim. */
    return byte.l_type != F_UNLCK && byte.l_len == 1;
}
