/* The binary encoding of a frame, for the ring, the files and the bridge. docs/formats.md describes
 * it.
 *
 * A frame is its size in 8 bytes, and then records. A record is a head and a body, padded with
 * zeros to a multiple of 8. Within one stream of frames, a number stands for a key from its
 * declaration on. A new number is the lowest that the stream has not used.
 */
#pragma once

#include "base/buffer.h"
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
    SB_OP_CLAIM,       /* flags in place of a number; a pattern */
    SB_OP_ORIGIN,      /* struct sb_origin: where the next put came from */
    SB_OP_MARK,        /* struct sb_origin: where the whole frame came from */
};

/* Beside SNAPBUS_TAKE_OVER: the producer held this claim before it reconnected. */
#define SB_CLAIM_RENEW 2U

struct sb_record_head {
    uint32_t op_and_id; /* the operation is the low byte */
    uint32_t size;
};

struct sb_declaration {
    uint64_t capacity;
    int64_t max_age_ns;
    uint32_t depth;
    uint32_t reserved;
};

/* -EINVAL if it is over a limit. Rounds the depth up to a power of two. */
int sb_declaration_check(struct sb_declaration *declaration);

struct sb_origin {
    uint64_t version; /* in a mark: the highest that a deleted key had */
    uint64_t generation;
    int64_t wall_ns; /* 0 for no time */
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
        uint64_t version;
    };
};

/* The records of a frame that are still to be read. */
struct sb_records {
    const uint8_t *at;
    const uint8_t *end;
};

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

/* Appends a record, and returns its body to be filled, or NULL with the message set. */
static inline void *sb_record_add(struct sb_buffer *out, enum sb_op op, uint32_t id, size_t size)
{
    struct sb_record_head head = {id << 8 | op, (uint32_t)size};
    size_t padded = (size_t)sb_round_up(size, 8);
    uint8_t *record = sb_buffer_extend(out, sizeof head + padded);
    if (SB_UNLIKELY(!record))
        return NULL;
    memset(record + padded, 0, 8);
    memcpy(record, &head, sizeof head);
    return record + sizeof head;
}

int sb_record_add_bytes(struct sb_buffer *out, enum sb_op op, uint32_t id, const void *body,
                        size_t size);
int sb_record_add_text(struct sb_buffer *out, enum sb_op op, uint32_t id, const char *text);
int sb_record_add_expect(struct sb_buffer *out, const char *key, uint64_t version);
int sb_record_add_declare(struct sb_buffer *out, uint32_t id, const char *key, const char *type,
                          const struct sb_declaration *declaration);
