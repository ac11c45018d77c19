/* What snapbusd does with its writer beyond snapbus.h. It touches no field of a writer, a slot or a
 * store but through these calls. All times are bus times.
 *
 * From writer.h it also has sb_writer_open_unserved(), sb_slot_new(), sb_slot_key(),
 * sb_slot_is_bound(), sb_slot_can_publish(), sb_slot_publish(), sb_slot_forget_block(),
 * sb_slot_let_go() and sb_slot_prefetch().
 */
#pragma once

#include "owner/marks.h"
#include "owner/move.h"
#include "owner/restore.h"
#include "writer/writer.h"

/* The bus. */

SB_INLINE struct sb_host *sb_writer_host(const snapbus_writer *writer)
{
    return writer->host;
}

SB_INLINE struct sb_region *sb_writer_region(snapbus_writer *writer)
{
    return &writer->store.region;
}

SB_INLINE uint64_t sb_writer_generation(const snapbus_writer *writer)
{
    return writer->store.generation;
}

static inline void sb_writer_observe(snapbus_writer *writer, struct sb_observer observer)
{
    writer->store.observer = observer;
}

/* Its clock. */

SB_INLINE int64_t sb_writer_now(snapbus_writer *writer)
{
    return sb_store_now(&writer->store);
}

/* The last reading, which is cheaper than a new one. */
SB_INLINE int64_t sb_writer_last_ns(const snapbus_writer *writer)
{
    return writer->store.clock.last_ns;
}

/* This process's CLOCK_MONOTONIC minus bus time. */
SB_INLINE int64_t sb_writer_clock_offset_ns(const snapbus_writer *writer)
{
    return sb_commit_clock_offset_ns(&writer->store.clock);
}

/* For how long the machine has been suspended since its boot. */
static inline int64_t sb_writer_suspended_ns(const snapbus_writer *writer)
{
    return writer->store.clock.suspended_ns;
}

/* Who commits: see owner/writers.h. */

static inline uint32_t sb_writer_hold_identity(snapbus_writer *writer,
                                               const struct snapbus_identity *identity)
{
    return sb_store_hold_writer(&writer->store, identity);
}

static inline void sb_writer_release_identity(snapbus_writer *writer, uint32_t number)
{
    sb_store_release_writer(&writer->store, number);
}

static inline uint32_t sb_writer_committer(const snapbus_writer *writer)
{
    return writer->store.writer;
}

/* For the puts and commits that follow. */
SB_INLINE void sb_writer_commit_as(snapbus_writer *writer, uint32_t number)
{
    writer->store.writer = number;
}

/* What a slot was made with. */

/* NULL if it keeps the key's. */
static inline const char *sb_slot_type(const snapbus_slot *slot)
{
    return slot->shape.type;
}

static inline struct snapbus_slot_options sb_slot_options(const snapbus_slot *slot)
{
    const struct sb_shape *shape = &slot->shape;
    return (struct snapbus_slot_options){sizeof(struct snapbus_slot_options),
                                         shape->depth,
                                         shape->declared,
                                         shape->max_age_ns,
                                         shape->ttl_ns,
                                         shape->keeps_type ? SNAPBUS_KEEP_TYPE : 0};
}

static inline snapbus_writer *sb_slot_writer(const snapbus_slot *slot)
{
    return slot->writer;
}

/* A producer's frame. */

/* As snapbus_set_time(), for a time that is not above sb_writer_now(); 0 is that of the commit. */
static inline void sb_writer_set_time(snapbus_writer *writer, int64_t time_ns)
{
    writer->time_ns = time_ns;
}

/* What the open frame's commit would fail with, or 0. */
static inline int sb_writer_failure(const snapbus_writer *writer)
{
    return writer->failure;
}

/* The open frame's new keys keep no space for their slots, unless the frame gives them a value. */
static inline void sb_writer_orphan_frame(snapbus_writer *writer)
{
    sb_store_orphan_staged(&writer->store);
}

/* From now on, a put fails with SB_NEEDS_PAGES rather than take more bytes of new pages than this.
 * Returns the length of the region that is in use. */
static inline uint64_t sb_writer_limit_pages(snapbus_writer *writer, uint64_t bytes)
{
    writer->store.heap.page_budget = bytes;
    return writer->store.heap.top;
}

/* Lengths of the region, after SB_NEEDS_PAGES. */
struct sb_page_need {
    uint64_t in_use;
    uint64_t needed;
};

static inline struct sb_page_need sb_writer_page_need(const snapbus_writer *writer)
{
    return (struct sb_page_need){writer->store.heap.top, writer->store.heap.wanted_top};
}

/* Keys by the number of their entry, for expiry. */

/* For a slot that is bound. */
static inline uint32_t sb_slot_entry(const snapbus_slot *slot)
{
    return sb_store_entry(&slot->writer->store, slot->hold.state);
}

/* That of the key's next value; 0 for none. */
static inline int64_t sb_writer_ttl_ns(const snapbus_writer *writer, uint32_t entry)
{
    const struct sb_key_state *state = &writer->store.keys[entry];
    return state->block ? sb_block_ttl_ns(state->block) : 0;
}

/* Gives the time of the key's newest value, and returns false if it has no value. */
static inline bool sb_writer_newest_ns(const snapbus_writer *writer, uint32_t entry,
                                       int64_t *time_ns)
{
    const struct sb_key_state *state = &writer->store.keys[entry];
    if (!state->shown)
        return false;
    *time_ns =
        (int64_t)sb_atomic_load(&sb_cell_of(&state->cells, state->version)->time_ns, relaxed);
    return true;
}

/* Stages the key's deletion. */
static inline void sb_writer_delete_entry(snapbus_writer *writer, uint32_t entry)
{
    sb_store_delete_key(&writer->store, &writer->store.keys[entry]);
}

/* After a search for room has failed, the next one waits. This is for when keys have gone since. */
static inline void sb_writer_allow_search(snapbus_writer *writer)
{
    writer->store.search_at_ns = 0;
}

/* Ephemeral keys: see owner/marks.h. */

static inline void sb_writer_mark_covered(snapbus_writer *writer, struct sb_pattern pattern,
                                          struct sb_marker marker)
{
    sb_store_mark_covered(&writer->store, pattern, marker);
}

static inline void sb_writer_mark_new(snapbus_writer *writer, struct sb_marker marker)
{
    sb_store_mark_new(&writer->store, marker);
}

/* Restoring: see owner/restore.h. Resizing is in owner/move.h. */

static inline int sb_writer_restore_key(snapbus_writer *writer, const struct snapbus_item *item,
                                        int64_t time_ns)
{
    return sb_store_restore_key(&writer->store, item, time_ns);
}

static inline void sb_writer_restore_end(snapbus_writer *writer, uint64_t generation,
                                         uint64_t retired_version)
{
    sb_store_restore_end(&writer->store, generation, retired_version);
}
