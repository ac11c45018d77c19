/* The region, byte for byte. docs/region.md describes it.
 *
 *     header | journal | index | entries | heap of blocks
 *
 * It holds offsets and fixed-width fields only, and is the same for 32- and 64-bit processes. The
 * thread that commits writes all of it, except where a field names another writer.
 */
#pragma once

#include "base/base.h"

#define SB_REGION_MAGIC UINT64_C(0x0073756270616e73) /* "snapbus\0" */
#define SB_REGION_FORMAT 1
#define SB_HEADER_SIZE 4096
#define SB_ANCESTORS 64

/* Two lines: processors fetch cache lines in pairs. */
#define SB_APART _Alignas(2 * SB_LINE)

struct sb_header {
    /* Constant once the magic is there. It is stored last, with release. */
    sb_atomic64 magic;
    uint32_t format;
    uint32_t max_slots;
    uint64_t size;
    uint64_t bus_id;

    /* The writer, set when one starts or ends. */
    SB_APART sb_atomic32 liveness; /* a robust futex, which the kernel marks at a death */
    sb_atomic32 is_daemon;
    sb_atomic32 removed; /* set by whoever holds the lock when the bus goes for good */
    sb_atomic32 writer_pid;
    sb_atomic64 epoch;
    sb_atomic64 lock_inode;
    sb_atomic64 unmarked_epoch; /* of the last writer whose death the kernel would not mark */
    sb_atomic64 notes_epoch;    /* the cells' notes hold unless `epoch` is above it */

    /* The commit point. */
    SB_APART sb_atomic64 generation;
    sb_atomic64 journal_end;

    /* The directory. Each is raised before a commit that needs it, and never falls. */
    SB_APART sb_atomic64 backed;    /* this many bytes have pages behind them */
    sb_atomic64 entry_count;        /* the entries above were never used */
    sb_atomic64 created_generation; /* no key was created after it */
    sb_atomic64 deleted_generation; /* no key was deleted or given a new type after it */
    sb_atomic64 retired_version;    /* no deleted key had a higher one */

    /* Statistics. */
    SB_APART sb_atomic64 used;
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
    sb_atomic64
        unwoken_generation; /* the first whose wakes are to come; 0 if commits do their own */

    /* The daemon's lineage. */
    SB_APART sb_atomic64 ancestor_count;
    uint64_t ancestors[SB_ANCESTORS]
                      [3]; /* each a struct sb_ancestor; number n is at n mod the length */
};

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

/* A slot. The key and the type follow, each ended by a zero byte, and from the next cache line on
 * the cells. All but `head` and the cells is constant while an entry points here. */
struct sb_block {
    sb_atomic64 head;  /* the newest version, which may be pending */
    sb_atomic64 first; /* the version with which the key appeared or took this type */
    sb_atomic64 max_age_ns;
    sb_atomic32 capacity;
    sb_atomic32 depth; /* a power of two; version v is in cell v % depth */
    sb_atomic32 key_size;
    sb_atomic32 type_size;
    char text[];
};

#define SB_PENDING UINT64_C(1)
struct sb_cell {
    sb_atomic64 stamp; /* twice the generation, plus SB_PENDING; 0 while there is no value */
    sb_atomic64 version;
    sb_atomic64 time_ns;
    sb_atomic32 size;
    sb_atomic32 note; /* in cell 0 the capacity that was declared, and in cell 1 the time to live */
};

/* A small value shares the cache line of its stamp. A large one starts on a line of its own. */
#define SB_SMALL_CAPACITY 96

static inline uint32_t sb_payload_offset(uint32_t capacity)
{
    if (capacity <= SB_SMALL_CAPACITY)
        return sizeof(struct sb_cell);
    return SB_LINE;
}

static inline uint32_t sb_cell_stride(uint32_t capacity)
{
    return (uint32_t)sb_round_up((uint64_t)sb_payload_offset(capacity) + capacity, SB_LINE);
}

static inline uint64_t sb_cells_offset(uint32_t key_size, uint32_t type_size)
{
    return sb_round_up(sizeof(struct sb_block) + (uint64_t)key_size + type_size + 2, SB_LINE);
}

/* Where the parts are. It all follows from max_slots. */
struct sb_geometry {
    uint32_t journal_length;
    uint32_t bucket_count;
    uint64_t index_offset;
    uint64_t entries_offset;
    uint64_t heap_offset;
};

static inline struct sb_geometry sb_geometry(uint32_t max_slots)
{
    uint32_t rounded = (uint32_t)sb_power_of_two(max_slots);
    struct sb_geometry g = {
        .journal_length = SB_MIN(SB_MAX(rounded, 4096U), 65536U),
        .bucket_count = SB_MAX(rounded / 4, 1U),
    };
    g.index_offset = SB_HEADER_SIZE + (uint64_t)g.journal_length * sizeof(uint64_t);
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
_Static_assert(sizeof(struct sb_block) == 40, "layout");
_Static_assert(sizeof(struct sb_cell) == 32, "layout");
