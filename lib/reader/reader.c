#include "reader/reader.h"
#include "base/identity.h"
#include "control/client.h"

#include <stdlib.h>

/* A resize can take the region away between its opening and the look at it. */
static int open_present_region(const snapbus_reader *reader, struct sb_region *region)
{
    const struct sb_paths *paths = &reader->paths;
    struct sb_trust trust = sb_trust_of(reader->options.flags, reader->options.owner);
    for (;;) {
        int r = sb_region_open(region, paths, &trust);
        if (r < 0 || !sb_region_is_removed(region))
            return r;
        bool has_successor = sb_region_replaced(region, paths);
        sb_region_unmap(region);
        if (!has_successor)
            return sb_fail(ENOENT, "bus '%s' was removed", paths->name);
    }
}

static int attach(snapbus_reader *reader)
{
    struct sb_region region = {0};
    int r = open_present_region(reader, &region);
    if (r < 0)
        return r;
    bool is_new = region.inode != reader->region.inode || region.bus_id != reader->region.bus_id;
    if (is_new)
        r = sb_region_lock(&region);
    if (r == 0 && is_new) {
        struct sb_region old = reader->region;
        reader->restarts += old.header && !sb_region_descends_from(&region, old.bus_id);
        reader->region = region;
        reader->mapping++;
        sb_reader_check_for_suspend(reader);
        region = old;
    }
    sb_region_unmap(&region);
    return r;
}

static snapbus_reader *make(void)
{
    snapbus_reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->mapping = 1;
        reader->space = sb_time_namespace();
    }
    return reader;
}

static int hand_over(snapbus_reader *made, int result, snapbus_reader **reader)
{
    if (result < 0)
        snapbus_reader_close(made);
    *reader = result < 0 ? NULL : made;
    return result;
}

static int set_up(snapbus_reader *reader, const char *bus,
                  const struct snapbus_reader_options *options)
{
    int r = sb_options_copy(&reader->options, sizeof reader->options, options);
    if (r < 0)
        return r;
    r = sb_flags_check(reader->options.flags, SNAPBUS_LAZY | SNAPBUS_CHECK_OWNER | SNAPBUS_FOLLOW);
    if (r < 0)
        return r;
    r = sb_identity_init(&reader->identity, reader->options.name);
    if (r < 0)
        return r;
    r = sb_paths_init(&reader->paths, bus);
    if (r < 0)
        return r;
    r = attach(reader);
    return r == -ENOENT && (reader->options.flags & SNAPBUS_LAZY) ? 0 : r;
}

int snapbus_reader_open(const char *bus, const struct snapbus_reader_options *options,
                        snapbus_reader **reader)
{
    snapbus_reader *made = make();
    int r = made ? set_up(made, bus, options) : sb_fail_memory();
    return hand_over(made, r, reader);
}

int sb_reader_open_fd(int fd, snapbus_reader **reader)
{
    snapbus_reader *made = make();
    int r = made ? sb_region_map(&made->region, fd, "the region", false) : sb_fail_memory();
    return hand_over(made, r, reader);
}

void snapbus_reader_close(snapbus_reader *reader)
{
    if (reader)
        sb_region_unmap(&reader->region);
    free(reader);
}

int snapbus_reader_reopen(snapbus_reader *reader)
{
    return attach(reader);
}

bool sb_reader_moves_on(snapbus_reader *reader, int *result)
{
    if (*result != -ESTALE || !(reader->options.flags & SNAPBUS_FOLLOW))
        return false;
    *result = attach(reader);
    return *result == 0;
}

int sb_reader_check(const snapbus_reader *reader)
{
    if (SB_UNLIKELY(!reader->region.header))
        return sb_fail_constant(ESTALE, "the bus has not been found yet: reopen the reader");
    if (SB_UNLIKELY(sb_region_is_removed(&reader->region)))
        return sb_fail_constant(ESTALE, "the bus was removed or resized: reopen the reader");
    return 0;
}

int sb_reader_fail_replaced(const snapbus_reader *reader)
{
    return sb_fail(ESTALE, "bus '%s' was resized or created again: reopen the reader",
                   reader->paths.name);
}

int sb_reader_fail_damaged(const snapbus_reader *reader)
{
    return sb_fail(EBADMSG, "bus '%s' is damaged: a slot is impossible", reader->paths.name);
}

int64_t sb_reader_wall_offset_ns(const snapbus_reader *reader)
{
    int64_t writers_ns = (int64_t)sb_atomic_load(&reader->region.header->wall_offset_ns, relaxed);
    return sb_wall_offset_ns(sb_time_subtract(writers_ns, sb_reader_time_offset_ns(reader)));
}

void sb_reader_check_for_suspend(const snapbus_reader *reader)
{
    int64_t known_ns =
        sb_time_subtract(reader->space.monotonic_ns, sb_reader_time_offset_ns(reader));
    int64_t suspended_ns = sb_suspended_ns(reader->space, known_ns);
    if (suspended_ns > known_ns)
        sb_atomic_store(&((snapbus_reader *)reader)->suspended_ns, suspended_ns, relaxed);
}

