/* A mapping of a region, with a checked private copy of its geometry.
 *
 * The mapping spans the ceiling and the log, but the file is only as long as the part that has
 * pages behind it, and has no holes. Nobody touches a byte beyond `backed`, so a full file system
 * is an error from fallocate() and never a SIGBUS.
 */
#pragma once

#include <linux/futex.h>
#include <sys/types.h>

#include "base/trust.h"
#include "region/layout.h"

#define SB_BACKING_STEP (256 << 10)

#define SB_LOG_LEAST (UINT64_C(4) << 10)
#define SB_LOG_MOST (UINT64_C(1) << 30)

/* What a region is made with. */
struct sb_measures {
    uint64_t size;
    uint32_t max_slots;
    uint64_t log_size;
};

/* What a region takes beyond its ceiling. */
static inline uint64_t sb_size_on_top(uint64_t log_size)
{
    return log_size + SB_WRITERS_SIZE;
}

struct sb_region {
    struct sb_header *header; /* NULL if nothing is mapped */
    char *log;
    uint64_t log_size;
    struct sb_writer_entry *writers;
    struct sb_bucket *buckets;
    struct sb_entry *entries;
    uint32_t format;
    uint32_t bucket_mask;
    uint32_t max_slots;
    uid_t owner;
    uint64_t heap_offset;
    uint64_t size;   /* the ceiling */
    uint64_t length; /* of the mapping, and so the end of the heap */
    uint64_t bus_id;
    uint64_t inode;
    bool locks; /* the process locks its memory, so whoever uses the mapping locks that part */
};

/* Checks and maps the region in `fd`, which stays the caller's. `path` is for messages.
 * -ENOENT: the file is empty or half-made, and holds nothing. Only a `writable` mapping can be of
 * an earlier format, which has the same header and entries. */
int sb_region_map(struct sb_region *region, int fd, const char *path, bool writable);

/* The same, read-only and by name. A `trust` of NULL accepts anybody's region. */
int sb_region_open(struct sb_region *region, const struct sb_paths *paths,
                   const struct sb_trust *trust);

/* Makes a region in an empty file. Readers take it for half-made until it is published.
 * A `bus_id` of 0 means a new one. */
int sb_region_create(struct sb_region *region, int fd, struct sb_measures measures,
                     uint64_t bus_id);
void sb_region_publish(struct sb_region *region);
void sb_region_unmap(struct sb_region *region);

/* Locks all that is backed but the log, if the process locks its memory. */
int sb_region_lock(const struct sb_region *region);

/* Faults the log in. With `locks`, a process that locks its memory also locks it, if its limit
 * allows that. */
void sb_region_fetch_log(const struct sb_region *region, bool locks);

static inline struct sb_measures sb_region_measures(const struct sb_region *region)
{
    return (struct sb_measures){region->size, region->max_slots, region->log_size};
}

/* Puts pages behind at least the first `size` bytes, and faults them in. */
int sb_region_back(struct sb_region *region, int fd, uint64_t size);

/* The slow part of that, which any thread can do. It leaves `backed` as it is. */
int sb_region_prepare(const struct sb_region *region, int fd, uint64_t from, uint64_t to);

/* Makes every later read fail with -ESTALE. */
void sb_region_mark_removed(struct sb_region *region);

static inline bool sb_region_is_removed(const struct sb_region *region)
{
    return sb_atomic_load(&region->header->removed, relaxed);
}

/* Moves a read-only mapping to the region that resizes have taken its bus to, and gives what
 * sb_region_writer() says there. After a failure the mapping is still of a region of that bus.
 * -ESTALE: the bus was removed. */
int sb_region_follow(struct sb_region *region, const struct sb_paths *paths, uint64_t *writer);

/* Whether this is that bus, or the daemon has made it from that bus by restores. */
bool sb_region_descends_from(const struct sb_region *region, uint64_t bus_id);

/* Whether it also has that bus's commits up to a generation, with the versions that they had. */
bool sb_region_continues(const struct sb_region *region, uint64_t bus_id, uint64_t generation);

/* Whether the name now leads to another region. */
bool sb_region_replaced(const struct sb_region *region, const struct sb_paths *paths);

static inline void *sb_region_at(const struct sb_region *region, uint64_t offset)
{
    return (char *)region->header + offset;
}

static inline uint64_t sb_region_offset(const struct sb_region *region, const void *address)
{
    return address ? (uint64_t)((uintptr_t)address - (uintptr_t)region->header) : 0;
}

static inline uint64_t sb_region_generation(const struct sb_region *region)
{
    /* Acquire: pairs with the release store in sb_commit_show(). */
    return sb_atomic_load(&region->header->generation, acquire);
}

static inline uint32_t sb_region_entry_count(const struct sb_region *region)
{
    uint64_t count = sb_atomic_load(&region->header->entry_count, relaxed);
    return (uint32_t)SB_MIN(count, region->max_slots);
}

/* The live writer's epoch, or 0 if there is none. */
static inline uint64_t sb_region_writer(const struct sb_region *region)
{
    /* Acquire: pairs with the release store in show_life(). */
    bool alive = sb_atomic_load(&region->header->liveness, acquire) & FUTEX_TID_MASK;
    if (alive)
        return sb_atomic_load(&region->header->epoch, relaxed);
    return 0;
}

static inline void sb_copy_counter(sb_atomic64 *to, const sb_atomic64 *from)
{
    sb_atomic_store(to, sb_atomic_load(from, relaxed), relaxed);
}
