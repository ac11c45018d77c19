/* A way to get every update from one process to another, in order. A process has at most one
 * sender and one receiver, so each channel keeps their state in its own file. */
#pragma once

#include "order.h"

enum { UPDATE_SIZE = 64, UPDATE_WORDS = UPDATE_SIZE / 8, KEY_BITS = 24 };

/* Where a receiver hands what it finds. */
struct sink {
    /* `value` is the receiver's own copy. `key` is NULL if the channel has no names for keys. */
    void (*take)(const uint64_t *value, const char *key);

    /* The updates up to this one that have not arrived are lost. */
    void (*skip)(uint64_t sequence);
};

struct channel {
    const char *name;

    /* Before the fork; may be NULL. */
    void (*prepare)(struct entry *entry);
    void (*open_sender)(const struct entry *entry);
    void (*open_receiver)(const struct entry *entry);

    /* Sequences count from 1. An update's key is the key at that position of the entry's order. */
    void (*send)(uint64_t sequence, const uint64_t *value);

    /* Hands over some of the updates that have arrived, and never waits. Returns false if it has
     * found nothing. */
    bool (*poll)(const struct sink *sink);

    /* These two may be NULL. Each side rests after its round, outside the measured time. */
    void (*rest)(void);
    void (*close)(void);
};

extern const struct channel ring_channel, owner_channel, daemon_channel, iceoryx2_channel,
    aeron_channel, cpp_channel, rust_channel;
