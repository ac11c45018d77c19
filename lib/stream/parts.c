#include "stream/parts.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stream/disk.h"

char *sb_part_path(const char *first, uint64_t number)
{
    char *path;
    if (!number)
        return strdup(first);
    if (asprintf(&path, "%s.%03" PRIu64, first, number) < 0)
        return NULL;
    return path;
}

/* The number of the later part that has this file name, or 0. */
static uint64_t number_in(const char *name, const char *first_name)
{
    size_t size = strlen(first_name);
    if (strncmp(name, first_name, size) != 0 || name[size] != '.')
        return 0;
    uint64_t number = strtoull(name + size + 1, NULL, 10);
    char digits[24];
    snprintf(digits, sizeof digits, "%03" PRIu64, number);
    return strcmp(digits, name + size + 1) == 0 ? number : 0;
}

/* The lowest number of a later part that exists, or 0. */
static uint64_t find_later_part(const char *first)
{
    const char *slash = strrchr(first, '/');
    const char *first_name = slash ? slash + 1 : first;
    char *folder = slash ? strndup(first, (size_t)(first_name - first)) : strdup(".");
    DIR *directory = folder ? opendir(folder) : NULL;
    free(folder);
    if (!directory)
        return 0;
    uint64_t lowest = 0;
    for (const struct dirent *file = readdir(directory); file; file = readdir(directory)) {
        uint64_t number = number_in(file->d_name, first_name);
        if (number && (!lowest || number < lowest))
            lowest = number;
    }
    closedir(directory);
    return lowest;
}

char *sb_oldest_part_path(const char *path)
{
    if (access(path, F_OK) == 0)
        return strdup(path);
    return sb_part_path(path, find_later_part(path));
}

static int check_absent(const char *path)
{
    struct stat about;
    if (stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size)
        return sb_fail(EEXIST, "%s exists: give --force to overwrite it", path);
    return 0;
}

/* For what may be reached through a link, or was put in place by somebody else meanwhile. */
static int make_private_and_empty(int fd, const char *path)
{
    struct stat about;
    if (fstat(fd, &about) < 0)
        return sb_fail_errno("cannot write %s", path);
    if (!S_ISREG(about.st_mode))
        return 0;
    if (about.st_uid != geteuid())
        return sb_fail(EPERM, "%s belongs to uid %u, who could read the recording", path,
                       about.st_uid);
    if ((about.st_mode & 077) && fchmod(fd, 0600) < 0)
        return sb_fail_errno("cannot keep other users from reading %s", path);
    if (ftruncate(fd, 0) < 0)
        return sb_fail_errno("cannot write %s", path);
    return 0;
}

/* An ordinary file is replaced, since another user may have it open already. */
static int open_part(struct sb_parts *parts)
{
    free(parts->path);
    const char *path = parts->path = sb_part_path(parts->first_path, parts->number);
    if (!path)
        return sb_fail_memory();
    int r = parts->overwrites ? 0 : check_absent(path);
    if (r < 0)
        return r;
    struct stat about;
    if (lstat(path, &about) == 0 && S_ISREG(about.st_mode) && unlink(path) < 0)
        return sb_fail_errno("cannot replace %s", path);
    parts->fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (parts->fd < 0)
        return sb_fail_errno("cannot write %s", path);
    parts->is_new = true;
    return make_private_and_empty(parts->fd, path);
}

/* A part that is in the way is found now, and not when the recording gets there. */
static int check_later_parts(const char *first)
{
    char *path = sb_part_path(first, find_later_part(first));
    int r = path ? check_absent(path) : sb_fail_memory();
    free(path);
    return r;
}

int sb_parts_begin(struct sb_parts *parts)
{
    int r = parts->overwrites ? 0 : check_later_parts(parts->first_path);
    if (r < 0)
        return r;
    return open_part(parts);
}

int sb_parts_write(struct sb_parts *parts, const struct sb_buffer *bytes)
{
    int r = parts->fd < 0 ? open_part(parts) : 0;
    if (r < 0)
        return r;
    for (size_t done = 0; done < bytes->size;) {
        ssize_t size = write(parts->fd, bytes->data + done, bytes->size - done);
        if (size < 0)
            return sb_fail_errno("cannot write %s", parts->path);
        done += (size_t)size;
    }
    return 0;
}

static int delete_old_part(const struct sb_parts *parts)
{
    if (!parts->kept || parts->number < parts->kept)
        return 0;
    char *path = sb_part_path(parts->first_path, parts->number - parts->kept);
    if (!path)
        return sb_fail_memory();
    int r = 0;
    if (unlink(path) < 0 && errno != ENOENT)
        r = sb_fail_errno("cannot delete %s", path);
    free(path);
    return r;
}

int sb_parts_sync(struct sb_parts *parts)
{
    if (parts->fd < 0)
        return 0;
    /* A pipe cannot be synced. */
    if (fdatasync(parts->fd) < 0)
        return errno == EINVAL ? 0 : sb_fail_errno("cannot write %s", parts->path);
    if (!parts->is_new)
        return 0;
    parts->is_new = false;
    /* Nor can some directories: one that may only be written, or that of /dev/stdout. */
    int r = sb_sync_directory_of(parts->path);
    if (r < 0 && r != -EACCES && r != -EINVAL)
        return r;
    return delete_old_part(parts);
}

int sb_parts_end_part(struct sb_parts *parts)
{
    int r = sb_parts_sync(parts);
    if (r < 0)
        return r;
    int fd = parts->fd;
    parts->fd = -1;
    parts->number++;
    if (close(fd) < 0)
        return sb_fail_errno("cannot write %s", parts->path);
    return 0;
}

void sb_parts_deinit(struct sb_parts *parts)
{
    sb_close(&parts->fd);
    free(parts->path);
    parts->path = NULL;
}
