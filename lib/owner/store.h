/* The owner's side of a region: which entry holds which key, and in which block.
 *
 * The committing thread is the one writer of all of this. It is private, and a successor rebuilds
 * it from the region. A key without a value has an entry, a block and a reference in the index, but
 * its entry is empty, so readers pass it by and a successor drops it.
 */
#pragma once

#include "base/clock.h"
#include "region/directory.h"
#include "region/heap.h"
#include "wake/waker.h"

enum {
    SB_FRESH = 1 << 0, /* readers cannot reach the block: the key is new, or has a new type */
    SB_PUT = 1 << 1,
    SB_DELETE = 1 << 2,
    SB_ORPHAN = 1 << 3, /* its handle was closed while it was staged */
    SB_DATED = 1 << 4,  /* the staged cell has a time of its own */
    SB_STAGED = SB_PUT | SB_DELETE,
};

/* One for each entry. */
struct sb_key_state {
    _Alignas(SB_LINE) struct sb_cells cells; /* those of `block` */
    struct sb_block *block;                  /* where the next value goes; NULL if free */
    struct sb_block *shown;                  /* what readers see, if anything */
    uint64_t version; /* the newest; for a free entry, the next free one plus one */
    uint32_t serial;  /* changes with `block` */
    uint32_t mode;
    struct sb_watch_lookup lookup;
};

/* The rest, which the commit of an unwatched value does not need. */
struct sb_key_details {
    struct sb_pattern name;   /* first, as the tree's leaf; it points into `block` */
    const struct sb_row *row; /* that of `lookup` */
    struct sb_branch branch;  /* for the tree, which may use it for any key */
    struct sb_branch *spare;  /* for a free entry: the branch that its next key brings */
};

struct sb_store {
    struct sb_region region;
    uint64_t generation;
    struct sb_key_state *keys; /* by entry */
    uint32_t *staged;
    uint32_t staged_count;
    uint32_t free_entry; /* plus one */
    bool timed;
    bool free_on_abort; /* a key whose first frame fails keeps no space for its handle */
    bool streaming;     /* a caller fills a large value in place */
    struct sb_commit_clock clock;
    uint64_t large_commit_ticks; /* when the last value above SB_SHORT_SIZE was published */
    struct sb_waker waker;
    struct sb_heap heap;
    struct sb_key_details *details; /* by entry */
    struct sb_tree names;           /* every key that has a block */
};

/* What a handle wants of its key. Zero means what the key has, or else the default. */
struct sb_shape {
    const char *type;
    uint32_t fixed_size; /* 0 if the type varies in size */
    uint32_t capacity;
    uint32_t depth;
    int64_t max_age_ns;
};

/* Starts on `store->region`, new or left by another writer. `fd` stays the caller's. In recover.c.
 */
int sb_store_init(struct sb_store *store, int fd, const char *path);
void sb_store_deinit(struct sb_store *store);

struct sb_key_state *sb_store_find(const struct sb_store *store, struct sb_pattern key);

/* Adds a key that has just got its first block to the tree. */
void sb_store_add_name(struct sb_store *store, const struct sb_key_state *state);

/* Gives the key a block of this shape that holds `size` bytes. A value that was staged is lost. */
int sb_store_bind(struct sb_store *store, struct sb_pattern key, const struct sb_shape *shape,
                  uint32_t size, struct sb_key_state **state);

/* Frees a block that readers cannot reach, and the entry if that leaves it without one. */
void sb_store_drop_fresh(struct sb_store *store, struct sb_key_state *state);

/* Frees the block that readers saw until the last commit. */
void sb_store_drop_shown(struct sb_store *store, struct sb_key_state *state);

bool sb_type_varies(const char *type);

static inline uint32_t sb_store_entry(const struct sb_store *store,
                                      const struct sb_key_state *state)
{
    return (uint32_t)(state - store->keys);
}

static inline struct sb_key_details *sb_store_details(const struct sb_store *store,
                                                      const struct sb_key_state *state)
{
    return &store->details[sb_store_entry(store, state)];
}

static inline uint64_t sb_store_hash(const struct sb_store *store, struct sb_pattern key)
{
    return sb_key_hash(store->region.bus_id, key.text, key.size);
}

static inline void sb_store_free_entry(struct sb_store *store, struct sb_key_state *state)
{
    state->version = store->free_entry;
    store->free_entry = sb_store_entry(store, state) + 1;
}

/* Bus time, or 0 for a writer that reads no clock. */
SB_INLINE int64_t sb_store_now(struct sb_store *store)
{
    if (SB_LIKELY(store->timed))
        return sb_commit_clock_now(&store->clock);
    return 0;
}
