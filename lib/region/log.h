/* The log: every commit, in order, in one circular run of bytes. This is its readers' side.
 *
 * A position counts all the bytes that were ever written, and position p is at p mod the size.
 *
 * Invariants
 * - Generations follow each other without a hole, and no commit takes more than a quarter of the
 * log.
 * - The first word of a commit is its generation, and storing that word is the commit point. Before
 *   the writer stores it, it clears the first word of the next commit. So a reader at the end finds
 *   either 0 or a whole commit, and never old bytes.
 * - Before the writer overwrites a position, it raises `log_floor` above it, an eighth of the log
 * at a time. So whatever was read counts only if sb_log_holds() afterwards. That goes for a 0 too.
 *
 * The header's generation follows the commit point. Only feeds read beyond it.
 */
#pragma once

#include "region/payload.h"
#include "region/region.h"

/* Larger values are in the log only while a feed wants them. */
#define SB_LOGGED_SIZE 512

/* What comes before the value in a commit of one put. */
#define SB_ONE_PUT_HEADS (sizeof(struct sb_commit_head) + sizeof(struct sb_change_head))

/* A reader's place: it has had the commits up to `generation`. The next one starts at `position`,
 * or else some that it has had come first. */
struct sb_log_place {
    uint64_t position;
    uint64_t generation;
};

SB_INLINE void *sb_log_at(const struct sb_region *region, uint64_t position)
{
    return region->log + (position & (region->log_size - 1));
}

/* `position` is a multiple of 8. */
SB_INLINE sb_atomic64 *sb_log_word(const struct sb_region *region, uint64_t position)
{
    return sb_log_at(region, position);
}

/* The generation of the commit that starts here, or 0. */
SB_INLINE uint64_t sb_log_generation_at(const struct sb_region *region, uint64_t position)
{
    /* Acquire: pairs with the release store in sb_commit_point(). */
    return sb_atomic_load(sb_log_word(region, position), acquire);
}

/* The size of the commit that starts here, or 0 if that is impossible. */
SB_INLINE uint32_t sb_log_size_at(const struct sb_region *region, uint64_t position)
{
    uint64_t word = sb_atomic_load(sb_log_word(region, position + 8), relaxed);
    uint32_t size = (uint32_t)word;
    bool is_possible = size >= sizeof(struct sb_commit_head) && size <= region->log_size / 4;
    return is_possible && size % 8 == 0 ? size : 0;
}

SB_INLINE uint32_t sb_log_writer_at(const struct sb_region *region, uint64_t position)
{
    return (uint32_t)(sb_atomic_load(sb_log_word(region, position + 8), relaxed) >> 32);
}

/* From the start of a commit to that of the next. */
SB_INLINE uint64_t sb_log_span(uint64_t size)
{
    return sb_round_up(size, SB_LINE);
}

/* Whether all that was read from `position` on is what the writer put there. */
SB_INLINE bool sb_log_holds(const struct sb_region *region, uint64_t position)
{
    /* Pairs with the release fence in raise_floor(). */
    sb_fence(acquire);
    return sb_atomic_load(&region->header->log_floor, relaxed) <= position;
}

/* The place of a reader that has had all that reads and snapshots can see. */
static inline struct sb_log_place sb_log_present(const struct sb_region *region)
{
    /* Acquire: pairs with the release store in sb_commit_show(). */
    uint64_t position = sb_atomic_load(&region->header->log_newest, acquire);
    return (struct sb_log_place){position & ~(uint64_t)(SB_LINE - 1), sb_region_generation(region)};
}

/* Copies up to a quarter of the log. */
void sb_log_copy(const struct sb_region *region, uint64_t position, void *to, size_t size);

/* Gives the place before the first commit that starts at or after a position, among the first
 * commits of the log's parts. Returns false if there is none. */
bool sb_log_find_mark(const struct sb_region *region, uint64_t position,
                      struct sb_log_place *place);

/* Gives the place after a generation that is below the present one. Returns false if the log no
 * longer has the commit after it. */
