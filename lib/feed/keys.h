/* Which of a feed's keys each number in the log stands for, at the feed's place. All zero is empty.
 *
 * A key that is removed stays in memory until the next sweep, since events may still point to it.
 */
#pragma once

#include "base/buffer.h"
#include "base/table.h"

#define SB_FEED_PAGE_KEYS 64

/* What a put needs, in half a cache line. */
struct sb_feed_key {
    const char *name; /* the text of a struct sb_feed_name; NULL if the number is not the feed's */
    const char *type;
    uint64_t first_version;
    int64_t max_age_ns;
};

struct sb_feed_name {
    struct sb_feed_name *next_removed;
    struct sb_feed_type *type;
    struct snapbus_slot_options options;
    bool is_retyped; /* since the state before a gap */
    char text[];
};

struct sb_feed_keys {
    struct sb_buffer pages; /* pointers to arrays of keys; NULL for one that never had any */
    struct sb_table types;  /* each text once */
    struct sb_feed_name *removed;
};

/* NULL if the number is not that of one of the feed's keys. */
SB_INLINE struct sb_feed_key *sb_feed_keys_find(const struct sb_feed_keys *keys, uint32_t number)
{
    size_t index = number / SB_FEED_PAGE_KEYS;
    if (SB_UNLIKELY(index >= SB_LENGTH(struct sb_feed_key *, &keys->pages)))
        return NULL;
    struct sb_feed_key *page = SB_ARRAY(struct sb_feed_key *, &keys->pages)[index];
    if (!page || !page[number % SB_FEED_PAGE_KEYS].name)
        return NULL;
    return &page[number % SB_FEED_PAGE_KEYS];
}

/* No key has this number, or a higher one. */
static inline uint32_t sb_feed_keys_end(const struct sb_feed_keys *keys)
{
    return (uint32_t)SB_LENGTH(struct sb_feed_key *, &keys->pages) * SB_FEED_PAGE_KEYS;
}

SB_INLINE struct sb_feed_name *sb_feed_name_of(const struct sb_feed_key *key)
{
    return (struct sb_feed_name *)(void *)(key->name - offsetof(struct sb_feed_name, text));
}

/* Gives the number to a key, in place of any other. Returns NULL if memory has run out. */
struct sb_feed_key *sb_feed_keys_set(struct sb_feed_keys *keys, uint32_t number, const char *name,
                                     const char *type, uint64_t first_version);
void sb_feed_key_set_options(struct sb_feed_key *key, struct snapbus_slot_options options);

/* It does nothing for a number that has no key. */
void sb_feed_keys_remove(struct sb_feed_keys *keys, uint32_t number);

/* Frees the keys that were removed. */
void sb_feed_keys_sweep(struct sb_feed_keys *keys);
void sb_feed_keys_deinit(struct sb_feed_keys *keys);
