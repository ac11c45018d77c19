#include "base/paths.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum { LONGEST_SUFFIX = sizeof "~12345678" - 1 };

static const char *setting(const char *variable, const char *otherwise)
{
    const char *value = secure_getenv(variable);
    return value && *value ? value : otherwise;
}

const char *sb_bus_directory(void)
{
    return setting("SNAPBUS_DIR", "/dev/shm");
}

static int check_name(const char *name)
{
    size_t size = strlen(name);
    if (!size || size > SNAPBUS_NAME_MAX)
        return sb_fail(EINVAL, "a bus name has 1 to %d characters, not %zu", SNAPBUS_NAME_MAX,
                       size);
    if (strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") < size)
        return sb_fail(EINVAL, "the bus name '%s' may hold only letters, digits, '_', '-' and '.'",
                       name);
    const char *suffix = strrchr(name, '.');
    if (suffix && (strcmp(suffix, ".sock") == 0 || strcmp(suffix, ".lock") == 0))
        return sb_fail(EINVAL, "the bus name '%s' cannot end in %s", name, suffix);
    return 0;
}

int sb_paths_init(struct sb_paths *paths, const char *bus)
{
    const char *name = bus ? bus : setting("SNAPBUS_BUS", "default");
    const char *directory = sb_bus_directory();
    int r = check_name(name);
    if (r < 0)
        return r;
    int size = snprintf(paths->region, SB_PATH_MAX, "%s/" SB_FILE_PREFIX "%s", directory, name);
    if (size + LONGEST_SUFFIX >= SB_PATH_MAX)
        return sb_fail(ENAMETOOLONG, "the path of bus '%s' in %s is over the limit of %d bytes",
                       name, directory, SB_PATH_MAX - LONGEST_SUFFIX - 1);
    memcpy(paths->name, name, strlen(name) + 1);
    memcpy(paths->directory, directory, strlen(directory) + 1);
    memcpy(stpcpy(paths->socket, paths->region), ".sock", sizeof ".sock");
    memcpy(stpcpy(paths->lock, paths->region), ".lock", sizeof ".lock");
    return 0;
}

int sb_path_check_owner(const char *path, const struct stat *file)
{
    if (file->st_uid != geteuid())
        return sb_fail(EPERM, "%s belongs to another user (uid %u)", path, file->st_uid);
    return 0;
}

int sb_path_check_owner_if_present(const char *path)
{
    struct stat file;
    if (lstat(path, &file) < 0)
        return 0;
    return sb_path_check_owner(path, &file);
}

int sb_paths_temporary(const struct sb_paths *paths, char path[SB_PATH_MAX])
{
    uint32_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return sb_fail_errno("cannot get random numbers");
    snprintf(stpcpy(path, paths->region), LONGEST_SUFFIX + 1, "~%08x", random);
    return 0;
}
