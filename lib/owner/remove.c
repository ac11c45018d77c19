/* Removing a bus. */
#include <unistd.h>

#include "owner/access.h"

/* A file that is damaged or newer is removed all the same: that is the cure. */
static int tell_readers(const struct sb_paths *paths, const struct sb_lock *lock)
{
    int fd = sb_open_region_for_writing(paths, 0);
    if (fd == -EPERM)
        return fd;
    if (fd < 0)
        return 0;
    struct sb_region region = {0};
    int r = sb_region_map(&region, fd, paths->region, true);
    close(fd);
    if (r < 0)
        return 0;
    r = sb_check_vacant(lock, &region, paths);
    if (r == 0)
        sb_region_mark_removed(&region);
    sb_region_unmap(&region);
    return r;
}

int snapbus_remove(const char *bus)
{
    struct sb_paths paths;
    int r = sb_paths_init(&paths, bus);
    if (r < 0)
        return r;
    const char *files[] = {paths.region, paths.socket, paths.lock};
    bool exists = false;
    for (size_t i = 0; i < SB_COUNT(files); i++)
        exists |= lstat(files[i], &(struct stat){0}) == 0;
    if (!exists)
        return sb_fail(ENOENT, "there is no bus '%s' in %s", paths.name, paths.directory);

    struct sb_lock lock;
    r = sb_lock_take(&lock, &paths);
    if (r < 0)
        return r;
    r = tell_readers(&paths, &lock);
    if (r == 0)
        sb_sweep_temporary_files(&paths);
    for (size_t i = 0; r == 0 && i < SB_COUNT(files); i++)
        if (unlink(files[i]) < 0 && errno != ENOENT)
            r = sb_fail_errno("cannot remove %s", files[i]);
    sb_lock_release(&lock);
    return r;
}
