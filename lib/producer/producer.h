/* A writer that asks snapbusd: it encodes frames, and keeps what must outlive a connection. */
#pragma once

#include "producer/channel.h"
#include "producer/numbers.h"

struct sb_producer {
    struct sb_channel channel;
    struct sb_key_numbers numbers;
    struct sb_buffer frame; /* room for the size, then the records of the open frame */
    bool synchronous;       /* the open frame has an expectation or a claim */
    bool fenced;
    struct sb_buffer claims; /* patterns, each ended by a zero byte */
    size_t claims_size;      /* without that of the open frame */
    uint64_t commits;
    uint64_t connections;

    /* What snapbus_flush() has yet to report. */
    int refusal;
    uint64_t lost;
    uint64_t unknown;
    char cause[SB_MESSAGE_MAX];

    struct snapbus_connect_options options;
    struct sb_paths paths;
};

/* `producer` is all zero. Deinitialise it after a failure too. */
int sb_producer_init(struct sb_producer *producer, const char *bus,
                     const struct snapbus_connect_options *options);

/* In a forked child, `owned` is false: the connection is left alone. */
void sb_producer_deinit(struct sb_producer *producer, bool owned);

int sb_producer_declare(struct sb_producer *producer, const char *key, const char *type,
                        const struct sb_declaration *declaration, struct sb_numbered_key **opened);
void sb_producer_close_key(struct sb_producer *producer, struct sb_numbered_key *key);

/* Returns where the value goes, or NULL if memory has run out. */
SB_INLINE void *sb_producer_put(struct sb_producer *producer, struct sb_numbered_key *key,
                                size_t size)
{
    key->last_commit = producer->commits + 1;
    return sb_record_add(&producer->frame, SB_OP_PUT, key->id, size);
}

int sb_producer_expect(struct sb_producer *producer, const char *key, uint64_t version);
int sb_producer_claim(struct sb_producer *producer, const char *pattern, uint32_t flags);
void sb_producer_abort(struct sb_producer *producer);
int sb_producer_commit(struct sb_producer *producer);
int sb_producer_flush(struct sb_producer *producer, bool durable, uint64_t *lost);
int sb_producer_watched(struct sb_producer *producer, struct sb_numbered_key *key);
