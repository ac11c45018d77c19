/* A writer and its slots: one set of calls over an owner's store or a producer's connection. */
#pragma once

#include "codec/type.h"
#include "writer/store.h"

struct snapbus_writer {
    unsigned fork_mark;
    bool open; /* a frame has been begun */
    struct sb_store store;
    struct sb_host *host;         /* an owner's, unless its region has no name */
    struct sb_producer *producer; /* in place of the store */
    struct sb_type type;          /* the last one declared */
    int failure;                  /* the first in the open frame */
    char cause[SB_MESSAGE_MAX];
};

struct snapbus_slot {
    snapbus_writer *writer;
    struct sb_key_state
        *state; /* of use while `serial` is its own, which for a producer is never */
    uint32_t serial;
    uint32_t least_size; /* of the values that need no new block */
    uint32_t size_span;
    uint32_t id;      /* a producer's number for it */
    uint64_t checked; /* a producer: the watches as of `watched`; the daemon: the claims */
    struct sb_shape shape;
    bool watched;
    uint8_t key_size;
    char key[];
};

/* A writer that has neither store nor producer yet. */
int sb_writer_new(snapbus_writer **writer);

/* Returns `result`, and closes the writer if that is a failure. */
int sb_writer_hand_over(int result, snapbus_writer **writer);

/* Makes a handle, and takes no space for it until it is staged. */
int sb_slot_new(snapbus_writer *writer, const char *key, const char *type,
                const struct snapbus_slot_options *options, snapbus_slot **slot);

static inline struct sb_pattern sb_slot_key(const snapbus_slot *slot)
{
    return sb_pattern_of_key(slot->key, slot->key_size);
}
