/* Files of frames: the daemon's state, and recordings. docs/formats.md describes them. */
#pragma once

#include <stdio.h>

#include "codec/frame.h"

/* The formats that this release writes. It reads every earlier one. */
#define SB_STATE_FORMAT 2
#define SB_RECORDING_FORMAT 1

enum sb_archive_kind { SB_STATE_FILE = 1, SB_RECORDING };

struct sb_archive {
    FILE *file; /* the caller's */
    const char *path;
    enum sb_archive_kind kind;
    uint32_t format;
    uint64_t checksum; /* of the last frame, which seeds that of the next */
    uint64_t offset;
    struct sb_buffer frame; /* the last one read */
};

int sb_archive_begin(struct sb_archive *archive, FILE *file, const char *path,
                     enum sb_archive_kind kind);

/* `frame` starts with its size. */
int sb_archive_write(struct sb_archive *archive, const struct sb_buffer *frame);

/* Writes the end mark, and flushes. */
int sb_archive_end(struct sb_archive *archive);

/* -EBADMSG: it is not ours. -EPROTONOSUPPORT: it is newer. */
int sb_archive_open(struct sb_archive *archive, FILE *file, const char *path);

/* Returns 1 for a frame, and 0 at the end mark. -ENODATA: the file is cut short.
 * -EBADMSG: it is damaged. */
int sb_archive_read(struct sb_archive *archive, struct sb_records *records);
void sb_archive_deinit(struct sb_archive *archive);
