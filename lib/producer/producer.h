/* A writer that asks snapbusd: it encodes the open frame, and commits it through its session. */
#pragma once

#include "producer/session.h"

struct sb_producer {
    struct sb_buffer frame; /* a struct sb_timed_head, then the records of the open frame */
    size_t last_put;        /* where in it the last put starts, or 0 */
    bool synchronous;       /* the open frame has an expectation, a claim or a release */
    int64_t standby_ns;     /* how long its claim may wait; 0 for not at all */
    struct sb_numbered_key *closing; /* keys that were closed while the frame was open */

    /* The last large frame, while its memory is kept for the next. */
    struct {
        uint64_t commit; /* 0 for none */
        int64_t time_ns;
    } large;

    struct sb_session session;
};

/* `producer` is all zero. Deinitialise it after a failure too. */
int sb_producer_init(struct sb_producer *producer, const char *bus,
                     const struct snapbus_connect_options *options);

/* In a forked child, `owned` is false: the connection is left alone. */
void sb_producer_deinit(struct sb_producer *producer, bool owned);

int sb_producer_declare(struct sb_producer *producer, const char *key, const char *type,
                        const struct sb_slot_terms *terms, struct sb_numbered_key **opened);
void sb_producer_close_key(struct sb_producer *producer, struct sb_numbered_key *key);

/* For a record of `size` bytes. -EMSGSIZE: the frame has become too large for the bus. */
int sb_producer_make_room(struct sb_producer *producer, size_t size);

/* Gives the place for the value. */
SB_INLINE int sb_producer_put(struct sb_producer *producer, const struct sb_numbered_key *key,
                              size_t size, void **value)
{
    struct sb_buffer *frame = &producer->frame;
    size_t end = frame->size + sb_record_size(size);
    if (SB_UNLIKELY(end > frame->capacity || end > SB_FRAME_SLACK)) {
        int r = sb_producer_make_room(producer, size);
        if (r < 0)
            return r;
    }
    *value = sb_record_start(frame->data + frame->size, SB_OP_PUT, key->id, size);
    producer->last_put = frame->size;
    frame->size = end;
    return 0;
}

#define SB_NOT_RESERVED "the writer's last call has not reserved that many bytes in this slot"

int sb_producer_shorten(struct sb_producer *producer, const struct sb_numbered_key *key,
                        size_t size);

int sb_producer_delete(struct sb_producer *producer, const char *pattern);
int sb_producer_set_time(struct sb_producer *producer, int64_t time_ns);
int sb_producer_expect(struct sb_producer *producer, const char *key, uint64_t version);
int sb_producer_claim(struct sb_producer *producer, const char *pattern,
                      const struct snapbus_claim_options *options);
int sb_producer_release(struct sb_producer *producer, const char *pattern);
void sb_producer_abort(struct sb_producer *producer);
int sb_producer_commit(struct sb_producer *producer);

/* Commits one put by writing it straight into the ring, while no frame is open. Returns 1, having
 * done nothing, if it needs the general way. */
int sb_producer_publish(struct sb_producer *producer, const struct sb_numbered_key *key,
                        const void *value, size_t size);

int sb_producer_flush(struct sb_producer *producer, bool durable, uint64_t *lost);
int sb_producer_watched(struct sb_producer *producer, struct sb_numbered_key *key);
