#include "stream/bundle.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { SCAN_BYTES = 64 << 10, ZSTD_LEVEL = 1 };

_Static_assert(sizeof(struct sb_bundle_head) == 32 && sizeof(struct sb_part) == 16, "format");

int sb_bundles_begin(struct sb_archive *archive, const struct sb_part *part)
{
    archive->checksum = sb_checksum(part, sizeof *part, archive->checksum);
    return sb_archive_put(archive, part, sizeof *part);
}

int sb_bundles_open(struct sb_archive *archive, struct sb_part *part)
{
    int r = sb_archive_get(archive, part, sizeof *part);
    if (r == 0)
        archive->checksum = sb_checksum(part, sizeof *part, archive->checksum);
    return r;
}

/* The random id and the offset keep a value that looks like a head from passing for one. */
static uint64_t checksum_of(const struct sb_archive *archive, const struct sb_bundle_head *head,
                            uint64_t offset)
{
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    if (!head->checksum)
        return 0;
#endif
    return sb_checksum(head, offsetof(struct sb_bundle_head, checksum), archive->checksum + offset);
}

int sb_bundle_compress(void **context, const struct sb_buffer *frames, struct sb_buffer *body)
{
    size_t room = ZSTD_compressBound(frames->size);
    if (!*context)
        *context = ZSTD_createCCtx();
    body->size = 0;
    if (!*context || sb_buffer_reserve(body, room + 8) < 0)
        return sb_fail_memory();
    size_t size =
        ZSTD_compressCCtx(*context, body->data, room, frames->data, frames->size, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        return sb_fail(EIO, "cannot compress: %s", ZSTD_getErrorName(size));
    size_t least = frames->size / SB_EXPANSION_MAX + 1;
    body->size = (size_t)sb_round_up(SB_MAX(size, least), 8);
    memset(body->data + size, 0, body->size - size);
    return 0;
}

void sb_bundle_free_compressor(void *context)
{
    ZSTD_freeCCtx(context);
}

int sb_bundle_write(struct sb_archive *archive, struct sb_bundle_head head,
                    const struct sb_buffer *body)
{
    head.size = body->size;
    head.checksum = checksum_of(archive, &head, archive->offset);
    uint64_t checksum = sb_checksum(body->data, body->size, head.checksum);
    int r = sb_archive_put(archive, &head, sizeof head);
    if (r < 0)
        return r;
    if (body->size)
        r = sb_archive_put(archive, body->data, body->size);
    if (r < 0)
        return r;
    return sb_archive_put(archive, &checksum, sizeof checksum);
}

int sb_bundle_expand(const struct sb_buffer *body, uint64_t most, struct sb_buffer *frames)
{
    unsigned long long size = ZSTD_getFrameContentSize(body->data, body->size);
    size_t packed = ZSTD_findFrameCompressedSize(body->data, body->size);
    if (size > (uint64_t)body->size * SB_EXPANSION_MAX || ZSTD_isError(packed))
        return sb_fail(EBADMSG, "a compressed bundle is impossible");
    if (size > most)
        return sb_fail(EMSGSIZE, "a compressed bundle of %llu bytes is too large", size);
    frames->size = 0;
    if (!sb_buffer_extend(frames, (size_t)size))
        return -ENOMEM;
    if (ZSTD_decompress(frames->data, frames->size, body->data, packed) != size)
        return sb_fail(EBADMSG, "a compressed bundle does not expand");
    return 0;
}

int sb_bundle_read(struct sb_archive *archive, struct sb_bundle_head *head)
{
    uint64_t start = archive->offset;
    uint64_t stored;
    int r = sb_archive_get(archive, head, sizeof *head);
    if (r < 0)
        return r;
    r = sb_archive_verify(archive, head->checksum, checksum_of(archive, head, start), start);
    if (r < 0)
        return r;
    archive->frame.size = 0;
    r = sb_archive_get_more(archive, head->size);
    if (r < 0)
        return r;
    r = sb_archive_get(archive, &stored, sizeof stored);
    if (r < 0)
        return r;
    uint64_t checksum = sb_checksum(archive->frame.data, archive->frame.size, head->checksum);
    r = sb_archive_verify(archive, stored, checksum, start);
    if (r < 0 || !head->compressed)
        return r;
    struct sb_buffer body = archive->frame;
    archive->frame = archive->spare;
    archive->spare = body;
    return sb_bundle_expand(&body, SIZE_MAX / 2, &archive->frame);
}

/* Returns where the first SB_BUNDLE_KEYS in a span starts, or 0. It goes from head to head once it
 * has found one. */
static uint64_t find_keys(const struct sb_archive *archive, uint64_t from, uint64_t to,
                          struct sb_bundle_head *head)
{
    uint8_t bytes[SCAN_BYTES];
    while (from < to) {
        ssize_t size = pread(fileno(archive->file), bytes, sizeof bytes, (off_t)from);
        if (size < (ssize_t)sizeof *head)
            return 0;
        uint64_t at = 0;
        while (at + sizeof *head <= (size_t)size && from + at < to) {
            memcpy(head, bytes + at, sizeof *head);
            bool is_head = (head->kind == SB_BUNDLE_KEYS || head->kind == SB_BUNDLE_FRAMES) &&
                           head->checksum == checksum_of(archive, head, from + at);
            if (is_head && head->kind == SB_BUNDLE_KEYS)
                return from + at;
            at += is_head ? SB_BUNDLE_OVERHEAD + SB_MIN(head->size, to) : 8;
        }
        from += at;
    }
    return 0;
}

/* Returns where the last SB_BUNDLE_KEYS in a span starts that is before a time, or 0. */
static uint64_t bisect(const struct sb_archive *archive, uint64_t low, uint64_t high,
                       int64_t wall_ns)
{
    uint64_t best = 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 16 * 8;
        struct sb_bundle_head head;
        uint64_t found = find_keys(archive, middle, high, &head);
        if (found && head.wall_ns < wall_ns) {
            best = found;
            low = found + 8;
        } else {
            high = middle;
        }
    }
    return best;
}

static int move_to(struct sb_archive *archive, uint64_t offset)
{
    archive->offset = offset;
    if (fseeko(archive->file, (off_t)offset, SEEK_SET) < 0)
        return sb_fail_errno("cannot read %s", archive->path);
    return 0;
}

/* Whether the bundle there can be read. This leaves the archive's own frames alone. */
static bool is_whole(const struct sb_archive *archive, uint64_t offset)
{
    struct sb_archive trial = {archive->file, .path = archive->path, .checksum = archive->checksum};
    bool whole =
        move_to(&trial, offset) == 0 && sb_bundle_read(&trial, &(struct sb_bundle_head){0}) == 0;
    sb_archive_deinit(&trial);
    return whole;
}

int sb_bundles_seek(struct sb_archive *archive, int64_t wall_ns)
{
    struct stat file;
    if (fstat(fileno(archive->file), &file) < 0 || !S_ISREG(file.st_mode))
        return 0;
    uint64_t found = bisect(archive, archive->offset, (uint64_t)file.st_size, wall_ns);
    if (found && !is_whole(archive, found))
        found = bisect(archive, archive->offset, found, wall_ns);
    return move_to(archive, found ? found : archive->offset);
}