bool sb_log_seek(const struct sb_region *region, uint64_t generation, struct sb_log_place *place);

/* How many bytes a change's value takes in the log. */
SB_INLINE uint64_t sb_change_value_span(uint32_t flags, uint32_t size)
{
    return flags & SB_CHANGE_HAS_VALUE ? sb_round_up(size, 8) : 0;
}

/* Each commit says where the next starts, so a walk asks for this many bytes ahead. */
#define SB_WALK_AHEAD (UINT64_C(32) * SB_LINE)

/* The outcome of a walk that the log cannot serve: it was lapped, or has met a marker. */
#define SB_LOG_LOST 1

struct sb_logged_change {
    uint64_t position;   /* of its head */
    uint64_t generation; /* these two are its commit's */
    uint32_t writer;
    uint32_t entry;
};

/* Returns 0 to go on, or a failure. A walk that ends in SB_LOG_LOST may have passed any numbers.
 */
typedef int sb_log_visitor(void *context, struct sb_logged_change change);

SB_INLINE int sb_log_walk_changes(const struct sb_region *region, struct sb_log_place commit,
                                  uint32_t size, sb_log_visitor *visit, void *context)
{
    uint64_t at = commit.position + sizeof(struct sb_commit_head);
    uint64_t end = commit.position + size;
    uint32_t writer = sb_log_writer_at(region, commit.position);
    if (SB_UNLIKELY(at == end))
        return SB_LOG_LOST;
    while (at < end) {
        uint64_t word = sb_atomic_load(sb_log_word(region, at), relaxed);
        uint32_t entry = (uint32_t)word >> 8;
        if (SB_UNLIKELY(entry >= region->max_slots))
            return SB_LOG_LOST;
        int r = visit(context, (struct sb_logged_change){at, commit.generation, writer, entry});
        if (SB_UNLIKELY(r < 0))
            return r;
        at += sizeof(struct sb_change_head);
        if (SB_UNLIKELY(word & SB_CHANGE_DESCRIBED))
            at += sb_atomic_load(sb_log_word(region, at), relaxed) & (UINT32_MAX - 7);
        at += sb_change_value_span((uint32_t)word, (uint32_t)(word >> 32));
    }
    return 0;
}

/* Passes the entry of each change after `place`, up to a generation that the caller has acquired,
 * and moves `place` there. Returns 0, SB_LOG_LOST or the visitor's failure. */
SB_INLINE int sb_log_walk(const struct sb_region *region, struct sb_log_place *place,
                          uint64_t generation, sb_log_visitor *visit, void *context)
{
    struct sb_log_place next = *place;
    if (next.generation >= generation)
        return 0;
    if (sb_atomic_load(&region->header->log_floor, relaxed) > place->position)
        return SB_LOG_LOST;
    uint64_t newest = sb_atomic_load(&region->header->log_newest, relaxed);
    uint64_t fetched = next.position;
    while (next.generation < generation) {
        /* Not beyond the newest commit, where it would take a line from the writer. */
        uint64_t ahead = SB_MIN(next.position + SB_WALK_AHEAD, newest + SB_LINE);
        for (fetched = SB_MAX(fetched, next.position); fetched < ahead; fetched += SB_LINE)
            __builtin_prefetch(sb_log_at(region, fetched));
        uint64_t found = sb_atomic_load(sb_log_word(region, next.position), relaxed);
        uint32_t size = sb_log_size_at(region, next.position);
        if (SB_UNLIKELY(!size || found - 1 > next.generation ||
                        next.position - place->position > region->log_size))
            return SB_LOG_LOST;
        if (SB_LIKELY(found > next.generation)) {
            next.generation = found;
            int r = sb_log_walk_changes(region, next, size, visit, context);
            if (SB_UNLIKELY(r))
                return r;
        }
        next.position += sb_log_span(size);
    }
    if (!sb_log_holds(region, place->position))
        return SB_LOG_LOST;
    *place = next;
    return 0;
}
