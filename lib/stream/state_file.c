#include "stream/state_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifndef STATX_INO
#include <linux/stat.h>
#endif

#include "stream/disk.h"
#include "stream/encoder.h"

enum { FRAME_BYTES = 256 << 10 };

static struct sb_encoder encoder_for(const struct sb_state_content *content)
{
    return (struct sb_encoder){
        .wall_offset_ns = content->wall_offset_ns, .once = true, .names_writers = true};
}

static int add_notes(struct sb_encoder *encoder, const struct sb_state_content *content)
{
    int r = sb_record_add_bytes(&encoder->frame, SB_OP_MARK, content->has_holders, &content->mark,
                                sizeof content->mark);
    if (r < 0)
        return r;
    return sb_buffer_append(&encoder->frame, content->notes.data, content->notes.size);
}

/* From the key `next` on, until the frame has `most` bytes. */
static int add_keys(struct sb_encoder *encoder, const struct sb_state_content *content,
                    size_t *next, size_t most)
{
    size_t count = snapbus_snapshot_count(content->snapshot);
    int r = 0;
    while (r == 0 && *next < count && encoder->frame.size < most) {
        const struct snapbus_item *item = snapbus_snapshot_item(content->snapshot, (*next)++);
        if (!content->omits_ephemeral || !(item->claim_flags & SNAPBUS_EPHEMERAL))
            r = sb_encoder_add(encoder, item);
    }
    return r;
}

/* The first frame has the notes. */
static int write_frame(const struct sb_state_content *content, struct sb_archive *archive,
                       struct sb_encoder *encoder, size_t *next, bool is_first)
{
    int r = sb_encoder_begin(encoder, NULL);
    if (r < 0)
        return r;
    r = is_first ? add_notes(encoder, content) : 0;
    if (r < 0)
        return r;
    r = add_keys(encoder, content, next, FRAME_BYTES);
    if (r < 0)
        return r;
    return sb_archive_write(archive, sb_encoder_end(encoder));
}

static int write_frames(const struct sb_state_content *content, struct sb_archive *archive)
{
    struct sb_encoder encoder = encoder_for(content);
    size_t count = snapbus_snapshot_count(content->snapshot);
    size_t next = 0;
    int r = write_frame(content, archive, &encoder, &next, true);
    while (r == 0 && next < count)
        r = write_frame(content, archive, &encoder, &next, false);
    sb_encoder_deinit(&encoder);
    if (r < 0)
        return r;
    return sb_archive_end(archive);
}

static int write_base(struct sb_state_file *file, const struct sb_state_content *content)
{
    int fd = fcntl(file->saves.fd, F_DUPFD_CLOEXEC, 0);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out) {
        int r = sb_fail_errno("cannot write %s", file->path);
        sb_close(&fd);
        return r;
    }
    struct sb_archive archive;
    int r = sb_archive_begin(&archive, out, file->path, SB_STATE_FILE);
    if (r == 0)
        r = write_frames(content, &archive);
    if (fclose(out) != 0 && r == 0)
        r = sb_fail_errno("cannot write %s", file->path);
    file->base_size = sb_round_up(archive.offset, SB_SECTOR);
    file->saves.seed = archive.checksum;
    file->saves.offset = file->base_size;
    return r;
}

/* The file is open under its temporary name, unless that has just failed. */
static int fill(struct sb_state_file *file, const struct sb_state_content *content)
{
    if (file->saves.fd < 0) {
        *file->temporary = '\0';
        return sb_fail_errno("cannot write %s", file->path);
    }
    if (fchmod(file->saves.fd, 0600) < 0)
        return sb_fail_errno("cannot keep other users from reading %s", file->path);
    int r = write_base(file, content);
    if (r < 0)
        return r;
    sb_saves_seal(&file->saves);
    if (fsync(file->saves.fd) < 0)
        return sb_fail_errno("cannot write %s", file->path);
    return 0;
}

int sb_state_file_begin(struct sb_state_file *file, const struct sb_state_content *content,
                        const char *path)
{
    file->path = path;
    snprintf(file->temporary, sizeof file->temporary, "%s.tmp", path);
    unlink(file->temporary);
    file->saves.fd = open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_NOATIME | O_CLOEXEC, 0600);
    return fill(file, content);
}

int sb_state_file_install(struct sb_state_file *file)
{
    if (rename(file->temporary, file->path) < 0)
        return sb_fail_errno("cannot write %s", file->path);
    *file->temporary = '\0';
    return sb_sync_directory_of(file->path);
}

/* Returns 0 if there is no such file. It asks for no times, since the kernel would then keep finer
 * ones, and each sync would write them. */
static uint64_t inode_of(int fd, const char *path)
{
    struct statx file;
    if (syscall(SYS_statx, fd, path, AT_EMPTY_PATH, STATX_INO, &file) < 0)
        return 0;
    return file.stx_ino;
}

/* A save that went to a file without that name, or behind other bytes, would be lost. */
static int check_in_place(const struct sb_state_file *file)
{
    const char *name = *file->temporary ? file->temporary : file->path;
    if (inode_of(AT_FDCWD, name) != inode_of(file->saves.fd, ""))
        return sb_fail(ESTALE, "another program has replaced or removed %s", file->path);
    if (!sb_saves_are_sealed(&file->saves))
        return sb_fail(ESTALE, "a write has failed, or another program has changed %s", file->path);
    return 0;
}

static int encode_save(struct sb_encoder *encoder, const struct sb_state_content *content)
{
    int r = sb_save_begin(&encoder->frame);
    if (r < 0)
        return r;
    r = add_notes(encoder, content);
    if (r < 0)
        return r;
    return add_keys(encoder, content, &(size_t){0}, SIZE_MAX);
}

int sb_state_file_append(struct sb_state_file *file, const struct sb_state_content *content)
{
    int r = check_in_place(file);
    if (r < 0)
        return r;
    struct sb_encoder encoder = encoder_for(content);
    r = encode_save(&encoder, content);
    if (r == 0 && sb_saves_append(&file->saves, &encoder.frame) < 0)
        r = sb_fail_errno("cannot write %s", file->path);
    sb_encoder_deinit(&encoder);
    return r;
}

void sb_state_file_close(struct sb_state_file *file)
{
    if (*file->temporary)
        unlink(file->temporary);
    sb_close(&file->saves.fd);
    *file = SB_NO_STATE_FILE;
}

int sb_state_file_write(const struct sb_state_content *content, const char *path)
{
    struct sb_state_file file = {.path = path};
    snprintf(file.temporary, sizeof file.temporary, "%s.XXXXXX", path);
    file.saves.fd = mkostemp(file.temporary, O_CLOEXEC);
    int r = fill(&file, content);
    if (r == 0)
        r = sb_state_file_install(&file);
    sb_state_file_close(&file);
    return r;
}
