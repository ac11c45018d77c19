/* The bridge's messages. docs/formats.md describes them.
 *
 * An exporter's frames form a chain: each names the generation before it. A full frame starts a new
 * stream, with its own numbers for keys. Whoever has missed a frame asks for a full frame.
 */
#pragma once

#include "base/buffer.h"

#define WIRE_MAGIC 0x67646272U /* "rbdg" */
#define WIRE_PROTOCOL 1
#define BEATS_TO_SILENCE 3 /* an exporter that has missed this many is gone */

enum wire_kind { WIRE_FULL = 1, WIRE_DELTA, WIRE_BEAT, WIRE_END };

/* A chunk of the frame's records follows. */
struct wire_head {
    uint32_t magic;
    uint16_t protocol;
    uint16_t kind;
    uint64_t exporter; /* random, for each run */
    uint64_t bus_id;
    uint64_t stream;
    uint64_t previous;
    uint64_t generation;
    uint64_t size; /* of all chunks */
    uint32_t chunk;
    uint32_t beat_ms;
};

_Static_assert(sizeof(struct wire_head) == 64, "protocol");

/* Joins chunks. All zero is empty. */
struct assembly {
    struct wire_head head;
    struct sb_buffer records;
    bool open;
};

int wire_read_head(const void *message, size_t size, struct wire_head *head);

/* Takes a message of a frame. Returns 1 once the frame is whole. -EPIPE: a chunk was lost. */
int assembly_add(struct assembly *assembly, const struct wire_head *head, const void *chunk,
                 size_t size, uint64_t limit);
