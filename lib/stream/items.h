/* Turns the records of a stream of frames back into the items that a reader saw. */
#pragma once

#include "stream/numbered.h"

/* In a recording of several buses, a key has its bus's name and a slash before it. */
#define SB_STREAM_KEY_MAX (SNAPBUS_NAME_MAX + 1 + SNAPBUS_KEY_MAX)

/* What the caller has worked out about a declaration, to save looking its key up again. */
struct sb_memo {
    void *pointer; /* NULL at first */
    uint64_t serial;
};

/* All zero is a new stream. */
struct sb_items {
    struct sb_buffer declared; /* by number */
    struct sb_origin origin;   /* of the next put */
    uint64_t skipped;          /* before the next put */
    int64_t ttl_ns;            /* of the next declaration */
    struct snapbus_identity writer;
    bool knows_writer;
    struct sb_memo *memo; /* of the last put */
};

/* -EBADMSG unless the text is a pattern, or a key with its bus's name. */
int sb_stream_pattern_check(const char *text);

/* Takes a record about keys. Returns 1 if it is a put or a delete, and fills in `item`. That is
 * valid until the next call, and has the stream's time. A delete's key may be a pattern.
 * -EBADMSG: the record is not valid, or is of another kind. */
int sb_items_take(struct sb_items *items, const struct sb_record *record,
                  struct snapbus_item *item);

/* Also starts a new stream. */
void sb_items_deinit(struct sb_items *items);
