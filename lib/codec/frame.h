/* The binary encoding of a frame, for the ring, the files and the bridge. docs/formats.md describes
 * it.
 *
 * A frame is its size in 8 bytes, and then records. A record is a head and a body, padded with
 * zeros to a multiple of 8. Within one stream of frames, a number stands for a key from its
 * declaration on. A new number is the lowest that the stream has not used.
 */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/names.h"

#define SB_FRAME_HEAD sizeof(uint64_t)
#define SB_ID_LIMIT (UINT32_C(1) << 24)

/* A frame can be this much larger than the bus that it is for. */
#define SB_FRAME_SLACK (UINT64_C(16) << 20)

enum sb_op {
    SB_OP_DECLARE = 1, /* a number; struct sb_declaration, the key, the type or "" */
    SB_OP_CLOSE,       /* a number that is no longer in use */
    SB_OP_PUT,         /* a number; the value */
    SB_OP_DELETE,      /* a pattern */
    SB_OP_EXPECT,      /* a version in 8 bytes, the key */
    SB_OP_CLAIM,       /* flags in place of a number; struct sb_terms, a pattern */
    SB_OP_ORIGIN,      /* struct sb_origin: where the next put came from */
    SB_OP_MARK,        /* struct sb_origin: where the whole frame came from */

    /* Only in a ring. */
    SB_OP_TIME,  /* the bus time of the puts that follow, in 8 bytes */
    SB_OP_RENEW, /* as SB_OP_CLAIM, for a claim that was granted before this connection */

    /* Only in a state file. */
    SB_OP_ANCESTOR, /* struct sb_ancestor */
    SB_OP_HOLDER,   /* struct sb_holder; the pattern of its claim, or "" if it is fenced */
    SB_OP_BOOT,     /* the bus time of the mark, in 8 bytes; the kernel's boot id */

    /* In a ring, and the first also in such a file. */
    SB_OP_TTL,       /* the time to live of the next declaration, in 8 bytes */
    SB_OP_KEEP_TYPE, /* the next declaration has SNAPBUS_KEEP_TYPE */
    SB_OP_RELEASE,   /* the pattern of a claim; or "" for each that this ring has not renewed */

    /* Only in a recording. The last three come straight after a frame's mark. */
    SB_OP_SKIPPED, /* how many versions were lost before the next put, in 8 bytes */
    SB_OP_GAP,     /* struct sb_loss; a key, or the pattern of all the keys of a bus */
    SB_OP_STEP,    /* struct sb_step */
    SB_OP_BUS,     /* the name of a bus that is recorded */

    /* In both kinds of file. It holds for the puts and deletes after it, while the numbers do. */
    SB_OP_WRITER, /* 1 if the writer is known; its user in 8 bytes, its name */
};

/* In place of the number of SB_OP_BOOT. Without it, the time is on CLOCK_MONOTONIC. */
#define SB_COUNTS_SUSPENDS 1U

struct sb_record_head {
    uint32_t op_and_id; /* the operation is the low byte */
    uint32_t size;
};

struct sb_declaration {
    uint64_t capacity;
    int64_t max_age_ns;
    uint32_t depth;
    uint32_t declared; /* from a reader: the part of `capacity` that was asked for, plus one */
};

/* -EINVAL if it is over a limit. Rounds the depth up to a power of two. */
int sb_declaration_check(struct sb_declaration *declaration);

struct sb_origin {
    uint64_t version; /* in a mark: the highest that a deleted key had */
    uint64_t generation;
    int64_t wall_ns; /* 0 for no time */
};

/* Changes that a recording lacks. */
struct sb_loss {
    uint64_t from;    /* the first generation; 0 if the bus has become another one */
    uint64_t to;      /* the last */
    uint64_t version; /* if only this version of one key is lost, and otherwise 0 */
};

/* The wall clock was set. From `at_ns` on, a date is `shift_ns` ahead of the recording's clock. */
struct sb_step {
    int64_t at_ns;
    int64_t shift_ns;
};

/* "This bus continues the bus `bus_id` from `generation`, at which its writer `epoch` left it." */
struct sb_ancestor {
    uint64_t bus_id;
    uint64_t epoch;
    uint64_t generation;
};

