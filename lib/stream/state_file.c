#include "stream/state_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stream/archive.h"
#include "stream/disk.h"
#include "stream/encoder.h"

enum { FRAME_BYTES = 256 << 10, TEMPORARY_MAX = PATH_MAX + 8 };

static int write_frames(const struct sb_state_file *state, FILE *file, const char *path)
{
    struct sb_archive archive;
    struct sb_encoder encoder = {.wall_offset_ns = state->wall_offset_ns, .once = true};
    size_t count = snapbus_snapshot_count(state->snapshot);
    size_t next = 0;
    int r = sb_archive_begin(&archive, file, path, SB_STATE_FILE);
    for (bool first = true; r == 0 && (first || next < count); first = false) {
        r = sb_encoder_begin(&encoder, first ? &state->mark : NULL);
        if (r == 0 && first)
            r = sb_buffer_append(&encoder.frame, state->notes.data, state->notes.size);
        while (r == 0 && next < count && encoder.frame.size < FRAME_BYTES) {
            const struct snapbus_item *item = snapbus_snapshot_item(state->snapshot, next++);
            if (!state->omits_ephemeral || !(item->claim_flags & SNAPBUS_EPHEMERAL))
                r = sb_encoder_add(&encoder, item);
        }
        if (r == 0)
            r = sb_archive_write(&archive, sb_encoder_end(&encoder));
    }
    sb_encoder_deinit(&encoder);
    if (r < 0)
        return r;
    return sb_archive_end(&archive);
}

static int open_temporary(const struct sb_state_file *state, const char *path,
                          char temporary[TEMPORARY_MAX])
{
    if (state->is_one_off) {
        snprintf(temporary, TEMPORARY_MAX, "%s.XXXXXX", path);
        return mkostemp(temporary, O_CLOEXEC);
    }
    snprintf(temporary, TEMPORARY_MAX, "%s.tmp", path);
    unlink(temporary);
    return open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int write_to_disk(const struct sb_state_file *state, FILE *file, const char *path)
{
    if (fchmod(fileno(file), 0600) < 0)
        return sb_fail_errno("cannot keep other users from reading %s", path);
    int r = write_frames(state, file, path);
    if (r < 0)
        return r;
    if (fsync(fileno(file)) < 0)
        return sb_fail_errno("cannot write %s", path);
    return 0;
}

/* Closes `fd`. */
static int write_and_rename(const struct sb_state_file *state, int fd, const char *temporary,
                            const char *path)
{
    FILE *file = fdopen(fd, "w");
    if (!file) {
        close(fd);
        return sb_fail_memory();
    }
    int r = write_to_disk(state, file, path);
    if (r < 0) {
        fclose(file);
        return r;
    }
    if (fclose(file) != 0 || rename(temporary, path) < 0)
        return sb_fail_errno("cannot write %s", path);
    return 0;
}

int sb_state_file_write(const struct sb_state_file *state, const char *path)
{
    char temporary[TEMPORARY_MAX];
    int fd = open_temporary(state, path, temporary);
    if (fd < 0)
        return sb_fail_errno("cannot write %s", path);
    int r = write_and_rename(state, fd, temporary, path);
    if (r < 0) {
        unlink(temporary);
        return r;
    }
    return sb_sync_directory_of(path);
}
