/* The owner's side of a region: which entry holds which key, and in which block.
 *
 * The committing thread is the one writer of all of this. It is private, and a successor rebuilds
 * it from the region. A key without a value has an entry, a block and a reference in the index, but
 * its entry is empty, so readers pass it by and a successor drops it.
 */
#pragma once

#include "base/clock.h"
#include "owner/append.h"
#include "owner/block.h"
#include "owner/types.h"
#include "region/directory.h"
#include "region/heap.h"
#include "wake/waker.h"

enum {
    SB_FRESH = 1 << 0, /* readers cannot reach the block: the key is new, or starts again */
    SB_PUT = 1 << 1,
    SB_DELETE = 1 << 2,
    SB_ORPHAN = 1 << 3, /* its handle was closed while it was staged */
    SB_DATED = 1 << 4,  /* the staged cell has a time of its own */
    SB_GROWN = 1 << 5,  /* a put in the open frame has given it another block or time to live */
    SB_RESHAPED =
        1 << 6, /* its options have changed since its last commit, and the log must say so */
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
    struct sb_pattern name;       /* first, as the tree's leaf; it points into `block` */
    const struct sb_row *row;     /* that of `lookup` */
    struct sb_branch branch;      /* for the tree, which may use it for any key */
    struct sb_branch *spare;      /* for a free entry: the branch that its next key brings */
    struct sb_watch_lookup feeds; /* whether a feed covers the key */
    uint32_t old_capacity;        /* these three are from before SB_GROWN */
    uint32_t old_depth;
    int64_t old_ttl_ns;
};

struct sb_store {
    struct sb_region region;
    uint64_t generation;
    struct sb_appender log;
    struct sb_key_state *keys; /* by entry */
    uint32_t *staged;
    uint32_t staged_count;
    uint32_t free_entry; /* plus one */
    bool timed;
    atomic_bool is_deleted; /* the region's file is; the service thread sets it */
    bool streaming;         /* a caller fills a large value in place */
    struct sb_commit_clock clock;
    uint64_t large_commit_ticks; /* when the last value above SB_SHORT_SIZE was published */
    struct sb_waker waker;
    struct sb_heap heap;
    struct sb_key_details *details; /* by entry */
    struct sb_tree names;           /* every key that has a block */
    uint32_t locked_entries;
    uint32_t next_to_shrink; /* an entry */
    int64_t search_at_ns;    /* there is no search for room before it */
    struct sb_types types;
};

/* Starts on `store->region`, new or left by another writer. `fd` stays the caller's. In recover.c.
 */
int sb_store_init(struct sb_store *store, int fd, const char *path);
void sb_store_deinit(struct sb_store *store);

struct sb_key_state *sb_store_find(const struct sb_store *store, struct sb_pattern key);

/* Adds a key that has just got its first block to the tree. */
void sb_store_add_name(struct sb_store *store, const struct sb_key_state *state);

/* Locks the tables for this many entries, if the process locks its memory. */
int sb_store_lock_entries(struct sb_store *store, uint32_t count);

/* For a new key. Once the first has succeeded, the second cannot fail. The key gets a block next.
 */
int sb_store_reserve_entry(struct sb_store *store, struct sb_pattern key);
struct sb_key_state *sb_store_take_entry(struct sb_store *store, struct sb_pattern key);

/* Gives the key a block that readers see from its next commit on. */
void sb_store_set_fresh(struct sb_store *store, struct sb_key_state *state, struct sb_block *block);

/* Takes the time to live and the declared capacity, in place. Readers and handles then look at the
 * slot again. */
void sb_store_set_options(struct sb_store *store, struct sb_key_state *state,
                          const struct sb_shape *shape);

/* Makes every block that uses a type use its copy. The old type is then free to go. */
void sb_store_repoint_type(struct sb_store *store, uint32_t type, uint32_t copy);

/* Moves a key that readers see, with its history, to a block of the same type. Returns the old one,
 * which is not freed yet. */
struct sb_block *sb_store_move(struct sb_store *store, struct sb_key_state *state,
                               struct sb_block *block);

/* Frees a block that readers cannot reach, and the entry if that leaves it without one. */
void sb_store_drop_fresh(struct sb_store *store, struct sb_key_state *state);

/* Frees the block that readers saw until the last commit. */
void sb_store_drop_shown(struct sb_store *store, struct sb_key_state *state);

/* It lets go of the block's type too. */
void sb_store_free_block(struct sb_store *store, struct sb_block *block);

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