struct sb_terms {
    int64_t granted_ns; /* bus time; 0 until it is */
    int64_t lease_ns;   /* 0 for none */
};

static inline bool sb_lease_is_valid(int64_t lease_ns)
{
    return !lease_ns || (lease_ns >= SB_MILLISECOND && lease_ns <= SB_SECOND * 3600 * 24);
}

/* A producer that holds a claim, or was fenced. */
struct sb_holder {
    uint64_t session;
    struct sb_terms terms;
    int32_t pid;
    uint32_t flags; /* the claim's */
};

/* A decoded record. It points into the frame, and its texts are ended by a zero byte. */
struct sb_record {
    enum sb_op op;
    uint32_t id;
    const void *body;
    uint32_t size;
    const char *key; /* or the pattern */
    const char *type;
    union {
        struct sb_declaration declaration;
        struct sb_origin origin;
        struct sb_ancestor ancestor;
        struct sb_holder holder;
        struct sb_loss loss;
        struct sb_step step;
        struct sb_terms terms;
        uint64_t version;
        int64_t time_ns;
    };
};

/* The records of a frame that are still to be read. */
struct sb_records {
    const uint8_t *at;
    const uint8_t *end;
};

/* For a buffer that holds only records. */
static inline struct sb_records sb_records_in(const struct sb_buffer *buffer)
{
    if (!buffer->size)
        return (struct sb_records){0};
    return (struct sb_records){buffer->data, buffer->data + buffer->size};
}

int sb_record_decode_body(struct sb_record *record);

static inline int sb_record_fail_out_of_place(const struct sb_record *record)
{
    return sb_fail(EBADMSG, "a frame has a record of kind %u out of place", record->op);
}

/* Returns 1 for a record, 0 at the end, and -EBADMSG. The frame must be in private memory. */
static inline int sb_records_next(struct sb_records *records, struct sb_record *record)
{
    size_t left = (size_t)(records->end - records->at);
    struct sb_record_head head;
    if (!left)
        return 0;
    if (SB_UNLIKELY(left < sizeof head))
        return sb_fail_constant(EBADMSG, "a frame ends within a record");
    memcpy(&head, records->at, sizeof head);
    uint64_t size = sizeof head + sb_round_up(head.size, 8);
    if (SB_UNLIKELY(size > left))
        return sb_fail_constant(EBADMSG, "a frame ends within a record");
    record->op = head.op_and_id & 0xff;
    record->id = head.op_and_id >> 8;
    record->body = records->at + sizeof head;
    record->size = head.size;
    records->at += size;
    if (SB_LIKELY(record->op == SB_OP_PUT))
        return 1;
    return sb_record_decode_body(record);
}

static inline size_t sb_record_size(size_t body_size)
{
    return sizeof(struct sb_record_head) + (size_t)sb_round_up(body_size, 8);
}

/* Writes a record's head and padding, and returns its body to be filled. */
static inline void *sb_record_start(uint8_t *record, enum sb_op op, uint32_t id, size_t size)
{
    struct sb_record_head head = {id << 8 | op, (uint32_t)size};
    memset(record + sb_record_size(size) - 8, 0, 8);
    memcpy(record, &head, sizeof head);
    return record + sizeof head;
}

/* Appends a record, and returns its body to be filled, or NULL with the message set. */
static inline void *sb_record_add(struct sb_buffer *out, enum sb_op op, uint32_t id, size_t size)
{
    uint8_t *record = sb_buffer_extend(out, sb_record_size(size));
    if (SB_UNLIKELY(!record))
        return NULL;
    return sb_record_start(record, op, id, size);
}

int sb_record_add_bytes(struct sb_buffer *out, enum sb_op op, uint32_t id, const void *body,
                        size_t size);
int sb_record_add_text(struct sb_buffer *out, enum sb_op op, uint32_t id, const char *text);

/* For a body of `size` bytes and then a text. */
int sb_record_add_with_text(struct sb_buffer *out, enum sb_op op, uint32_t id, const void *fixed,
                            size_t size, const char *text);
int sb_record_add_declare(struct sb_buffer *out, uint32_t id, const char *key, const char *type,
                          const struct sb_declaration *declaration, int64_t ttl_ns);
