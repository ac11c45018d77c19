/* The names of a bus's three files. */
#pragma once

#include <sys/stat.h>

#include "base/base.h"

#define SB_PATH_MAX 4096
#define SB_FILE_PREFIX "snapbus."

struct sb_paths {
    char name[SNAPBUS_NAME_MAX + 1];
    char directory[SB_PATH_MAX];
    char region[SB_PATH_MAX];
    char socket[SB_PATH_MAX];
    char lock[SB_PATH_MAX];
};

const char *sb_bus_directory(void);
/* The paths are absolute, so that they outlive a change of directory. */
int sb_paths_init(struct sb_paths *paths, const char *bus);

/* Anyone can create files beside a bus, so a writer uses only those that are its user's. */
int sb_path_check_owner(const char *path, const struct stat *file);
int sb_path_check_owner_if_present(const char *path);

int sb_bus_name_check(const char *name);

/* A new socket or a resized region is made under such a name, and then takes the old one's place,
 * so that the real name is never free for another user to take. */
int sb_paths_temporary(const struct sb_paths *paths, char path[SB_PATH_MAX]);
