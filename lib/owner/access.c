#include "owner/access.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "control/client.h"

int sb_open_region_for_writing(const struct sb_paths *paths, int flags)
{
    int r = sb_path_check_owner_if_present(paths->region);
    if (r < 0)
        return r;
    int fd = sb_open(paths->region, O_RDWR | O_NOFOLLOW | O_NONBLOCK | flags, 0600);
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

/* It may be the region from before a resize, which readers still map. */
static void retire_region(const char *path)
{
    struct sb_region region = {0};
    int fd = sb_open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd >= 0 && sb_region_map(&region, fd, path, true) == 0)
        sb_region_mark_removed(&region);
    sb_region_unmap(&region);
    sb_close(&fd);
}

static void sweep_file(const struct sb_paths *paths, const char *suffix)
{
    char path[SB_PATH_MAX];
    stpcpy(stpcpy(path, paths->region), suffix);
    struct stat file;
    if (lstat(path, &file) < 0 || file.st_uid != geteuid())
        return;
    bool is_region = S_ISREG(file.st_mode) && file.st_nlink == 1;
    if (is_region)
        retire_region(path);
    if (is_region || S_ISSOCK(file.st_mode))
        unlink(path);
}

static bool is_temporary_suffix(const char *suffix)
{
    return *suffix == '~' && strlen(suffix + 1) == 8 && strspn(suffix + 1, "0123456789abcdef") == 8;
}

void sb_sweep_temporary_files(const struct sb_paths *paths)
{
    int fd = sb_open(paths->directory, O_RDONLY | O_DIRECTORY, 0);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        sb_close(&fd);
        return;
    }
    const char *stem = paths->region + strlen(paths->directory) + 1;
    size_t size = strlen(stem);
    for (struct dirent *file = readdir(directory); file; file = readdir(directory))
        if (strncmp(file->d_name, stem, size) == 0 && is_temporary_suffix(file->d_name + size))
            sweep_file(paths, file->d_name + size);
    closedir(directory);
}

int sb_set_access(const struct snapbus_writer_options *options, int fd, const char *path)
{
    if (fchown(fd, (uid_t)-1, options->group) < 0)
        return sb_fail_errno("cannot give %s to group %u, which only its members may do", path,
                             options->group);
    if (fchmod(fd, options->mode) < 0)
        return sb_fail_errno("cannot set the mode of %s", path);
    return 0;
}
