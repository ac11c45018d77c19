/* The bundles of a recording, from format 2 on. Each holds whole frames, and can be checked without
 * the bundles before it. docs/formats.md describes them. */
#pragma once

#include "stream/archive.h"

/* No bundle expands more than this, so a small file cannot take much memory. */
#define SB_EXPANSION_MAX 1024

enum sb_bundle_kind {
    SB_BUNDLE_KEYS = 0x7379654b,   /* "Keys": one frame with every key. The numbers start again. */
    SB_BUNDLE_FRAMES = 0x736d7246, /* "Frms" */
    SB_BUNDLE_MORE = 0x65726f4d,   /* "More": the recording goes on in its next part */
    SB_BUNDLE_END = 0x656e6f44,    /* "Done" */
};

struct sb_bundle_head {
    uint32_t kind;
    uint32_t compressed;
    uint64_t size;   /* of the body, a multiple of 8 */
    int64_t wall_ns; /* of its first frame */
    uint64_t checksum;
};

/* It follows the file's header. */
struct sb_part {
    uint64_t recording_id;
    uint64_t number; /* from 0 */
};

#define SB_BUNDLE_OVERHEAD (sizeof(struct sb_bundle_head) + sizeof(uint64_t))

/* Each continues the sb_archive call of that name. */
int sb_bundles_begin(struct sb_archive *archive, const struct sb_part *part);
int sb_bundles_open(struct sb_archive *archive, struct sb_part *part);

/* Makes the body of a compressed bundle. `context` starts as NULL, and is kept for the next call.
 */
int sb_bundle_compress(void **context, const struct sb_buffer *frames, struct sb_buffer *body);
void sb_bundle_free_compressor(void *context);

/* The reverse. -EMSGSIZE: the frames take more than `most` bytes. */
int sb_bundle_expand(const struct sb_buffer *body, uint64_t most, struct sb_buffer *frames);

/* Takes the head's size and checksum from `body`. */
int sb_bundle_write(struct sb_archive *archive, struct sb_bundle_head head,
                    const struct sb_buffer *body);

/* Leaves the bundle's frames in `archive->frame`. Fails as sb_archive_read() does. */
int sb_bundle_read(struct sb_archive *archive, struct sb_bundle_head *head);

/* Moves to the last SB_BUNDLE_KEYS that is before a time, if the file can seek and has one ahead.
 */
int sb_bundles_seek(struct sb_archive *archive, int64_t wall_ns);
