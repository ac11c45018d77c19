/* The owner's frame: staging, and the commit.
 *
 * A commit's steps, and what a death after each leaves:
 *
 * 1. For each key: pend its cell, move its head, and switch its entry if it is created, deleted or
 *    retyped. Readers see the generation before, and a successor rolls all of this back.
 * 2. Append the commit to the log. The store of its first word is the commit point. Only feeds see
 *    the commit, and a successor does steps 3, 4 and 6.
 * 3. Store the generation. All readers see the whole frame.
 * 4. Confirm the cells.
 * 5. If a watch may cover a key: fence, and wake the watches. Those that were not woken find the
 *    frame at their tick.
 * 6. Free what readers no longer see.
 *
 * One small put takes step 2 before step 1, so that a feed does not wait for the key's cold cell.
 * After a death between the two, a successor fills the cell from the log.
 */
#pragma once

#include "owner/logging.h"

/* Returns where the value goes. The block has room for it. `time_ns` is 0 for the time of the
 * commit, or else a bus time that is not above sb_store_now(). */
void *sb_store_put(struct sb_store *store, struct sb_key_state *state, uint32_t size,
                   int64_t time_ns);
void sb_store_delete(struct sb_store *store, struct sb_pattern pattern);
void sb_store_delete_key(struct sb_store *store, struct sb_key_state *state);
void sb_store_commit(struct sb_store *store, int64_t time_ns);
void sb_store_abort(struct sb_store *store);

/* The keys that are staged keep no space for their handles, unless they get a value. */
void sb_store_orphan_staged(struct sb_store *store);
void sb_store_wake(struct sb_store *store, const uint32_t *entries, uint32_t count);

/* A key's times never fall. */
SB_INLINE int64_t sb_time_not_before(int64_t time_ns, int64_t last_ns)
{
    return last_ns && last_ns > time_ns ? last_ns : time_ns;
}

/* `time_ns`, or the time of `version` if that is later. */
SB_INLINE int64_t sb_time_after(const struct sb_cells *cells, uint64_t version, int64_t time_ns)
{
    int64_t last_ns = (int64_t)sb_atomic_load(&sb_cell_of(cells, version)->time_ns, relaxed);
    return sb_time_not_before(time_ns, last_ns);
}

SB_INLINE void sb_commit_head(struct sb_block *block, uint64_t version)
{
    /* Release: pairs with the acquire loads of the head in sb_view_newest() and snapbus_read().
     * Not in the weak-memory check: the stamp guards the value, so this only saves a retry. */
    sb_atomic_store(&block->head, version, release);
}

/* Step 3. */
SB_INLINE void sb_commit_show(struct sb_store *store, uint64_t generation)
{
    struct sb_header *header = store->region.header;
    /* Release: pairs with the acquire load in sb_region_generation(). */
    sb_atomic_store(&header->generation, generation, release);
    /* Release: pairs with the acquire load in sb_log_present(). */
    sb_atomic_store(&header->log_newest, store->log.newest, release);
}

SB_INLINE void sb_commit_fence(void)
{
    /* Pairs with the fence in arm(): the watch sees the commit, or this sees it armed. */
    sb_fence(seq_cst);
}

/* Whether the commit may have to wake a watch. A fence would be a third of a publish. */
SB_INLINE bool sb_commit_may_be_watched(const struct sb_store *store, uint32_t unwatched_at)
{
    if (SB_UNLIKELY(store->waker.sharing >= SB_SHARED_BY_FENCES))
        return store->waker.sharing == SB_SHARED_BY_FENCES;
    /* Pairs with the membarrier() in sb_waker_publish(). */
    sb_compiler_fence();
    return !sb_waker_ignores(&store->waker, unwatched_at);
}

/* After a commit of `size` bytes, takes the lines of the key's next cell back from its readers. */
void sb_store_take_next_cell(struct sb_store *store, const struct sb_key_state *state,
                             uint32_t size);

/* Asks for all the lines that a publish will write, so that they come at once. A spinning reader
 * holds those of the cell. On a Xeon this took its latency from 1.8 times the floor to 1.5. */
SB_INLINE void sb_hold_prefetch(const struct sb_hold *hold, uint32_t size)
{
    size_t last = SB_MIN(sizeof(struct sb_cell) + size - 1, (size_t)SB_LINE);
    const char *cell = (const char *)sb_hold_next_cell(hold);
    __builtin_prefetch(cell + last, 1);
    __builtin_prefetch(cell, 1);
    __builtin_prefetch(hold->state, 1);
    __builtin_prefetch(hold->block, 1);
}

/* The same steps for one value, of a key that is held, while nothing is staged.
 * `given_ns` is as the time of sb_store_put(). */
SB_INLINE void sb_store_publish(struct sb_store *store, struct sb_hold *hold, const void *value,
                                uint32_t size, int64_t given_ns)
{
    struct sb_key_state *state = hold->state;
    struct sb_block *block = hold->block;
    struct sb_cell *cell = sb_hold_next_cell(hold);
    sb_hold_prefetch(hold, size);
    int64_t time_ns = given_ns ? sb_time_not_before(given_ns, hold->time_ns) : sb_store_now(store);
    uint32_t entry = sb_store_entry(store, state);
    uint64_t generation = ++store->generation;
    uint64_t version = ++hold->version;
    struct sb_commit_head commit = {generation, 0, store->writer, store->clock.last_ns};
    bool logs_first = sb_log_takes_put(&store->log, size);
    if (SB_LIKELY(logs_first))
        sb_log_put(
            &store->log, &store->region, commit,
            (struct sb_change_head){entry << 8 | SB_CHANGE_HAS_VALUE, size, version, time_ns},
            value);
    state->version = version;
    hold->time_ns = time_ns;
    sb_cell_begin(cell, version, size, commit.writer);
    sb_payload_write((char *)cell + hold->payload_offset, value, size);
    sb_cell_pend(cell, generation, time_ns);
    sb_commit_head(block, version);
    if (SB_UNLIKELY(!logs_first))
        sb_store_log_put(store, commit,
                         (struct sb_change_head){entry << 8, size, version, time_ns});
    sb_commit_show(store, generation);
    sb_cell_confirm(cell, generation);
    if (SB_LIKELY(!sb_commit_may_be_watched(store, hold->unwatched_at)))
        return;
    sb_store_wake(store, &(uint32_t){entry}, 1);
    hold->unwatched_at = sb_unwatched_at(state);
}
