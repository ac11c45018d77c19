/* A writer and its slots: one set of calls over an owner's store or a producer's session. */
#pragma once

#include "base/fork.h"
#include "owner/commit.h"
#include "owner/service.h"
#include "producer/producer.h"

struct snapbus_writer {
    unsigned fork_mark;
    bool open;       /* a frame has been begun */
    int64_t time_ns; /* for an owner: the bus time of the puts that follow, or 0 for that of the
                        commit */

    /* For an owner. The daemon has no service thread. */
    struct sb_store store;
    struct sb_host *host;
    struct sb_service_thread *service;

    struct sb_producer *producer; /* NULL for an owner */

    int failure; /* the first in the open frame */
    char cause[SB_MESSAGE_MAX];
};

struct snapbus_slot {
    snapbus_writer *writer;

    /* A value of one of these sizes, up to `size_span` above the least, needs no further check. */
    struct sb_sizes sizes;
    uint32_t size_span;

    /* For an owner. The hold's state is this key's only while its serial equals `serial`. A
     * producer's slot points at a dummy whose serial never does. */
    uint32_t serial;
    struct sb_hold hold;

    struct sb_numbered_key *numbered; /* for a producer */
    struct sb_shape shape;
    uint8_t key_size;
    char key[];
};

/* Opens the daemon's writer. The caller makes it listen, and serves it: see struct sb_host. */
int sb_writer_open_unserved(const char *bus, const struct snapbus_writer_options *options,
                            snapbus_writer **writer);

/* As snapbus_declare(), but an owner takes no space for the key until it is staged. */
int sb_slot_new(snapbus_writer *writer, const char *key, const char *type,
                const struct snapbus_slot_options *options, snapbus_slot **slot);

SB_INLINE bool sb_slot_fits(const snapbus_slot *slot, size_t size)
{
    size_t more = size - slot->sizes.least;
    if (more > slot->size_span)
        return false;
    return SB_LIKELY(slot->sizes.step <= 1) || (uint32_t)more % slot->sizes.step == 0;
}

/* Holds the key if it can. */
SB_INLINE bool sb_slot_holds(snapbus_slot *slot)
{
    if (SB_LIKELY(slot->hold.version))
        return true;
    if (slot->serial != slot->hold.state->serial || slot->hold.state->mode)
        return false;
    sb_store_hold(&slot->writer->store, &slot->hold);
    return true;
}

/* Whether sb_slot_publish() can commit a value of this size. */
SB_INLINE bool sb_slot_can_publish(snapbus_slot *slot, size_t size)
{
    const snapbus_writer *writer = slot->writer;
    return !sb_forked(writer->fork_mark) && sb_slot_holds(slot) && sb_slot_fits(slot, size) &&
           !writer->open && !sb_atomic_load(&writer->store.is_deleted, relaxed);
}

/* Commits a value for which that holds. `time_ns` is as for sb_store_put(). A caller that
 * `is_behind` has more commits waiting, and so no time to prepare for this key's next one. */
SB_INLINE void sb_slot_publish(snapbus_slot *slot, const void *value, uint32_t size,
                               int64_t time_ns, bool is_behind)
{
    struct sb_store *store = &slot->writer->store;
    sb_store_publish(store, &slot->hold, value, size, time_ns);
    if (SB_UNLIKELY(size > SB_SHORT_SIZE) && !is_behind)
        sb_store_take_next_cell(store, slot->hold.state, size);
}

/* For a caller that knows of a publish ahead. */
SB_INLINE void sb_slot_prefetch(const snapbus_slot *slot)
{
    __builtin_prefetch(slot, 1);
    __builtin_prefetch(&slot->hold.unwatched_at, 1);
}

/* Whether a put needs no look for the key's block. */
SB_INLINE bool sb_slot_is_bound(const snapbus_slot *slot)
{
    return slot->serial == slot->hold.state->serial && !(slot->hold.state->mode & SB_DELETE);
}

/* For a slot whose store has moved. Its next put looks for the key's block. */
void sb_slot_forget_block(snapbus_slot *slot);

/* The same for an owner's slot that is put aside. */
void sb_slot_let_go(snapbus_slot *slot);

/* -EMSGSIZE if no value of the slot's type has that size. */
int sb_slot_check_size(const snapbus_slot *slot, size_t size);

/* Gives an owner's slot a block that holds `size` bytes, or fails as that check does. */
int sb_slot_bind_for_put(snapbus_slot *slot, uint32_t size);

static inline struct sb_pattern sb_slot_key(const snapbus_slot *slot)
{
    return sb_pattern_of_key(slot->key, slot->key_size);
}
