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

/* `time_ns`, or the time of `version` if that is later: a key's times never fall. */
SB_INLINE int64_t sb_time_after(const struct sb_cells *cells, uint64_t version, int64_t time_ns)
{
    int64_t last_ns = (int64_t)sb_atomic_load(&sb_cell_of(cells, version)->time_ns, relaxed);
    return last_ns && last_ns > time_ns ? last_ns : time_ns;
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
SB_INLINE bool sb_commit_may_be_watched(const struct sb_store *store,
                                        const struct sb_key_state *state)
{
    if (SB_UNLIKELY(store->waker.sharing >= SB_SHARED_BY_FENCES))
        return store->waker.sharing == SB_SHARED_BY_FENCES;
    /* Pairs with the membarrier() in sb_waker_publish(). */
    sb_compiler_fence();
    return !sb_waker_ignores(&store->waker, state->lookup);
}

/* After a commit of `size` bytes, takes the lines of the key's next cell back from its readers. */
void sb_store_take_next_cell(struct sb_store *store, const struct sb_key_state *state,
                             uint32_t size);

/* The same steps for one value, of a key whose mode is 0, while nothing is staged.
 * `given_ns` is as the time of sb_store_put(). */
SB_INLINE void sb_store_publish(struct sb_store *store, struct sb_key_state *state,
                                const void *value, uint32_t size, int64_t given_ns)
{
    struct sb_block *block = state->block;
    struct sb_cell *cell = sb_cell_of(&state->cells, state->version + 1);
    void *payload = sb_cell_payload(&state->cells, cell);
    /* A spinning reader holds these lines. Both come back at once, while the clock is read. On a
     * Xeon that took its latency from 1.8 times the floor to 1.5. */
    __builtin_prefetch((char *)payload + SB_MIN(size, (uint32_t)SB_LINE) - 1, 1);
    __builtin_prefetch(cell, 1);
    int64_t time_ns =
        given_ns ? sb_time_after(&state->cells, state->version, given_ns) : sb_store_now(store);
    uint32_t entry = sb_store_entry(store, state);
    uint64_t generation = ++store->generation;
    uint64_t version = ++state->version;
    int64_t commit_ns = store->clock.last_ns;
    bool logs_first = sb_log_takes_put(&store->log, size);
    if (SB_LIKELY(logs_first))
        sb_log_put(
            &store->log, &store->region, (struct sb_commit_head){generation, .time_ns = commit_ns},
            (struct sb_change_head){entry << 8 | SB_CHANGE_HAS_VALUE, size, version, time_ns},
            value);
    sb_cell_begin(cell, version, size);
    sb_payload_write(payload, value, size);
    sb_cell_pend(cell, generation, time_ns);
    sb_commit_head(block, version);
    if (SB_UNLIKELY(!logs_first))
        sb_store_log(store, &(uint32_t){entry}, 1, generation, commit_ns);
    sb_commit_show(store, generation);
    sb_cell_confirm(cell, generation);
    if (SB_UNLIKELY(sb_commit_may_be_watched(store, state)))
        sb_store_wake(store, &(uint32_t){entry}, 1);
}
