#include "owner/replace.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "owner/access.h"

static void copy_header(struct sb_region *region, const struct sb_region *old)
{
    struct sb_header *to = region->header;
    const struct sb_header *from = old->header;
    sb_copy_counter(&to->wakes, &from->wakes);
    sb_copy_counter(&to->wall_offset_ns, &from->wall_offset_ns);
    sb_copy_counter(&to->dropped_frames, &from->dropped_frames);
    sb_copy_counter(&to->refused_frames, &from->refused_frames);
    sb_copy_counter(&to->lost_frames, &from->lost_frames);
    sb_copy_counter(&to->dropped_log_lines, &from->dropped_log_lines);
    sb_copy_counter(&to->failovers, &from->failovers);
    sb_copy_counter(&to->fencings, &from->fencings);
    sb_copy_counter(&to->saved_generation, &from->saved_generation);
    sb_copy_counter(&to->saved_time_ns, &from->saved_time_ns);
    sb_copy_counter(&to->ancestor_count, &from->ancestor_count);
    sb_copy_counter(&to->renumbered_ancestors, &from->renumbered_ancestors);
    memcpy(to->ancestors, from->ancestors, sizeof to->ancestors);
    sb_atomic_store(&to->is_daemon, sb_atomic_load(&from->is_daemon, relaxed), relaxed);
}

int sb_replacement_begin(struct sb_replacement *replacement, const struct sb_paths *paths,
                         const struct snapbus_writer_options *options, uint64_t bus_id,
                         struct sb_measures measures)
{
    *replacement = (struct sb_replacement){.fd = -1};
    char path[SB_PATH_MAX];
    int r = sb_paths_temporary(paths, path);
    if (r < 0)
        return r;
    replacement->fd = sb_open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (replacement->fd < 0)
        return sb_fail_errno("cannot create %s", path);
    stpcpy(replacement->path, path);
    r = sb_region_create(&replacement->store.region, replacement->fd, measures, bus_id);
    if (r < 0)
        return r;
    r = sb_set_access(options, replacement->fd, path);
    if (r < 0)
        return r;
    return sb_store_init(&replacement->store, replacement->fd, path);
}

int sb_replacement_exchange(struct sb_replacement *replacement, const struct sb_paths *paths,
                            struct sb_region *old)
{
    copy_header(&replacement->store.region, old);
    sb_region_publish(&replacement->store.region);
    if (syscall(SYS_renameat2, AT_FDCWD, replacement->path, AT_FDCWD, paths->region,
                RENAME_EXCHANGE) < 0)
        return sb_fail_errno("cannot replace %s", paths->region);
    sb_region_mark_removed(old);
    return 0;
}

void sb_replacement_end(struct sb_replacement *replacement)
{
    if (*replacement->path)
        unlink(replacement->path);
    sb_store_deinit(&replacement->store);
    sb_close(&replacement->fd);
}
