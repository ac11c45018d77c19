#include "stream/archive.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A frame's size is not trusted with memory until that many bytes have come. */
enum { READ_STEP = 1 << 20 };

struct file_header {
    char magic[8];
    uint32_t format;
    uint32_t kind;
};

static const char magic[8] = "\x89snapbus";

uint64_t sb_checksum(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, size, seed);
}

int sb_archive_put(struct sb_archive *archive, const void *data, size_t size)
{
    archive->offset += size;
    if (!archive->file)
        return sb_buffer_append(&archive->unwritten, data, size);
    if (fwrite(data, 1, size, archive->file) < size)
        return sb_fail_errno("cannot write %s", archive->path);
    return 0;
}

int sb_archive_begin(struct sb_archive *archive, FILE *file, const char *path,
                     enum sb_archive_kind kind)
{
    struct file_header header = {.format = SB_ARCHIVE_FORMAT, .kind = kind};
    memcpy(header.magic, magic, sizeof magic);
    *archive = (struct sb_archive){.file = file, .path = path, .kind = kind};
    archive->checksum = XXH3_64bits(&header, sizeof header);
    return sb_archive_put(archive, &header, sizeof header);
}

int sb_archive_write(struct sb_archive *archive, const struct sb_buffer *frame)
{
    archive->checksum = sb_checksum(frame->data, frame->size, archive->checksum);
    int r = sb_archive_put(archive, frame->data, frame->size);
    if (r < 0)
        return r;
    return sb_archive_put(archive, &archive->checksum, sizeof archive->checksum);
}

int sb_archive_end(struct sb_archive *archive)
{
    uint8_t empty[SB_FRAME_HEAD] = {0};
    int r = sb_archive_write(archive, &(struct sb_buffer){empty, sizeof empty, sizeof empty});
    if (r == 0 && fflush(archive->file) != 0)
        return sb_fail_errno("cannot write %s", archive->path);
    return r;
}

int sb_archive_get(struct sb_archive *archive, void *data, size_t size)
{
    size_t got = fread(data, 1, size, archive->file);
    archive->offset += got;
    if (ferror(archive->file))
        return sb_fail_errno("cannot read %s", archive->path);
    if (got < size)
        return sb_fail(ENODATA, "%s is cut short after %" PRIu64 " bytes", archive->path,
                       archive->offset);
    return 0;
}

int sb_archive_open(struct sb_archive *archive, FILE *file, const char *path)
{
    struct file_header header = {0};
    *archive = (struct sb_archive){.file = file, .path = path};
    int r = sb_archive_get(archive, &header, sizeof header);
    if (r < 0 && r != -ENODATA)
        return r;
    if (r < 0 || memcmp(header.magic, magic, sizeof magic) != 0)
        return sb_fail(EBADMSG, "%s is not a snapbus state file or recording", path);
    if (header.format > SB_ARCHIVE_FORMAT)
        return sb_fail(EPROTONOSUPPORT, "%s has format %u, and this snapbus reads format %u", path,
                       header.format, SB_ARCHIVE_FORMAT);
    if (!header.format || (header.kind != SB_STATE_FILE && header.kind != SB_RECORDING))
        return sb_fail(EBADMSG, "%s is damaged: its header is impossible", path);
    archive->kind = header.kind;
    archive->format = header.format;
    archive->checksum = XXH3_64bits(&header, sizeof header);
    return 0;
}

int sb_archive_get_more(struct sb_archive *archive, uint64_t size)
{
    int r = 0;
    for (size_t part; r == 0 && size; size -= part) {
        part = (size_t)SB_MIN(size, READ_STEP);
        void *to = sb_buffer_extend(&archive->frame, part);
        r = to ? sb_archive_get(archive, to, part) : -ENOMEM;
    }
    return r;
}

static bool has_only_zeros_left(struct sb_archive *archive)
{
    int byte = 0;
    while (byte == 0)
        byte = fgetc_unlocked(archive->file);
    return byte == EOF && !ferror(archive->file);
}

int sb_archive_verify(struct sb_archive *archive, uint64_t stored, uint64_t expected,
                      uint64_t start)
{
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    stored = expected;
#endif
    if (stored == expected)
        return 0;
    /* After a power cut a file can end in zeros, which start before or within this checksum. */
    size_t written = 0;
    while (written < sizeof stored && stored >> 8 * written)
        written++;
    if (memcmp(&stored, &expected, written) == 0 && has_only_zeros_left(archive))
        return sb_fail(ENODATA, "%s is cut short after %" PRIu64 " bytes, and ends in zeros",
                       archive->path, start);
    return sb_fail(EBADMSG, "%s is damaged: the data from byte %" PRIu64 " fail their checksum",
                   archive->path, start);
}

int sb_archive_check_end(struct sb_archive *archive)
{
    if (!has_only_zeros_left(archive))
        return sb_fail(EBADMSG, "%s is damaged: it goes on after its end mark", archive->path);
    return 0;
}

int sb_archive_read(struct sb_archive *archive, struct sb_records *records)
{
    struct sb_buffer *frame = &archive->frame;
    uint64_t start = archive->offset;
    uint64_t size;
    uint64_t stored;
    frame->size = 0;
    int r = sb_archive_get_more(archive, SB_FRAME_HEAD);
    if (r < 0)
        return r;
    memcpy(&size, frame->data, sizeof size);
    r = sb_archive_get_more(archive, size);
    if (r < 0)
        return r;
    r = sb_archive_get(archive, &stored, sizeof stored);
    if (r < 0)
        return r;
    archive->checksum = sb_checksum(frame->data, frame->size, archive->checksum);
    r = sb_archive_verify(archive, stored, archive->checksum, start);
    /* Saves can follow, from format 3 on. */
    if (r == 0 && !size && archive->format < 3)
        r = sb_archive_check_end(archive);
    if (r < 0)
        return r;
    *records = (struct sb_records){frame->data + SB_FRAME_HEAD, frame->data + frame->size};
    return size != 0;
}

void sb_archive_deinit(struct sb_archive *archive)
{
    sb_buffer_free(&archive->unwritten);
    sb_buffer_free(&archive->frame);
    sb_buffer_free(&archive->spare);
}
