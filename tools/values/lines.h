/* The lines that `load` takes: each is one slot, or a frame of them. */
#pragma once

#include "values/input.h"

enum slot_field { KEY, TYPE, VALUE, RAW, DELETED, DEPTH, MAX_AGE, TTL, SLOT_FIELDS };

struct line_reader {
    struct input input;
    uint64_t line;                   /* on which the object or slot at hand began */
    struct json fields[SLOT_FIELDS]; /* those that the slot lacks have no tree */
    struct json other;

    /* Called for each slot. Its key is valid, and it has a value unless it is deleted. */
    int (*take)(void *context, const struct json fields[SLOT_FIELDS]);
    void *context;
};

/* Reads one object, up to the end of its line. Returns 1, or 0 at the end of the input. A failure
 * names the line and the key. */
int line_read(struct line_reader *reader);
void line_reader_deinit(struct line_reader *reader);
