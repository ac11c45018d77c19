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
    sb_copy_counter(&to->saved_generation, &from->saved_generation);
    sb_copy_counter(&to->saved_time_ns, &from->saved_time_ns);
    sb_copy_counter(&to->ancestor_count, &from->ancestor_count);
    sb_copy_counter(&to->renumbered_ancestors, &from->renumbered_ancestors);
    memcpy(to->ancestors, from->ancestors, sizeof to->ancestors);
    sb_atomic_store(&to->is_daemon, sb_atomic_load(&from->is_daemon, relaxed), relaxed);
}

static int make_region(struct sb_store *store, int fd, const char *path,
                       const struct sb_replacement *replacement)
{
    int r = sb_region_create(&store->region, fd, replacement->measures, replacement->bus_id);
    if (r < 0)
        return r;
    r = sb_set_access(replacement->options, fd, path);
    if (r < 0)
        return r;
    r = sb_store_init(store, fd, path);
    if (r < 0)
        return r;
    r = replacement->fill(store, replacement->context);
    if (r < 0)
        return r;
    copy_header(&store->region, replacement->old);
    sb_region_publish(&store->region);
    return 0;
}

static int exchange(struct sb_replacement *replacement, struct sb_store *store, int fd,
                    const char *path)
{
    const char *name = replacement->paths->region;
    int r = make_region(store, fd, path, replacement);
    if (r < 0)
        return r;
    if (syscall(SYS_renameat2, AT_FDCWD, path, AT_FDCWD, name, RENAME_EXCHANGE) < 0)
        return sb_fail_errno("cannot replace %s", name);
    replacement->bus_id = store->region.bus_id;
    sb_region_mark_removed(replacement->old);
    return 0;
}

int sb_region_replace(struct sb_replacement *replacement)
{
    char path[SB_PATH_MAX];
    int r = sb_paths_temporary(replacement->paths, path);
    if (r < 0)
        return r;
    int fd = sb_open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return sb_fail_errno("cannot create %s", path);
    struct sb_store store = {0};
    r = exchange(replacement, &store, fd, path);
    unlink(path);
    sb_store_deinit(&store);
    close(fd);
    return r;
}