/* A value that is stale although its time is recent shows that there was a suspend. */
void sb_reader_judge_age(const snapbus_reader *reader, int64_t bus_time_ns, int64_t max_age_ns,
                         struct snapbus_info *info)
{
    info->flags = sb_staleness(bus_time_ns, max_age_ns, sb_bus_time_ns(reader->space));
    if (info->flags &&
        !sb_staleness(sb_reader_local_time(reader, bus_time_ns), max_age_ns, sb_now_ns()))
        sb_reader_check_for_suspend(reader);
    info->time_ns = sb_reader_local_time(reader, bus_time_ns);
}

bool sb_reader_finds_unmarked_death(const snapbus_reader *reader, uint64_t epoch)
{
    const struct sb_region *region = &reader->region;
    if (!epoch || sb_atomic_load(&region->header->unmarked_epoch, relaxed) != epoch)
        return false;
    int socket = sb_connect(&reader->paths, region);
    bool is_refused = socket == -ECONNREFUSED;
    sb_hang_up(&socket);
    return is_refused && sb_region_writer(region) == epoch;
}

static int check_present(const snapbus_reader *reader)
{
    int r = sb_reader_check(reader);
    if (r < 0)
        return r;
    if (sb_region_replaced(&reader->region, &reader->paths))
        return sb_reader_fail_replaced(reader);
    return 0;
}

int snapbus_reader_status(const snapbus_reader *reader, struct snapbus_status *status)
{
    if (status->struct_size < 2 * sizeof(uint32_t))
        return sb_fail(EINVAL, "struct_size is %u: set it to the size of the struct",
                       status->struct_size);
    int r = check_present(reader);
    /* No thread shares a reader that follows. */
    sb_reader_moves_on((snapbus_reader *)reader, &r);
    if (r < 0)
        return r;
    sb_reader_check_for_suspend(reader);
    const struct sb_region *region = &reader->region;
    const struct sb_header *header = region->header;
    /* Acquire: pairs with the release store in show_life().
     * Not in the weak-memory check: sb_region_writer() acquires the same word again. */
    uint32_t liveness = sb_atomic_load(&header->liveness, acquire);
    /* A writer that has just left this region for another has not ended. */
    if (sb_region_is_removed(region))
        return snapbus_reader_status(reader, status);
    if (sb_reader_finds_unmarked_death(reader, sb_region_writer(region)))
        liveness = FUTEX_OWNER_DIED;
    struct snapbus_status now = {
        .struct_size = status->struct_size,
        .flags = (liveness & FUTEX_TID_MASK ? SNAPBUS_ALIVE : 0) |
                 (liveness & FUTEX_OWNER_DIED ? SNAPBUS_CRASHED : 0) |
                 (sb_atomic_load(&header->is_daemon, relaxed) ? SNAPBUS_DAEMON : 0),
        .bus_id = region->bus_id,
        .generation = sb_region_generation(region),
        .epoch = sb_atomic_load(&header->epoch, relaxed),
        .writer_pid = sb_atomic_load(&header->writer_pid, relaxed),
        .size = region->size,
        .used = sb_atomic_load(&header->used, relaxed),
        .max_slots = region->max_slots,
        .slots = sb_atomic_load(&header->slots, relaxed),
        .wakes = sb_atomic_load(&header->wakes, relaxed),
        .watches = liveness & FUTEX_TID_MASK ? sb_atomic_load(&header->watches, relaxed) : 0,
        .producers = liveness & FUTEX_TID_MASK ? sb_atomic_load(&header->producers, relaxed) : 0,
        .dropped_frames = sb_atomic_load(&header->dropped_frames, relaxed),
        .refused_frames = sb_atomic_load(&header->refused_frames, relaxed),
        .saved_generation = sb_atomic_load(&header->saved_generation, relaxed),
        .saved_time_ns =
            sb_reader_local_time(reader, (int64_t)sb_atomic_load(&header->saved_time_ns, relaxed)),
        .save_error = (int64_t)sb_atomic_load(&header->save_error, relaxed),
        .wall_offset_ns = sb_reader_wall_offset_ns(reader),
        .lost_frames = sb_atomic_load(&header->lost_frames, relaxed),
        .dropped_log_lines = sb_atomic_load(&header->dropped_log_lines, relaxed),
        .log_size = region->log_size,
        .failovers = sb_atomic_load(&header->failovers, relaxed),
        .writer_release = sb_atomic_load(&header->writer_release, relaxed),
        .fencings = sb_atomic_load(&header->fencings, relaxed),
    };
    memset(status, 0, now.struct_size);
    memcpy(status, &now, SB_MIN(now.struct_size, sizeof now));
    return 0;
}
