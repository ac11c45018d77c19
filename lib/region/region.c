#include "region/region.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#define SIZE_LIMIT (UINT64_C(1) << 38)

/* Format 1 has a journal where the log is now, and counts it as a part of the ceiling. */
static uint64_t log_size_of(const struct sb_header *header)
{
    if (header->format > 1)
        return header->log_size;
    uint64_t records = sb_power_of_two(SB_MAX(header->max_slots, 4096U));
    return SB_MIN(records, 65536U) * sizeof(uint64_t);
}

/* What lies between the header and the index. */
static uint64_t front_of(const struct sb_header *header)
{
    return header->format > 1 ? sb_size_on_top(header->log_size) : log_size_of(header);
}

static uint64_t length_of(const struct sb_header *header)
{
    return header->format > 1 ? header->size + front_of(header) : header->size;
}

static int map(struct sb_region *region, int fd, const struct sb_header *header, bool writable)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return sb_fail_errno("cannot examine the region");
    uint64_t length = length_of(header);
    uint64_t log_size = log_size_of(header);
    uint64_t front = front_of(header);
    if ((size_t)length != length)
        return sb_fail(ENOMEM, "a bus of %" PRIu64 " bytes is too large for a 32-bit process",
                       header->size);
    int protection = PROT_READ | (writable ? PROT_WRITE : 0);
    char *base = sb_map_sparse((size_t)length, protection, fd);
    if (!base && errno == EAGAIN)
        return sb_fail_mapping("a mapping of the bus");
    if (!base)
        return sb_fail_errno("cannot map a bus of %" PRIu64 " bytes", header->size);

    struct sb_geometry geometry = sb_geometry(header->max_slots);
    *region = (struct sb_region){
        .header = (void *)base,
        .log = base + SB_HEADER_SIZE,
        .log_size = log_size,
        .writers = (void *)(base + SB_HEADER_SIZE + log_size),
        .buckets = (void *)(base + front + geometry.index_offset),
        .entries = (void *)(base + front + geometry.entries_offset),
        .format = header->format,
        .bucket_mask = geometry.bucket_count - 1,
        .max_slots = header->max_slots,
        .owner = file.st_uid,
        .heap_offset = front + geometry.heap_offset,
        .size = header->size,
        .length = length,
        .bus_id = header->bus_id,
        .inode = file.st_ino,
        .locks = sb_memory_is_locked(),
    };
    return 0;
}

static int check_geometry(const struct sb_header *header)
{
    uint64_t size = header->size;
    uint32_t max_slots = header->max_slots;
    uint64_t log_size = log_size_of(header);
    if (log_size < SB_LOG_LEAST || log_size > SB_LOG_MOST || (log_size & (log_size - 1)))
        return sb_fail(EINVAL, "a log has 4 KiB to 1 GiB, not %" PRIu64 " bytes", log_size);
    if (!max_slots || max_slots > SNAPBUS_SLOTS_MAX)
        return sb_fail(EINVAL, "a bus has 1 to %d slots, not %u", SNAPBUS_SLOTS_MAX, max_slots);
    uint64_t least = sb_geometry(max_slots).heap_offset + 4096;
    if (size < least)
        return sb_fail(EINVAL,
                       "a size of %" PRIu64 " bytes is too small: %u slots need at least %" PRIu64,
                       size, max_slots, least);
    if (size > SIZE_LIMIT)
        return sb_fail(EINVAL, "a size of %" PRIu64 " bytes is over the limit of 256 GiB", size);
    return 0;
}

/* By pread() and not through a mapping, so that a short file cannot raise a signal. The magic is
 * read before the rest, because it is written after it. */
static int read_header(int fd, const char *path, struct sb_header *header)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
        return sb_fail(EBADMSG, "%s is not a snapbus region: it is not a regular file", path);
    uint64_t magic = 0;
    *header = (struct sb_header){0};
    if (pread(fd, &magic, sizeof magic, 0) < 0 || pread(fd, header, sizeof *header, 0) < 0 ||
        fstat(fd, &file) < 0)
        return sb_fail_errno("cannot read %s", path);

    if (!magic && (!header->epoch || header->magic == SB_REGION_MAGIC))
        return sb_fail(ENOENT, "%s is still empty", path);
    if (magic != SB_REGION_MAGIC)
        return sb_fail(EBADMSG, "%s is not a snapbus region: its magic number is wrong", path);
    if (header->format > SB_REGION_FORMAT)
        return sb_fail(EPROTONOSUPPORT, "%s has format %u, and this snapbus reads format %d", path,
                       header->format, SB_REGION_FORMAT);
    uint64_t length = (uint64_t)file.st_size;
    if (length < SB_HEADER_SIZE || length < header->backed)
        return sb_fail(EBADMSG, "%s is damaged: it is truncated", path);
    if (!header->format || check_geometry(header) < 0 ||
        header->backed < front_of(header) + sb_geometry(header->max_slots).heap_offset ||
        header->backed > length_of(header) || header->generation >> 62)
        return sb_fail(EBADMSG, "%s is damaged: its header is impossible", path);
    return 0;
}

