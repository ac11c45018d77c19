#include "stream/recording.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PLAIN_BLOCK_BYTES = 1 << 10, /* a cut loses little more than the frame that it goes through */
    COMPRESSED_BLOCK_BYTES = 1 << 20,
    KEYS_SPACING_LEAST = 2 << 20,
    KEYS_SPACING_TIMES = 16, /* so the repeated keys add a sixteenth to the file at most */
};

static int write_block(struct sb_recording *recording, enum sb_block_kind kind, int64_t wall_ns,
                       const struct sb_buffer *frames)
{
    struct sb_block_head head = {.kind = kind, .wall_ns = wall_ns};
    if (recording->compresses && frames->size) {
        int r = sb_block_compress(&recording->compressor, frames, &recording->body);
        if (r < 0)
            return r;
        head.compressed = recording->body.size < frames->size;
    }
    return sb_block_write(&recording->archive, head, head.compressed ? &recording->body : frames);
}

static int write_frames(struct sb_recording *recording)
{
    if (!recording->block.size)
        return 0;
    int r = write_block(recording, SB_BLOCK_FRAMES, recording->block_ns, &recording->block);
    sb_buffer_consume(&recording->block, recording->block.size);
    return r;
}

/* Whether that many more bytes of frames, and the end, are sure to stay within a limit. */
static bool fits(const struct sb_recording *recording, uint64_t used, uint64_t more, uint64_t limit)
{
    return used + recording->block.size + more + 3 * SB_BLOCK_OVERHEAD <= limit;
}

/* Compression may leave room where there seemed to be none. Returns 1 if there is room. */
static int make_room(struct sb_recording *recording, uint64_t earlier_bytes, uint64_t more,
                     uint64_t limit)
{
    if (fits(recording, earlier_bytes + recording->archive.offset, more, limit))
        return 1;
    int r = write_frames(recording);
    if (r < 0)
        return r;
    return fits(recording, earlier_bytes + recording->archive.offset, more, limit);
}

static int check_size_limit(struct sb_recording *recording, uint64_t more)
{
    int r = make_room(recording, recording->earlier_bytes, more, recording->size_limit);
    if (r == 0)
        return sb_fail_constant(ETIME, "the recording has reached its size");
    return SB_MIN(r, 0);
}

static int encode_keys(struct sb_recording *recording)
{
    sb_encoder_deinit(&recording->encoder);
    int r = sb_encoder_begin(&recording->encoder, &recording->mark);
    for (const struct sb_kept *each = sb_keys_next(&recording->keys, NULL); r == 0 && each;
         each = sb_keys_next(&recording->keys, each))
        r = sb_encoder_add(&recording->encoder, &each->item);
    return r;
}

static int write_keys(struct sb_recording *recording)
{
    uint64_t start = recording->archive.offset;
    int r = write_block(recording, SB_BLOCK_KEYS, recording->mark.wall_ns,
                        sb_encoder_end(&recording->encoder));
    uint64_t size = recording->archive.offset - start;
    recording->keys_due =
        recording->archive.offset + SB_MAX(KEYS_SPACING_TIMES * size, (uint64_t)KEYS_SPACING_LEAST);
    return r;
}

static int check_absent(const char *path)
{
    struct stat about;
    if (stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size)
        return sb_fail(EEXIST, "%s exists: give --force to overwrite it", path);
    return 0;
}

/* For what may be reached through a link, or was put in place by somebody else meanwhile. */
static int make_private_and_empty(int fd, const char *path)
{
    struct stat about;
    if (fstat(fd, &about) < 0)
        return sb_fail_errno("cannot write %s", path);
    if (!S_ISREG(about.st_mode))
        return 0;
    if (about.st_uid != geteuid())
        return sb_fail(EPERM, "%s belongs to uid %u, who could read the recording", path,
                       about.st_uid);
    if ((about.st_mode & 077) && fchmod(fd, 0600) < 0)
        return sb_fail_errno("cannot keep other users from reading %s", path);
    if (ftruncate(fd, 0) < 0)
        return sb_fail_errno("cannot write %s", path);
    return 0;
}

/* An ordinary file is replaced, since another user may have it open already. */
static int open_private(const char *path, FILE **file)
{
    struct stat about;
    if (lstat(path, &about) == 0 && S_ISREG(about.st_mode) && unlink(path) < 0)
        return sb_fail_errno("cannot replace %s", path);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return sb_fail_errno("cannot write %s", path);
    int r = make_private_and_empty(fd, path);
    if (r < 0) {
        close(fd);
        return r;
    }
    *file = fdopen(fd, "w");
    if (!*file) {
        close(fd);
        return sb_fail_memory();
    }
    return 0;
}

static int open_part(struct sb_recording *recording)
{
    free(recording->path);
    recording->path = sb_part_path(recording->first_path, recording->part.number);
    if (!recording->path)
        return sb_fail_memory();
    int r = recording->overwrites ? 0 : check_absent(recording->path);
    if (r < 0)
        return r;
    FILE *file = NULL;
    r = open_private(recording->path, &file);
    if (r < 0)
        return r;
    recording->part_has_frames = false;
    r = sb_archive_begin(&recording->archive, file, recording->path, SB_RECORDING);
    if (r < 0)
        return r;
    return sb_blocks_begin(&recording->archive, &recording->part);
}

