#include "owner/append.h"

static uint64_t part_size(const struct sb_region *region)
{
    return region->log_size / SB_LOG_PARTS;
}

static uint64_t end_of_part(const struct sb_region *region, uint64_t position)
{
    return sb_round_up(position + 1, part_size(region));
}

static sb_atomic64 *mark_of(const struct sb_region *region, uint64_t position)
{
    return &region->header->log_marks[position / part_size(region) % SB_LOG_PARTS];
}

static void raise_floor(struct sb_region *region, uint64_t floor)
{
    if (floor <= sb_atomic_load(&region->header->log_floor, relaxed))
        return;
    sb_atomic_store(&region->header->log_floor, floor, relaxed);
    /* Pairs with the acquire fence in sb_log_holds(): a reader that has seen a new byte also sees
     * the new floor. */
    sb_fence(release);
}

static void set_mark(struct sb_region *region, uint64_t position)
{
    /* Release: pairs with the acquire load in load_mark(), whose caller then sees the cleared word.
     */
    sb_atomic_store(mark_of(region, position), position, release);
}

void sb_log_begin(struct sb_appender *log, struct sb_region *region, uint64_t size)
{
    uint64_t limit = end_of_part(region, log->end + sb_log_span(size));
    if (limit > region->log_size)
        raise_floor(region, limit - region->log_size);
    log->at = log->end + sizeof(struct sb_commit_head);
}

void sb_log_add(struct sb_appender *log, struct sb_region *region, const void *bytes, size_t size)
{
    uint64_t left = region->log_size - (log->at & (region->log_size - 1));
    size_t first = (size_t)SB_MIN(size, left);
    sb_payload_write(sb_log_at(region, log->at), bytes, first);
    if (SB_UNLIKELY(first < size))
        sb_payload_write(region->log, (const char *)bytes + first, size - first);
    log->at += size;
}

void sb_log_finish(struct sb_appender *log, struct sb_region *region, struct sb_commit_head commit)
{
    uint64_t size = log->at - log->end;
    sb_atomic64 *words = sb_log_word(region, log->end);
    log->newest = log->end;
    log->end += sb_log_span(size);
    sb_atomic_store(sb_log_word(region, log->end), 0, relaxed);
    sb_atomic_store(&words[1], size | (uint64_t)commit.writer << 32, relaxed);
    sb_atomic_store(&words[2], (uint64_t)commit.time_ns, relaxed);
    sb_commit_point(&words[0], commit.generation);
    __builtin_prefetch(sb_log_at(region, log->end + SB_LOG_AHEAD), 1);
    if (log->end < log->limit)
        return;
    log->limit = end_of_part(region, log->end);
    set_mark(region, log->end);
}

void sb_log_reset(struct sb_appender *log, struct sb_region *region)
{
    struct sb_header *header = region->header;
    uint64_t floor = sb_atomic_load(&header->log_floor, relaxed);
    /* No position is more than the log's size above the floor, unless the header is damaged. */
    if (floor >> 62)
        floor = 0;
    uint64_t start = sb_round_up(floor + 2 * region->log_size, region->log_size);
    sb_atomic_store(&header->log_floor, floor, relaxed);
    raise_floor(region, start);
    sb_atomic_store(sb_log_word(region, start), 0, relaxed);
    for (unsigned part = 0; part < SB_LOG_PARTS; part++)
        sb_atomic_store(&header->log_marks[part], 0, relaxed);
    *log = (struct sb_appender){start, end_of_part(region, start), start};
    sb_log_mend(log, region);
}

uint64_t sb_log_find_end(struct sb_appender *log, const struct sb_region *region)
{
    uint64_t floor = sb_atomic_load(&region->header->log_floor, relaxed);
    uint64_t position = sb_atomic_load(&region->header->log_newest, relaxed);
    uint64_t shown = sb_region_generation(region);
    uint64_t last = 0;
    *log = (struct sb_appender){.newest = position};
    if (position % SB_LINE || position < floor || position >> 62)
        return UINT64_MAX;
    for (;;) {
        uint64_t generation = sb_log_generation_at(region, position);
        if (!generation)
            break;
        uint32_t size = sb_log_size_at(region, position);
        if (!size || generation > shown + 1 || (last && generation != last + 1))
            return UINT64_MAX;
        last = generation;
        log->newest = position;
        position += sb_log_span(size);
    }
    log->end = position;
    log->limit = end_of_part(region, position);
    if (log->limit - floor > region->log_size || (last && last < shown))
        return UINT64_MAX;
    return last ? last : shown;
}

void sb_log_mend(const struct sb_appender *log, struct sb_region *region)
{
    uint64_t mark = sb_atomic_load(mark_of(region, log->end), relaxed);
    if (mark > log->end || mark < log->limit - part_size(region))
        set_mark(region, log->end);
}
