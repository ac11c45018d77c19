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
#include "owner/writers.h"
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
    uint16_t mode;
    bool is_held;
    struct sb_watch_lookup lookup;
};

/* What a publish needs of a key whose mode is 0, in the handle that published last. Among many keys
 * each line is a cache miss, and with this a publish waits only for the handle's. Whatever else
 * changes the key ends the hold first, by sb_store_end_hold(). */
struct sb_hold {
    struct sb_key_state *state;
    uint64_t version; /* the newest; 0 unless the key is held */
    int64_t time_ns;  /* of that version */
    struct sb_block *block;
    uint32_t stride; /* these four are as in the state's cells */
    uint32_t mask;
    uint16_t cells_offset; /* from the block */
    uint16_t payload_offset;
    uint32_t unwatched_at; /* a serial of the watches at which none covered the key, or 0 */
};

SB_INLINE struct sb_cell *sb_hold_next_cell(const struct sb_hold *hold)
{
    size_t index = (uint32_t)(hold->version + 1) & hold->mask;
    return (void *)((char *)hold->block + hold->cells_offset + index * hold->stride);
}

static inline uint32_t sb_unwatched_at(const struct sb_key_state *state)
{
    return state->lookup.watched ? 0 : state->lookup.serial;
}

/* The rest, which the commit of an unwatched value does not need. */
struct sb_key_details {
    struct sb_pattern name;   /* first, as the tree's leaf; it points into `block` */
    const struct sb_row *row; /* that of `lookup` */
    struct sb_branch branch;  /* for the tree, which may use it for any key */
    union {
        struct sb_branch *spare; /* for a free entry: the branch that its next key brings */
        struct sb_hold *hold;    /* for a key that is held */
    };
    struct sb_watch_lookup feeds; /* whether a feed covers the key */
    uint32_t old_capacity;        /* these three are from before SB_GROWN */
    uint32_t old_depth;
    int64_t old_ttl_ns;
};

/* Is told of each key that a commit deletes or starts again. `since` is the generation at which the
 * key had begun. */
struct sb_observer {
    void (*key_ends)(void *context, const char *key, uint64_t since, uint64_t generation);
    void *context;
};

struct sb_store {
    struct sb_region region;
    uint64_t generation;
    struct sb_appender log;
    struct sb_key_state *keys; /* by entry */
    uint32_t *staged;
    uint32_t staged_count;
    uint32_t free_entry; /* plus one */
    uint32_t writer;     /* the number of whoever commits now */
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
    struct sb_observer observer; /* all zero for none */
    struct sb_writers writers;
    uint64_t awaits_feeds_until; /* a position in the log: see sb_store_await_feeds() */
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

/* Tells readers whether the key is under an ephemeral claim. It is no commit. */
void sb_store_mark(struct sb_store *store, struct sb_key_state *state, bool is_ephemeral);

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

SB_INLINE void sb_store_end_hold(const struct sb_store *store, struct sb_key_state *state)
{
    if (SB_LIKELY(!state->is_held))
        return;
    sb_store_details(store, state)->hold->version = 0;
    state->is_held = false;
}

/* For `hold->state`, whose mode is 0. */
void sb_store_hold(struct sb_store *store, struct sb_hold *hold);