int sb_region_map(struct sb_region *region, int fd, const char *path, bool writable)
{
    struct sb_header header;
    int r = read_header(fd, path, &header);
    if (r < 0)
        return r;
    if (header.format < SB_REGION_FORMAT && !writable)
        return sb_fail(EPROTONOSUPPORT,
                       "%s has format %u, and this snapbus reads format %d: start its writer with "
                       "release %s, which converts it with all its values",
                       path, header.format, SB_REGION_FORMAT, SNAPBUS_VERSION);
    return map(region, fd, &header, writable);
}

static int map_if_trusted(struct sb_region *region, int fd, const struct sb_paths *paths,
                          const struct sb_trust *trust)
{
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0)
        return sb_fail_errno("cannot open %s", paths->region);
    int r = trust ? sb_trust_check(trust, paths, &file) : 0;
    if (r < 0)
        return r;
    return sb_region_map(region, fd, paths->region, false);
}

int sb_region_open(struct sb_region *region, const struct sb_paths *paths,
                   const struct sb_trust *trust)
{
    int fd = sb_open(paths->region, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    int r = map_if_trusted(region, fd, paths, trust);
    sb_close(&fd);
    if (r == -ENOENT)
        return sb_fail(ENOENT, "there is no bus '%s' in %s", paths->name, paths->directory);
    return r;
}

static int allocate(int fd, uint64_t from, uint64_t to)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && to > limit.rlim_cur)
        return sb_fail(EFBIG,
                       "the bus needs %" PRIu64 " bytes, over this process's file size limit", to);
    do
        errno = posix_fallocate(fd, (off_t)from, (off_t)(to - from));
    while (errno == EINTR);
    if (errno)
        return sb_fail_errno("cannot take %" PRIu64 " more bytes in %s", to - from,
                             sb_bus_directory());
    return 0;
}

int sb_region_create(struct sb_region *region, int fd, struct sb_measures measures, uint64_t bus_id)
{
    struct sb_header header = {.format = SB_REGION_FORMAT,
                               .max_slots = measures.max_slots,
                               .size = measures.size,
                               .bus_id = bus_id,
                               .log_size = measures.log_size};
    int r = check_geometry(&header);
    if (r < 0)
        return r;
    if (!bus_id && getrandom(&header.bus_id, sizeof header.bus_id, 0) < 0)
        return sb_fail_errno("cannot get random numbers");
    uint64_t fixed = front_of(&header) + sb_geometry(measures.max_slots).heap_offset;
    r = allocate(fd, 0, fixed);
    if (r < 0)
        return r;
    r = map(region, fd, &header, true);
    if (r < 0)
        return r;
    region->header->format = SB_REGION_FORMAT;
    region->header->max_slots = measures.max_slots;
    region->header->size = measures.size;
    region->header->log_size = measures.log_size;
    region->header->bus_id = header.bus_id;
    sb_atomic_store(&region->header->backed, fixed, relaxed);
    return 0;
}

void sb_region_publish(struct sb_region *region)
{
    /* Release: pairs with the first pread() of read_header().
     * Not in the weak-memory check: the kernel does that load. */
    sb_atomic_store(&region->header->magic, SB_REGION_MAGIC, release);
}

void sb_region_unmap(struct sb_region *region)
{
    if (region->header)
        munmap(region->header, (size_t)region->length);
    *region = (struct sb_region){0};
}

int sb_region_prepare(const struct sb_region *region, int fd, uint64_t from, uint64_t to)
{
    int r = allocate(fd, from, to);
    if (r < 0)
        return r;
    /* Only a saving: without it the first commit to each page takes the fault. */
    from &= ~(uint64_t)(getpagesize() - 1);
    madvise(sb_region_at(region, from), (size_t)(to - from), MADV_POPULATE_WRITE);
    return region->locks ? sb_lock_memory(sb_region_at(region, from), (size_t)(to - from)) : 0;
}

