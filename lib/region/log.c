#include "region/log.h"

void sb_log_copy(const struct sb_region *region, uint64_t position, void *to, size_t size)
{
    uint64_t left = region->log_size - (position & (region->log_size - 1));
    size_t first = (size_t)SB_MIN(size, left);
    memcpy(to, sb_log_at(region, position), first);
    if (first < size)
        memcpy((char *)to + first, region->log, size - first);
}

/* The place before the commit at one of the marks. */
static bool load_mark(const struct sb_region *region, unsigned part, struct sb_log_place *place)
{
    /* Acquire: pairs with the release store in set_mark(). */
    uint64_t position = sb_atomic_load(&region->header->log_marks[part], acquire);
    if (position % SB_LINE)
        return false;
    uint64_t generation = sb_log_generation_at(region, position);
    *place = (struct sb_log_place){position, generation - 1};
    return generation && sb_log_holds(region, position);
}

bool sb_log_find_mark(const struct sb_region *region, uint64_t position, struct sb_log_place *place)
{
    bool is_found = false;
    for (unsigned part = 0; part < SB_LOG_PARTS; part++) {
        struct sb_log_place mark;
        if (!load_mark(region, part, &mark) || mark.position < position)
            continue;
        if (!is_found || mark.position < place->position)
            *place = mark;
        is_found = true;
    }
    return is_found;
}

static bool find_mark_before(const struct sb_region *region, uint64_t generation,
                             struct sb_log_place *place)
{
    bool is_found = false;
    for (unsigned part = 0; part < SB_LOG_PARTS; part++) {
        struct sb_log_place mark;
        if (!load_mark(region, part, &mark) || mark.generation > generation)
            continue;
        if (!is_found || mark.position > place->position)
            *place = mark;
        is_found = true;
    }
    return is_found;
}

bool sb_log_seek(const struct sb_region *region, uint64_t generation, struct sb_log_place *place)
{
    if (!find_mark_before(region, generation, place))
        return false;
    uint64_t start = place->position;
    while (place->generation < generation) {
        uint32_t size = sb_log_size_at(region, place->position);
        place->generation++;
        if (!size || sb_log_generation_at(region, place->position) != place->generation)
            return false;
        place->position += sb_log_span(size);
    }
    return sb_log_holds(region, start);
}
