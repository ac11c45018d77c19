#include "owner/move.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "owner/restore.h"

int sb_host_check_move(const struct sb_host *host, uint64_t size, uint32_t max_slots)
{
    const struct sb_region *region = &host->store->region;
    uint64_t keys = sb_atomic_load(&region->header->slots, relaxed);
    if (keys > max_slots)
        return sb_fail(ENOSPC, "it has %" PRIu64 " keys, which is over %u", keys, max_slots);
    uint64_t blocks = sb_atomic_load(&region->header->used, relaxed) - region->heap_offset;
    uint64_t needed = sb_geometry(max_slots).heap_offset + blocks;
    if (needed > size)
        return sb_fail(ENOSPC, "it needs %" PRIu64 " bytes, which is over %" PRIu64, needed, size);
    return 0;
}

static void copy_counter(sb_atomic64 *to, const sb_atomic64 *from)
{
    sb_atomic_store(to, sb_atomic_load(from, relaxed), relaxed);
}

static void copy_header(struct sb_region *region, const struct sb_region *old)
{
    struct sb_header *to = region->header;
    const struct sb_header *from = old->header;
    copy_counter(&to->wakes, &from->wakes);
    copy_counter(&to->wall_offset_ns, &from->wall_offset_ns);
    copy_counter(&to->dropped_frames, &from->dropped_frames);
    copy_counter(&to->refused_frames, &from->refused_frames);
    copy_counter(&to->lost_frames, &from->lost_frames);
    copy_counter(&to->dropped_log_lines, &from->dropped_log_lines);
    copy_counter(&to->saved_generation, &from->saved_generation);
    copy_counter(&to->saved_time_ns, &from->saved_time_ns);
    copy_counter(&to->ancestor_count, &from->ancestor_count);
    memcpy(to->ancestors, from->ancestors, sizeof to->ancestors);
    sb_atomic_store(&to->is_daemon, sb_atomic_load(&from->is_daemon, relaxed), relaxed);
}

static int fill(struct sb_store *store, int fd, const char *path, const struct sb_host *host)
{
    int r = sb_host_set_access(host, fd, path);
    if (r == 0)
        r = sb_store_init(store, fd, path);
    if (r == 0)
        r = sb_store_copy(store, host->store);
    if (r < 0)
        return r;
    copy_header(&store->region, &host->store->region);
    sb_region_publish(&store->region);
    return 0;
}

int sb_host_move(struct sb_host *host, uint64_t size, uint32_t max_slots, uint64_t *bus_id)
{
    char path[SB_PATH_MAX];
    int r = sb_paths_temporary(&host->paths, path);
    if (r < 0)
        return r;
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return sb_fail_errno("cannot create %s", path);
    struct sb_store store = {0};
    r = sb_region_create(&store.region, fd, size, max_slots);
    if (r == 0)
        r = fill(&store, fd, path, host);
    if (r == 0 &&
        syscall(SYS_renameat2, AT_FDCWD, path, AT_FDCWD, host->paths.region, RENAME_EXCHANGE) < 0)
        r = sb_fail_errno("cannot replace %s", host->paths.region);
    if (r == 0) {
        *bus_id = store.region.bus_id;
        sb_region_mark_removed(&host->store->region);
    }
    unlink(path);
    sb_store_deinit(&store);
    close(fd);
    return r;
}
