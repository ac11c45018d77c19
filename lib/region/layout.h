/* The region, byte for byte. docs/region.md describes it.
 *
 *     header | log | writers | index | entries | heap of blocks
 *
 * It holds offsets and fixed-width fields only, and is the same for 32- and 64-bit processes. The
 * thread that commits writes all of it, except where a field names another writer.
 */
#pragma once

#include "base/base.h"

#define SB_REGION_MAGIC UINT64_C(0x0073756270616e73) /* "snapbus\0" */
#define SB_REGION_FORMAT 2
#define SB_HEADER_SIZE 4096
#define SB_ANCESTORS 64
#define SB_LOG_PARTS 8

/* Two lines: processors fetch cache lines in pairs. */
#define SB_APART _Alignas(2 * SB_LINE)

struct sb_header {
    /* Constant once the magic is there. It is stored last, with release. */
    sb_atomic64 magic;
    uint32_t format;
    uint32_t max_slots;
    uint64_t size; /* the ceiling; the log and the writers come on top of it */
    uint64_t bus_id;
    uint64_t log_size;

    /* The writer, set when one starts or ends. */
    SB_APART sb_atomic32 liveness; /* a robust futex, which the kernel marks at a death */
    sb_atomic32 is_daemon;
    sb_atomic32 removed; /* set under the lock when the bus is removed or leaves this region */
    sb_atomic32 writer_pid;
    sb_atomic64 epoch;
    sb_atomic64 lock_inode;
    sb_atomic64 unmarked_epoch; /* of the last writer whose death the kernel would not mark */
    sb_atomic64 takeovers;      /* raised by each writer before it can commit */

    /* Readers load these often, and the writer seldom changes them. */
    sb_atomic64 log_floor;    /* the log's bytes before this position may have been overwritten */
    sb_atomic64 suspended_ns; /* bus time minus CLOCK_MONOTONIC, at the last commit or later */

    /* The last commit that reads and snapshots see. */
    SB_APART sb_atomic64 generation;
    sb_atomic64 log_newest; /* the position of that commit, or of an earlier one */

    /* For each part of the log, the position of the first commit that starts there. */
    _Alignas(SB_LINE) sb_atomic64 log_marks[SB_LOG_PARTS];

    /* The directory. Each is raised before a commit that needs it, and never falls. */
    SB_APART sb_atomic64 backed;    /* this many bytes have pages behind them */
    sb_atomic64 entry_count;        /* the entries above were never used */
    sb_atomic64 created_generation; /* no key was created after it */
    sb_atomic64 deleted_generation; /* no key was deleted or given a new type after it */
    sb_atomic64 retired_version;    /* no deleted key had a higher one */

    /* Statistics. */
    SB_APART sb_atomic64 used; /* without the log */
    sb_atomic64 slots;
    sb_atomic64 wakes;

    /* Written by the thread that serves the socket. */
    SB_APART sb_atomic64 watches;
    sb_atomic64 watch_serial;   /* changes whenever the watches do */
    sb_atomic64 wall_offset_ns; /* CLOCK_REALTIME minus bus time */
    sb_atomic64 producers;
    sb_atomic64 dropped_frames;
    sb_atomic64 refused_frames;
    sb_atomic64 saved_generation;
    sb_atomic64 saved_time_ns;
    sb_atomic64 save_error;
    sb_atomic64 save_heartbeat; /* rises while the daemon lives and waits for a save */
    sb_atomic64 final_epoch;    /* of the last daemon that stopped with everything saved */
    sb_atomic64 lost_frames;
    sb_atomic64 dropped_log_lines;
    /* The first commit whose wakes are to come, and its position; 0 if commits do their own. */
    sb_atomic64 unwoken_generation;
    sb_atomic64 unwoken_position;

    /* The daemon's lineage. */
    SB_APART sb_atomic64 ancestor_count;
    uint64_t ancestors[SB_ANCESTORS]
                      [3]; /* each a struct sb_ancestor; number n is at n mod the length */
    sb_atomic64 renumbered_ancestors; /* versions have jumped since the ancestors below this one */

