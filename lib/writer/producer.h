/* A writer that asks snapbusd: it encodes frames, and keeps what must outlive a connection. */
#pragma once

#include "codec/frame.h"
#include "writer/channel.h"
#include "writer/writer.h"

struct sb_producer {
    struct sb_channel channel;
    struct sb_buffer frame;        /* room for the size, then the records of the open frame */
    struct sb_buffer declarations; /* records that go out before those, even after an abort */
    bool synchronous;              /* the open frame has an expectation or a claim */
    bool fenced;
    bool once;           /* it does not reconnect, because each frame builds on those before it */
    bool must_redeclare; /* the declarations is not complete, so the daemon must be told everything
                            again */
    uint32_t closes;     /* in the declarations */

    struct sb_buffer slots;    /* by number; NULL for one that is free */
    struct sb_buffer free_ids; /* these two have room for every slot */
    struct sb_buffer closing;  /* numbers that the open frame may still use */
    struct sb_buffer claims;   /* patterns, each ended by a zero byte */
    size_t claims_size;        /* without that of the open frame */
    uint64_t connections;

    /* What snapbus_flush() has yet to report. */
    int refusal;
    uint64_t lost;
    uint64_t unknown;
    char cause[SB_MESSAGE_MAX];

    struct snapbus_connect_options options;
    struct sb_paths paths;
};

void sb_producer_free(struct sb_producer *producer, bool owned);
int sb_producer_declare(struct sb_producer *producer, snapbus_slot *slot);
void sb_producer_close_slot(struct sb_producer *producer, snapbus_slot *slot);
int sb_producer_expect(struct sb_producer *producer, const char *key, uint64_t version);
int sb_producer_claim(struct sb_producer *producer, const char *pattern, uint32_t flags);
void sb_producer_abort(struct sb_producer *producer);
int sb_producer_commit(struct sb_producer *producer);
int sb_producer_flush(struct sb_producer *producer, bool durable, uint64_t *lost);
int sb_producer_watched(struct sb_producer *producer, snapbus_slot *slot);
