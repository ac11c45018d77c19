/* The header of state files and recordings, and their frames where they have no bundles.
 * docs/formats.md describes them. */
#pragma once

#include <stdio.h>

#include "codec/frame.h"

/* The format that this release writes, for both kinds. It reads every earlier one. */
#define SB_ARCHIVE_FORMAT 3

enum sb_archive_kind { SB_STATE_FILE = 1, SB_RECORDING };

struct sb_archive {
    FILE *file; /* the caller's; or NULL, to write to `unwritten` */
    struct sb_buffer unwritten;
    const char *path;
    enum sb_archive_kind kind;
    uint32_t format;
    uint64_t checksum; /* the seed of the next one */
    uint64_t offset;
    struct sb_buffer frame; /* the last one read */
    struct sb_buffer spare;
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

/* The rest is for bundle.c and saves.c. */
uint64_t sb_checksum(const void *data, size_t size, uint64_t seed);
int sb_archive_put(struct sb_archive *archive, const void *data, size_t size);
int sb_archive_get(struct sb_archive *archive, void *data, size_t size);

/* Appends to `archive->frame`. */
int sb_archive_get_more(struct sb_archive *archive, uint64_t size);

/* Checks a checksum that was just read, of the data from `start` on. */
int sb_archive_verify(struct sb_archive *archive, uint64_t stored, uint64_t expected,
                      uint64_t start);
int sb_archive_check_end(struct sb_archive *archive);
