/* What taking over a bus and removing one have in common: opening its region for writing. */
#pragma once

#include "region/lock.h"

/* Returns the descriptor. -EPERM: the file is another user's. */
int sb_open_region_for_writing(const struct sb_paths *paths, int flags);

/* -EBUSY if the region has a live writer although the caller holds the lock. */
int sb_check_vacant(const struct sb_lock *lock, const struct sb_region *region,
                    const struct sb_paths *paths);

/* Removes the files with temporary names that a writer's death left behind. The caller holds the
 * lock. */
void sb_sweep_temporary_files(const struct sb_paths *paths);

/* Gives a region's file the group and the mode from the options. */
int sb_set_access(const struct snapbus_writer_options *options, int fd, const char *path);
