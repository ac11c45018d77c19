/* The numbers that stand for a producer's keys in its frames, and the records that declare them.
 *
 * A closed key keeps its number and its declaration for as long as a commit that used it may still
 * have to be sent.
 */
#pragma once

#include "codec/frame.h"

/* What the daemon is told of a slot, besides its key and its type. */
struct sb_slot_terms {
    struct sb_declaration declaration;
    int64_t ttl_ns;
    bool keeps_type;
};

struct sb_numbered_key {
    struct sb_numbered_key *next; /* among the closed ones */
    uint32_t id;
    bool watched;
    uint64_t watches;        /* the version of the bus's watches for which `watched` holds */
    uint64_t declared_after; /* how many commits the producer had made */
    uint64_t last_commit;    /* once it is closed: no later commit uses it */
    struct sb_slot_terms terms;
    const char *type; /* "" for the key's own */
    char key[];
};

/* All zero is empty. */
struct sb_key_numbers {
    struct sb_buffer keys;     /* by number; NULL for one that is free */
    struct sb_buffer free_ids; /* has room for every number */
    struct sb_numbered_key *first_closed;
    struct sb_numbered_key *last_closed;

    /* Declarations and closes that the daemon has not been sent. They go with the next frame. */
    struct sb_buffer records;
    uint32_t closes;     /* among those */
    bool must_redeclare; /* `records` is not complete */
};

int sb_key_numbers_open(struct sb_key_numbers *numbers, const char *key, const char *type,
                        const struct sb_slot_terms *terms, struct sb_numbered_key **opened);

/* The commits up to `settled` are those that will not be sent again. Set `last_commit` first. */
void sb_key_numbers_close(struct sb_key_numbers *numbers, struct sb_numbered_key *key,
                          uint64_t settled);
void sb_key_numbers_release(struct sb_key_numbers *numbers, uint64_t settled);

/* Makes `records` complete, for the next frame; and empties it once that is sent. */
int sb_key_numbers_prepare(struct sb_key_numbers *numbers);
void sb_key_numbers_sent(struct sb_key_numbers *numbers);

/* Appends the records that tell a new daemon about every number. */
int sb_key_numbers_declare_all(const struct sb_key_numbers *numbers, struct sb_buffer *out);
void sb_key_numbers_deinit(struct sb_key_numbers *numbers);

/* The most that one frame of declarations takes, so that any bus accepts it. */
#define SB_DECLARATION_BYTES (SB_FRAME_SLACK / 4)

/* Makes a frame of about that many bytes from the first of these records, which are the caller's
 * own, and leaves it the rest. */
int sb_declarations_take_frame(struct sb_records *records, struct sb_buffer *frame);
