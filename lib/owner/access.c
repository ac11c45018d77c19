#include "owner/access.h"

#include <fcntl.h>
#include <unistd.h>

#include "control/client.h"

int sb_open_region_for_writing(const struct sb_paths *paths, int flags)
{
    int r = sb_path_check_owner_if_present(paths->region);
    if (r < 0)
        return r;
    int fd = open(paths->region, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | flags, 0600);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0)
        r = sb_fail_errno("cannot open %s", paths->region);
    else
        r = sb_path_check_owner(paths->region, &file);
    if (r < 0) {
        sb_close(&fd);
        return r;
    }
    return fd;
}

static bool socket_answers(const struct sb_paths *paths, const struct sb_region *region)
{
    int socket = sb_connect(paths, region);
    bool answers = socket >= 0 || socket == -EAGAIN;
    sb_hang_up(&socket);
    return answers;
}

/* The lock alone is no proof: its file can be unlinked, and a process loses it by closing any
 * descriptor of that file. The liveness word alone is none either: a power cut leaves it set. */
int sb_check_vacant(const struct sb_lock *lock, const struct sb_region *region,
                    const struct sb_paths *paths)
{
    if (!sb_region_writer(region))
        return 0;
    bool unlinked = sb_atomic_load(&region->header->lock_inode, relaxed) != lock->inode;
    if (!unlinked && !socket_answers(paths, region))
        return 0;
    return sb_fail(EBUSY, "bus '%s' already has a writer: pid %u%s", paths->name,
                   sb_atomic_load(&region->header->writer_pid, relaxed),
                   unlinked ? ", whose lock file was removed" : "");
}