int sb_region_lock(const struct sb_region *region)
{
    if (!region->locks)
        return 0;
    int r = sb_lock_memory(region->header, SB_HEADER_SIZE);
    if (r < 0)
        return r;
    uint64_t from = sb_region_offset(region, region->writers);
    uint64_t backed = sb_atomic_load(&region->header->backed, relaxed);
    uint64_t to = SB_MIN(SB_MAX(backed, from), region->length);
    return sb_lock_memory(region->writers, (size_t)(to - from));
}

void sb_region_fetch_log(const struct sb_region *region, bool locks)
{
    size_t size = (size_t)(SB_HEADER_SIZE + region->log_size);
    if (!locks || !region->locks || mlock(region->header, size) < 0)
        madvise(region->header, size, MADV_POPULATE_READ);
}

int sb_region_back(struct sb_region *region, int fd, uint64_t size)
{
    uint64_t from = sb_atomic_load(&region->header->backed, relaxed);
    if (size <= from)
        return 0;
    uint64_t to = SB_MIN(sb_round_up(size, SB_BACKING_STEP), region->length);
    if (sb_region_prepare(region, fd, from, to) < 0) {
        to = SB_MIN(sb_round_up(size, 4096), region->length);
        int r = sb_region_prepare(region, fd, from, to);
        if (r < 0)
            return r;
    }
    sb_atomic_store(&region->header->backed, to, relaxed);
    return 0;
}

/* A read looks at the flag only when its entry's incarnation has changed, so all are raised. Adding
 * 2 leaves the same side in force.
 */
void sb_region_mark_removed(struct sb_region *region)
{
    sb_atomic_store(&region->header->removed, 1, relaxed);
    for (uint32_t i = 0, count = sb_region_entry_count(region); i < count; i++) {
        sb_atomic64 *incarnation = &region->entries[i].incarnation;
        /* Release: pairs with the acquire load in sb_view_open(). */
        sb_atomic_store(incarnation, sb_atomic_load(incarnation, relaxed) + 2, release);
    }
}

bool sb_region_replaced(const struct sb_region *region, const struct sb_paths *paths)
{
    struct stat file;
    if (lstat(paths->region, &file) < 0 || (region->header && file.st_ino == region->inode))
        return false;
    struct sb_region other = {0};
    int r = sb_region_open(&other, paths, NULL);
    /* A removal that was cut short leaves such a file. After a resize, the name has moved on. */
    if (r == 0 && sb_region_is_removed(&other) && lstat(paths->region, &file) == 0 &&
        file.st_ino == other.inode)
        r = -ENOENT;
    sb_region_unmap(&other);
    return r != -ENOENT && r != -EMFILE && r != -ENFILE;
}

int sb_region_follow(struct sb_region *region, const struct sb_paths *paths, uint64_t *writer)
{
    struct sb_trust same_owner = sb_trust_of(SNAPBUS_CHECK_OWNER, region->owner);
    for (;;) {
        /* First: a resize marks the region before the writer leaves it. */
        *writer = sb_region_writer(region);
        if (!sb_region_is_removed(region))
            return 0;
        struct sb_region next = {0};
        int r = sb_region_open(&next, paths, &same_owner);
        if (r < 0)
            return r;
        if (next.bus_id != region->bus_id || next.inode == region->inode) {
            sb_region_unmap(&next);
            return sb_fail(ESTALE, "bus '%s' was removed", paths->name);
        }
        sb_region_unmap(region);
        *region = next;
    }
}

static bool has_ancestor(const struct sb_region *region, uint64_t first, uint64_t bus_id,
                         uint64_t generation)
{
    uint64_t count = sb_atomic_load(&region->header->ancestor_count, relaxed);
    uint64_t oldest = count - SB_MIN(count, (uint64_t)SB_ANCESTORS);
    for (uint64_t number = SB_MAX(first, oldest); number < count; number++) {
        const uint64_t *ancestor = region->header->ancestors[number % SB_ANCESTORS];
        if (ancestor[0] == bus_id && ancestor[2] >= generation)
            return true;
    }
    return false;
}

bool sb_region_descends_from(const struct sb_region *region, uint64_t bus_id)
{
    return region->bus_id == bus_id || has_ancestor(region, 0, bus_id, 0);
}

bool sb_region_continues(const struct sb_region *region, uint64_t bus_id, uint64_t generation)
{
    uint64_t first = sb_atomic_load(&region->header->renumbered_ancestors, relaxed);
    return has_ancestor(region, first, bus_id, generation);
}