static int close_part(struct sb_recording *recording, enum sb_block_kind kind)
{
    int r = write_frames(recording);
    if (r == 0)
        r = write_block(recording, kind, recording->mark.wall_ns, &(struct sb_buffer){0});
    if (r == 0)
        r = sb_recording_flush(recording);
    if (r < 0)
        return r;
    FILE *file = recording->archive.file;
    /* Waiting for the disk between parts would cost versions. A pipe cannot be synced. */
    if (kind == SB_BLOCK_END && fsync(fileno(file)) < 0 && errno != EINVAL)
        return sb_fail_errno("cannot write %s", recording->path);
    recording->archive.file = NULL;
    if (fclose(file) != 0)
        return sb_fail_errno("cannot write %s", recording->path);
    return 0;
}

/* A part that is in the way is found now, and not when the recording gets there. */
static int check_later_parts(const struct sb_recording *recording)
{
    int r = 0;
    for (uint64_t number = 1; r == 0 && number < 1000; number++) {
        char *path = sb_part_path(recording->first_path, number);
        r = path ? check_absent(path) : sb_fail_memory();
        free(path);
    }
    return r;
}

int sb_recording_begin(struct sb_recording *recording, int64_t wall_offset_ns)
{
    uint64_t *id = &recording->part.recording_id;
    if (getrandom(id, sizeof *id, 0) < 0)
        return sb_fail_errno("cannot get random numbers");
    recording->encoder.wall_offset_ns = wall_offset_ns;
    recording->encoder.counts_skipped = true;
    recording->keys_due = KEYS_SPACING_LEAST;
    bool splits = recording->part_limit < recording->size_limit;
    int r = splits && !recording->overwrites ? check_later_parts(recording) : 0;
    if (r == 0)
        r = open_part(recording);
    if (r < 0)
        return r;
    return sb_recording_flush(recording);
}

/* Repeats every key: in a new part, or else in this one. */
static int start_again(struct sb_recording *recording, bool in_new_part)
{
    int r = write_frames(recording);
    if (r == 0)
        r = encode_keys(recording);
    if (r < 0)
        return r;
    size_t size = recording->encoder.frame.size + 2 * SB_BLOCK_OVERHEAD;
    r = check_size_limit(recording, size);
    if (r < 0)
        return r;
    if (in_new_part || !fits(recording, recording->archive.offset, size, recording->part_limit)) {
        r = close_part(recording, SB_BLOCK_MORE);
        if (r < 0)
            return r;
        recording->earlier_bytes += recording->archive.offset;
        recording->part.number++;
        r = open_part(recording);
        if (r < 0)
            return r;
    }
    return write_keys(recording);
}

static int encode(struct sb_recording *recording, const struct sb_origin *mark,
                  const struct snapbus_item *const *items, size_t count)
{
    int r = sb_encoder_begin(&recording->encoder, mark);
    for (size_t i = 0; r == 0 && i < count; i++)
        r = sb_encoder_add(&recording->encoder, items[i]);
    return r;
}

/* Leaves the frame in the encoder, with the numbers of the part that it will be in. */
static int encode_in_place(struct sb_recording *recording, const struct sb_origin *mark,
                           const struct snapbus_item *const *items, size_t count)
{
    int r = recording->archive.offset >= recording->keys_due ? start_again(recording, false) : 0;
    if (r == 0)
        r = encode(recording, mark, items, count);
    if (r < 0 || !recording->part_has_frames)
        return r;
    r = make_room(recording, 0, recording->encoder.frame.size, recording->part_limit);
    if (r != 0)
        return SB_MIN(r, 0);
    r = start_again(recording, true);
    if (r < 0)
        return r;
    /* Otherwise each frame would get a part of its own, with a copy of every key. */
    recording->part_limit = SB_MAX(recording->part_limit, 2 * recording->archive.offset);
    return encode(recording, mark, items, count);
}

int sb_recording_add(struct sb_recording *recording, const struct sb_origin *mark,
                     const struct snapbus_item *const *items, size_t count)
{
    int r = encode_in_place(recording, mark, items, count);
    if (r == 0)
        r = check_size_limit(recording, recording->encoder.frame.size);
    if (r < 0)
        return r;
    if (!recording->block.size)
        recording->block_ns = mark->wall_ns;
    const struct sb_buffer *frame = sb_encoder_end(&recording->encoder);
    r = sb_buffer_append(&recording->block, frame->data, frame->size);
    for (size_t i = 0; r == 0 && i < count; i++)
        r = sb_keys_apply(&recording->keys, items[i]);
    recording->mark = *mark;
    recording->part_has_frames = true;
    size_t enough = recording->compresses ? COMPRESSED_BLOCK_BYTES : PLAIN_BLOCK_BYTES;
    if (r < 0 || recording->block.size < enough)
        return r;
    return write_frames(recording);
}

int sb_recording_flush(struct sb_recording *recording)
{
    int r = write_frames(recording);
    if (r == 0 && fflush(recording->archive.file) != 0)
        return sb_fail_errno("cannot write %s", recording->path);
    return r;
}

int sb_recording_end(struct sb_recording *recording)
{
    return close_part(recording, SB_BLOCK_END);
}

void sb_recording_deinit(struct sb_recording *recording)
{
    if (recording->archive.file)
        fclose(recording->archive.file);
    free(recording->path);
    sb_encoder_deinit(&recording->encoder);
    sb_keys_clear(&recording->keys);
    sb_buffer_free(&recording->block);
    sb_buffer_free(&recording->body);
    sb_block_free_compressor(recording->compressor);
}
