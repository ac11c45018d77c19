#include "state/state.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <malloc.h>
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

enum { FEW_BYTES = 64 << 10, MANY_KEYS = 1 << 16 };

struct boot_id boot_id(void)
{
    struct boot_id id;
    sb_read_kernel_file("/proc/sys/kernel/random/boot_id", id.text, sizeof id.text);
    id.text[strcspn(id.text, "\n")] = '\0';
    return id;
}

int state_copy_keys(struct state *state, int fd)
{
    int r = state->reader ? 0 : sb_reader_open_fd(fd, &state->reader);
    if (r < 0)
        return r;
    r = state->snapshot ? 0 : snapbus_snapshot_open(state->reader, NULL, 0, NULL, &state->snapshot);
    if (r < 0)
        return r;
    r = snapbus_snapshot_refresh(state->snapshot);
    if (r < 0)
        return r;
    const struct sb_region *region = &state->reader->region;
    state->origin = lineage_present(region);
    state->origin.generation = snapbus_snapshot_bus_generation(state->snapshot);
    state->retired_version = sb_atomic_load(&region->header->retired_version, relaxed);
    return 0;
}

bool state_is_whole(const struct state *state)
{
    return !state->snapshot || !state->snapshot->takes_only_changes;
}

bool state_has_few_changes(const struct state *state)
{
    return !state_is_whole(state) && sb_snapshot_has_few_changes(state->snapshot, FEW_BYTES);
}

int state_take_notes(struct state *state, const struct claims *claims)
{
    uint64_t claims_version = claims->changes + claims->endings;
    state->has_holders = state_is_whole(state) || state->claims_version != claims_version;
    state->claims_version = claims_version;
    state->notes.size = 0;
    int r = state_is_whole(state) ? lineage_export(&state->reader->region, &state->notes) : 0;
    if (r < 0)
        return r;
    if (state->has_holders)
        r = handover_export(claims, &state->notes);
    if (r < 0)
        return r;
    return sb_record_add_bytes(&state->notes, SB_OP_ANCESTOR, 0, &state->origin,
                               sizeof state->origin);
}

void state_deinit(struct state *state)
{
    snapbus_snapshot_close(state->snapshot);
    snapbus_reader_close(state->reader);
    sb_buffer_free(&state->notes);
    *state = (struct state){0};
}

static int describe(const struct state *state, struct sb_state_content *content)
{
    sb_reader_check_for_suspend(state->reader);
    /* The snapshot's times keep the offset that they have, even if a suspend has come since. */
    int64_t offset_ns = state->snapshot->time_offset_ns;
    int64_t bus_time_ns = sb_bus_time_ns(state->reader->space);
    int64_t now_ns = bus_time_ns + offset_ns;
    int64_t later_ns = sb_reader_time_offset_ns(state->reader) - offset_ns;
    *content = (struct sb_state_content){state->snapshot,
                                         sb_reader_wall_offset_ns(state->reader) + later_ns,
                                         .has_holders = state->has_holders};
    content->mark = (struct sb_origin){state->retired_version, state->origin.generation,
                                       sb_time_convert(now_ns, content->wall_offset_ns)};
    int r = sb_record_add_with_text(&content->notes, SB_OP_BOOT, SB_COUNTS_SUSPENDS, &bus_time_ns,
                                    sizeof bus_time_ns, state->boot.text);
    if (r < 0)
        return r;
    return sb_buffer_append(&content->notes, state->notes.data, state->notes.size);
}

static void forget_keys(struct state *state)
{
    bool is_large = state_is_whole(state) || snapbus_snapshot_count(state->snapshot) > MANY_KEYS;
    sb_snapshot_forget_keys(state->snapshot);
    sb_buffer_free(&state->notes);
#ifdef __GLIBC__
    if (is_large)
        malloc_trim(0); /* other allocators give the copy back by themselves */
#else
    (void)is_large;
#endif
}

int state_save(struct state *state, struct sb_state_file *file, const char *path)
{
    if (state_is_whole(state))
        state->boot = boot_id();
    struct sb_state_content content;
    int r = describe(state, &content);
    if (r == 0 && state_is_whole(state))
        r = sb_state_file_begin(file, &content, path);
    else if (r == 0)
        r = sb_state_file_append(file, &content);
    sb_buffer_free(&content.notes);
    forget_keys(state);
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