    /* Statistics of the daemon's claims. */
    sb_atomic64 failovers;
    sb_atomic64 fencings;

    sb_atomic64 writer_release; /* set with writer_pid, as in struct snapbus_status */
};

/* The table of writers. The low bits of a writer's number are its place, and the rest counts the
 * uses of that place from 1. */
#define SB_WRITERS 1024
struct sb_writer_entry {
    sb_atomic32 number; /* 0 while the rest is not whole */
    sb_atomic32 user;
    sb_atomic64 name[7];
};

#define SB_WRITERS_SIZE (SB_WRITERS * sizeof(struct sb_writer_entry))

/* The index: a key's hash picks a bucket, and the key is there or in one of the next. */
#define SB_BUCKET_REFS 7
struct sb_bucket {
    sb_atomic64 passed;               /* how many keys found this bucket full and went on */
    sb_atomic64 refs[SB_BUCKET_REFS]; /* the hash's high 32 bits, then entry + 1; or 0 */
};

/* "From generation `since` on, this entry is the block at offset `block`", or empty if that is 0.
 */
struct sb_side {
    sb_atomic64 block;
    sb_atomic64 since;
};

struct sb_entry {
    sb_atomic64 incarnation; /* its lowest bit picks the side that is in force */
    struct sb_side sides[2];
};

/* A slot. The key follows, ended by a zero byte, and from the next cache line on the cells. While
 * an entry points here, the writer changes `head` and the cells. After any other change it raises
 * the entry's incarnation. */
struct sb_block {
    sb_atomic32 type; /* a reference to its type; never 0 */
    sb_atomic32 capacity;
    sb_atomic64 head;  /* the newest version, which may be pending */
    sb_atomic64 first; /* the version with which the key appeared or took this type */
    sb_atomic64 max_age_ns;
    sb_atomic64 ttl_ns;
    sb_atomic32 declared; /* the capacity below which the slot never shrinks */
    sb_atomic32 sizes;    /* the key's size, and above its 8 bits the depth: a power of two */
    char key[];
};

/* In `sizes`: the key is under an ephemeral claim, and goes when that ends. */
#define SB_BLOCK_EPHEMERAL (UINT32_C(1) << 31)

static inline uint32_t sb_depth_in(uint32_t sizes)
{
    return (sizes & ~SB_BLOCK_EPHEMERAL) >> 8;
}

/* A type, which all the slots of that type share. A reference to it counts cache lines from the
 * start of the heap, from 1. */
struct sb_stored_type {
    sb_atomic32 zero; /* where a block has `type` */
    sb_atomic32 size; /* of the text, without its zero byte */
    uint32_t users;   /* these two are the writer's own, and a successor works them out again */
    uint32_t next;
    char text[];
};

#define SB_PENDING UINT64_C(1)
/* Version v is in cell v % depth. */
struct sb_cell {
    sb_atomic64 stamp; /* twice the generation, plus SB_PENDING; 0 while there is no value */
    sb_atomic64 version;
    sb_atomic64 time_ns;
    sb_atomic32 size;
    sb_atomic32 writer; /* its number, or 0 */
};

/* A small value shares the cache line of its stamp. A large one starts on a line of its own. */
#define SB_SMALL_CAPACITY 96

static inline uint32_t sb_payload_offset(uint32_t capacity)
{
    if (capacity <= SB_SMALL_CAPACITY)
        return sizeof(struct sb_cell);
    return SB_LINE;
}

/* A small cell of up to a line and a half shares lines with its neighbours, and still touches only
 * two. */
static inline uint32_t sb_cell_stride(uint32_t capacity)
{
    uint64_t size = (uint64_t)sb_payload_offset(capacity) + capacity;
    bool is_between = size > SB_LINE && size <= SB_LINE + SB_LINE / 2;
    return (uint32_t)sb_round_up(size, is_between ? SB_LINE / 4 : SB_LINE);
}

static inline uint64_t sb_cells_size(uint32_t depth, uint32_t capacity)
{
    return sb_round_up((uint64_t)depth * sb_cell_stride(capacity), SB_LINE);
}

