#include "state/state.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifndef STATX_UID
#include <linux/stat.h>
#endif

#include "claims/handover.h"
#include "reader/snapshot.h"
#include "state/lineage.h"
#include "stream/state_file.h"

struct boot_id boot_id(void)
{
    struct boot_id id;
    sb_read_kernel_file("/proc/sys/kernel/random/boot_id", id.text, sizeof id.text);
    id.text[strcspn(id.text, "\n")] = '\0';
    return id;
}

static int take_notes(struct state *state, const struct claims *claims)
{
    state->notes.size = 0;
    int r = lineage_export(sb_writer_region(claims->writer), &state->notes);
    if (r < 0)
        return r;
    return handover_export(claims, &state->notes);
}

static int copy_keys(struct state *state)
{
    int r = snapbus_snapshot_refresh(state->snapshot);
    if (r < 0)
        return r;
    const struct sb_region *region = &state->reader->region;
    state->origin = lineage_present(region);
    state->origin.generation = snapbus_snapshot_bus_generation(state->snapshot);
    state->retired_version = sb_atomic_load(&region->header->retired_version, relaxed);
    return sb_record_add_bytes(&state->notes, SB_OP_ANCESTOR, 0, &state->origin,
                               sizeof state->origin);
}

int state_begin(struct state *state, const struct claims *claims)
{
    *state = (struct state){0};
    return take_notes(state, claims);
}

int state_take(struct state *state, int fd)
{
    int r = sb_reader_open_fd(fd, &state->reader);
    if (r < 0)
        return r;
    r = snapbus_snapshot_open(state->reader, NULL, 0, NULL, &state->snapshot);
    if (r < 0)
        return r;
    return copy_keys(state);
}

int state_update(struct state *state, const struct claims *claims)
{
    int r = take_notes(state, claims);
    if (r < 0)
        return r;
    return copy_keys(state);
}

void state_deinit(struct state *state)
{
    snapbus_snapshot_close(state->snapshot);
    snapbus_reader_close(state->reader);
    sb_buffer_free(&state->notes);
}

int state_save(const struct state *state, const char *path)
{
    sb_reader_check_for_suspend(state->reader);
    /* The snapshot's times keep the offset that they have, even if a suspend has come since. */
    int64_t offset_ns = state->snapshot->time_offset_ns;
    int64_t bus_time_ns = sb_bus_time_ns(state->reader->space);
    int64_t now_ns = bus_time_ns + offset_ns;
    int64_t later_ns = sb_reader_time_offset_ns(state->reader) - offset_ns;
    struct sb_state_file file = {state->snapshot,
                                 sb_reader_wall_offset_ns(state->reader) + later_ns};
    file.mark = (struct sb_origin){state->retired_version, state->origin.generation,
                                   sb_time_convert(now_ns, file.wall_offset_ns)};
    int r = sb_record_add_with_text(&file.notes, SB_OP_BOOT, SB_COUNTS_SUSPENDS, &bus_time_ns,
                                    sizeof bus_time_ns, boot_id().text);
    if (r == 0)
        r = sb_buffer_append(&file.notes, state->notes.data, state->notes.size);
    if (r == 0)
        r = sb_state_file_write(&file, path);
    sb_buffer_free(&file.notes);
    return r;
}

int state_check_replaceable(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *directory = dirname(copy);
    struct stat folder;
    if (faccessat(AT_FDCWD, directory, R_OK | W_OK | X_OK, AT_EACCESS) < 0 ||
        stat(directory, &folder) < 0)
        return sb_fail_errno("cannot write %s", path);
    struct statx file;
    if (syscall(SYS_statx, AT_FDCWD, path, 0, STATX_UID, &file) < 0)
        return 0;
    if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return sb_fail(
            EBUSY,
            "%s is a mount point, and each save must replace it: mount its directory instead",
            path);
    uid_t user = geteuid();
    bool is_protected =
        (folder.st_mode & S_ISVTX) && user != 0 && user != file.stx_uid && user != folder.st_uid;
    if (is_protected || (file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)))
        return sb_fail(EPERM, "%s cannot be replaced by this user, and each save must replace it",
                       path);
    return 0;
}
