#include "base/trust.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

/* A static program then links without the name service, and takes only numbers. */
#pragma weak getpwnam_r

enum { FIRST_ORDINARY_UID = 1000, USER_RECORD_MAX = 16384 };

static bool all_can_write(const char *directory)
{
    struct stat folder;
    return stat(directory, &folder) < 0 || (folder.st_mode & S_IWOTH);
}

static bool is_own_group(gid_t group)
{
    int count = getgroups(0, NULL);
    gid_t *groups = count > 0 ? calloc((size_t)count, sizeof *groups) : NULL;
    count = groups ? getgroups(count, groups) : 0;
    bool found = group == getegid();
    for (int i = 0; i < count; i++)
        found |= groups[i] == group;
    free(groups);
    return found;
}

static int find_user(const char *name, uid_t *user)
{
    char *end;
    unsigned long long number = strtoull(name, &end, 10);
    *user = (uid_t)number;
    if (!*end && *user == number)
        return 0;
    char texts[USER_RECORD_MAX];
    struct passwd record;
    struct passwd *found = NULL;
    if (getpwnam_r)
        getpwnam_r(name, &record, texts, sizeof texts, &found);
    if (!found)
        return sb_fail(EPERM, "$SNAPBUS_OWNER is '%s', which is no user's name or number", name);
    *user = found->pw_uid;
    return 0;
}

static int check_named_by_environment(const struct sb_paths *paths, uid_t owner)
{
    const char *name = secure_getenv("SNAPBUS_OWNER");
    if (name && *name) {
        uid_t named;
        int r = find_user(name, &named);
        if (r < 0 || named == owner)
            return r;
    }
    return sb_fail(EPERM,
                   "bus '%s' belongs to another user (uid %u), and anybody can make a bus in %s: "
                   "set SNAPBUS_OWNER=%u if you trust that user",
                   paths->name, owner, paths->directory, owner);
}

int sb_trust_check(const struct sb_trust *trust, const struct sb_paths *paths,
                   const struct stat *file)
{
    uid_t owner = file->st_uid;
    if (trust->names_owner && owner != trust->owner)
        return sb_fail(EPERM, "%s belongs to uid %u, not to uid %u", paths->region, owner,
                       trust->owner);
    if (trust->names_owner || owner == geteuid() || owner < FIRST_ORDINARY_UID)
        return 0;
    if (!all_can_write(paths->directory) || is_own_group(file->st_gid))
        return 0;
    return check_named_by_environment(paths, owner);
}
