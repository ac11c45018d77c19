/* Reading a list of keys at one generation.
 *
 * A round takes the present generation, and brings each buffer to its key's newest version at or
 * below that. If the writer has overwritten such a version, or has created or deleted a key since,
 * another round follows. That one copies only what has changed meanwhile.
 */
#include "reader/key.h"

struct round {
    uint64_t generation;
    int64_t now_ns;  /* bus time; 0 until it is needed */
    uint64_t copied; /* bytes */
};

static int read_absent(struct snapbus_reading *reading, const struct round *round)
{
    /* The index shows the present, so the key may still have been there at the round's generation.
     */
    const struct sb_region *region = &reading->key->reader->region;
    bool has_moved_on = sb_region_generation(region) != round->generation;
    if (has_moved_on &&
        sb_atomic_load(&region->header->deleted_generation, relaxed) > round->generation)
        return SB_RACED;
    reading->changed |= !(reading->info.flags & SNAPBUS_DELETED);
    reading->info = (struct snapbus_info){.flags = SNAPBUS_DELETED};
    return 0;
}

/* One reading of the clock serves all the keys that are fresh. */
static void judge_age(struct snapbus_reading *reading, struct round *round, int64_t bus_time_ns)
{
    const snapbus_reader *reader = reading->key->reader;
    int64_t max_age_ns = reading->key->view.max_age_ns;
    if (!round->now_ns)
        round->now_ns = sb_bus_time_ns(reader->space);
    reading->info.flags = 0;
    reading->info.time_ns = sb_reader_local_time(reader, bus_time_ns);
    if (sb_staleness(bus_time_ns, max_age_ns, round->now_ns))
        sb_reader_judge_age(reader, bus_time_ns, max_age_ns, &reading->info);
}

SB_INLINE int read_present(struct snapbus_reading *reading, struct round *round)
{
    const snapbus_key *key = reading->key;
    const struct sb_view *view = &key->view;
    struct snapbus_info opened;
    if (SB_UNLIKELY(view->since > round->generation ||
                    !sb_view_newest(&key->reader->region, view, round->generation, &opened)))
        return SB_RACED;
    const struct sb_cell *cell = sb_cell_of(&view->cells, opened.version);
    if (opened.version == reading->info.version) {
        if (!sb_cell_intact(cell, opened.generation) || !sb_view_unchanged(view))
            return SB_RACED;
        judge_age(reading, round, opened.time_ns);
        return 0;
    }

    reading->changed = 1;
    reading->info.version = 0;
    round->copied += opened.size;
    bool is_valid = sb_key_copy(key, &opened, reading->buffer, reading->size);
    if (SB_UNLIKELY(!sb_cell_intact(cell, opened.generation) || !sb_view_unchanged(view)))
        return SB_RACED;
    sb_reader_describe(sb_reader_time_offset_ns(key->reader), view, &opened, &reading->info);
    if (SB_UNLIKELY(view->max_age_ns))
        judge_age(reading, round, opened.time_ns);
    if (SB_UNLIKELY(!is_valid))
        return -EBADMSG;
    return SB_LIKELY(opened.size <= reading->size) ? 0 : -EMSGSIZE;
}

SB_INLINE int read_one(struct snapbus_reading *reading, struct round *round)
{
    snapbus_key *key = reading->key;
    const struct sb_view *view = &key->view;
    /* Relaxed: the head is at least as new as the generation that was acquired. */
    bool is_unchanged = key->mapping == key->reader->mapping &&
                        sb_atomic_load(&view->block->head, relaxed) == reading->info.version &&
                        reading->info.generation <= round->generation && sb_view_intact(view);
    if (is_unchanged && SB_LIKELY(!view->max_age_ns)) {
        reading->info.flags = 0;
        return 0;
    }
    int r = sb_key_check_view(key);
    if (SB_UNLIKELY(r == -ENOENT))
        return read_absent(reading, round);
    if (SB_UNLIKELY(r < 0))
        return r;
    return read_present(reading, round);
}

/* The first round also forgets the last call's changes, and values from another bus. */
SB_INLINE int run_round(struct snapbus_reading *readings, size_t count, struct round *round,
                        bool is_first)
{
    const snapbus_reader *reader = readings->key->reader;
    int changes = 0;
    int failure = 0;
    for (struct snapbus_reading *reading = readings; reading < readings + count; reading++) {
        if (is_first) {
            if (SB_UNLIKELY(reading->key->reader != reader))
                return sb_fail_constant(EINVAL, "the keys are not all of one reader");
            reading->changed = 0;
            if (SB_UNLIKELY(reading->bus_id != reader->region.bus_id))
                reading->info = (struct snapbus_info){0};
            reading->bus_id = reader->region.bus_id;
        }
        /* Another key would replace the failure's message. */
        if (SB_UNLIKELY(failure) && failure != SB_RACED && failure != -EMSGSIZE)
            continue;
        int r = read_one(reading, round);
        if (SB_UNLIKELY(r < 0) && (!failure || failure == SB_RACED))
            failure = r;
        changes += (int)reading->changed;
    }
    return failure ? failure : changes;
}

SB_NOINLINE static int run_more_rounds(struct snapbus_reading *readings, size_t count,
                                       struct round *round)
{
    const snapbus_key *key = readings->key;
    uint64_t first_generation = round->generation;
    for (uint64_t tries = 1; tries < SB_LEAST_TRIES || round->copied < SB_RETRY_BYTES; tries++) {
        round->copied += SB_TRY_BYTES + count * SB_LINE;
        round->generation = sb_region_generation(&key->reader->region);
        int r = run_round(readings, count, round, false);
        if (r != SB_RACED)
            return r;
    }
    return sb_key_fail_outrun(key, first_generation);
}

SB_INLINE int read_on_this_bus(struct snapbus_reading *readings, size_t count, uint64_t *generation)
{
    const snapbus_reader *reader = readings->key->reader;
    if (SB_UNLIKELY(!reader->region.header))
        return sb_reader_check(reader);
    struct round round = {.generation = sb_region_generation(&reader->region)};
    int r = run_round(readings, count, &round, true);
    if (SB_UNLIKELY(r == SB_RACED))
        r = run_more_rounds(readings, count, &round);
    for (size_t i = 0; SB_UNLIKELY(r < 0) && i < count; i++)
        if (readings[i].changed)
            readings[i].bus_id = 0;
    if (generation)
        *generation = round.generation;
    if (SB_UNLIKELY(r == -EMSGSIZE))
        return sb_fail_constant(EMSGSIZE, "a value is larger than its buffer");
    return r;
}

int snapbus_read_many(struct snapbus_reading *readings, size_t count, uint64_t *generation)
{
    if (SB_UNLIKELY(!count || count > INT32_MAX))
        return sb_fail_constant(EINVAL, "a list has 1 to 2,147,483,647 readings");
    for (;;) {
        int r = read_on_this_bus(readings, count, generation);
        if (SB_LIKELY(r >= 0) || !sb_reader_moves_on(readings->key->reader, &r))
            return r;
    }
}
