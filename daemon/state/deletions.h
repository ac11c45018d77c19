/* The keys that have gone from the bus, and that a state file may still have.
 *
 * A snapshot of changes finds what was put since the last save, but not what was deleted. The loop
 * is told of that by each commit.
 */
#pragma once

#include "codec/frame.h"

/* All zero is none, while there is no file. */
struct deletions {
    struct sb_buffer records; /* each with the generation that deleted its key, the oldest first */

    /* No file, and no copy for a file, has a key that began after this generation. */
    uint64_t copied_to;
    bool is_incomplete; /* memory has run out */
};

/* For struct sb_observer. */
void deletions_note(void *context, const char *key, uint64_t since, uint64_t generation);

/* Appends a delete for each key that went after one generation, and up to another. */
int deletions_export(const struct deletions *deletions, uint64_t after, uint64_t to,
                     struct sb_buffer *out);

/* Drops those up to a generation. */
void deletions_forget(struct deletions *deletions, uint64_t to);
