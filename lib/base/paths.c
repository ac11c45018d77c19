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

int sb_bus_name_check(const char *name)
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

static int find_directory(char directory[SB_PATH_MAX])
{
    const char *given = sb_bus_directory();
    size_t size = 0;
    if (*given != '/') {
        if (!getcwd(directory, SB_PATH_MAX - 1))
            return sb_fail_errno("cannot find the directory of buses, %s", given);
        size = strlen(directory);
        directory[size++] = '/';
    }
    snprintf(directory + size, SB_PATH_MAX - size, "%s", given);
    return 0;
}

int sb_paths_init(struct sb_paths *paths, const char *bus)
{
    const char *name = bus ? bus : setting("SNAPBUS_BUS", "default");
    int r = sb_bus_name_check(name);
    if (r < 0)
        return r;
    r = find_directory(paths->directory);
    if (r < 0)
        return r;
    size_t size = strlen(paths->directory) + strlen("/" SB_FILE_PREFIX) + strlen(name);
    if (size + LONGEST_SUFFIX >= SB_PATH_MAX)
        return sb_fail(ENAMETOOLONG,
                       "the path of bus '%s' in %.60s... is over the limit of %d bytes", name,
                       paths->directory, SB_PATH_MAX - LONGEST_SUFFIX - 1);
    stpcpy(paths->name, name);
    stpcpy(stpcpy(stpcpy(paths->region, paths->directory), "/" SB_FILE_PREFIX), name);
    memcpy(mempcpy(paths->socket, paths->region, size), ".sock", sizeof ".sock");
    memcpy(mempcpy(paths->lock, paths->region, size), ".lock", sizeof ".lock");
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