static inline uint64_t sb_cells_offset(uint32_t key_size)
{
    return sb_round_up(sizeof(struct sb_block) + (uint64_t)key_size + 1, SB_LINE);
}

static inline uint64_t sb_stored_type_size(uint32_t text_size)
{
    return sb_round_up(sizeof(struct sb_stored_type) + (uint64_t)text_size + 1, SB_LINE);
}

/* A commit in the log. It starts on a cache line, and its changes follow it. A commit without
 * changes is a marker, which stands for one that was too large for the log. */
struct sb_commit_head {
    uint64_t generation; /* stored last: the commit point. Until then it is 0. */
    uint32_t size;       /* with this head; a multiple of 8 */
    uint32_t writer;     /* its number, or 0 */
    int64_t time_ns;
};

enum {
    SB_CHANGE_DELETES = 1 << 0,
    SB_CHANGE_DESCRIBED = 1 << 1, /* a description follows the head */
    SB_CHANGE_HAS_VALUE = 1 << 2, /* and then the value, padded to a multiple of 8 */
};

struct sb_change_head {
    uint32_t
        number_and_flags; /* the flags are the low 8 bits, and the key's number is above them */
    uint32_t size;        /* of the value, whether that follows or not */
    uint64_t version;     /* for a deletion, the last that the key had */
    int64_t time_ns;
};

/* For a key that is created, deleted or retyped, or whose options have changed. Three texts follow,
 * each ended by a zero byte: the key, its old type and its new type. A type is empty where the key
 * did not exist, and all three are empty if only the options are new. */
struct sb_description {
    uint32_t size; /* with the texts; a multiple of 8 */
    uint32_t depth;
    uint32_t declared;
    uint32_t reserved;
    int64_t max_age_ns;
    int64_t ttl_ns;
    uint64_t old_first; /* the first version of the old type */
};

/* Where the parts after the writers are, less the size of the log and the writers. It all follows
 * from max_slots. */
struct sb_geometry {
    uint32_t bucket_count;
    uint64_t index_offset;
    uint64_t entries_offset;
    uint64_t heap_offset;
};

static inline struct sb_geometry sb_geometry(uint32_t max_slots)
{
    uint32_t rounded = (uint32_t)sb_power_of_two(max_slots);
    struct sb_geometry g = {.bucket_count = SB_MAX(rounded / 4, 1U),
                            .index_offset = SB_HEADER_SIZE};
    g.entries_offset = g.index_offset + (uint64_t)g.bucket_count * sizeof(struct sb_bucket);
    g.heap_offset =
        sb_round_up(g.entries_offset + (uint64_t)max_slots * sizeof(struct sb_entry), 4096);
    return g;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the formats are little-endian");
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "64-bit atomics must work across processes");
_Static_assert(offsetof(struct sb_header, bus_id) == 24, "layout");
_Static_assert(offsetof(struct sb_header, liveness) == 128, "layout");
_Static_assert(offsetof(struct sb_header, lock_inode) == 152, "layout");
_Static_assert(offsetof(struct sb_header, generation) == 256, "layout");
_Static_assert(offsetof(struct sb_header, backed) == 384, "layout");
_Static_assert(offsetof(struct sb_header, used) == 512, "layout");
_Static_assert(offsetof(struct sb_header, save_error) == 704, "layout");
_Static_assert(offsetof(struct sb_header, ancestor_count) == 768, "layout");
_Static_assert(sizeof(struct sb_bucket) == 64, "layout");
_Static_assert(sizeof(struct sb_entry) == 40, "layout");
_Static_assert(sizeof(struct sb_block) == 48, "layout");
_Static_assert(sizeof(struct sb_commit_head) == 24, "layout");
_Static_assert(sizeof(struct sb_change_head) == 24, "layout");
_Static_assert(sizeof(struct sb_description) == 40, "layout");
_Static_assert(offsetof(struct sb_header, log_floor) == 176, "layout");
_Static_assert(offsetof(struct sb_header, log_marks) == 320, "layout");
_Static_assert(sizeof(struct sb_cell) == 32, "layout");
