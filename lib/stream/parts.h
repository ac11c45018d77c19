/* The files of a recording: FILE, FILE.001 and so on. Only their owner may read them. */
#pragma once

#include "base/buffer.h"

/* The file name of a part, from that of the first. Free it. */
char *sb_part_path(const char *first, uint64_t number);

/* A copy of `path`; or, if that file is gone, the name of the oldest part that is left. Free it. */
char *sb_oldest_part_path(const char *path);

struct sb_parts {
    /* The caller sets these, and `fd` to -1. */
    const char *first_path;
    bool overwrites;
    uint64_t kept; /* how many parts stay; 0 for all */
    int fd;        /* -1 between two parts */

    uint64_t number;
    char *path;
    bool is_new; /* nothing of this part is synced yet */
};

/* Creates the first part. The names of later parts must be free too. */
int sb_parts_begin(struct sb_parts *parts);

/* Appends to the open part, or starts the next. A part's first bytes must hold every key. */
int sb_parts_write(struct sb_parts *parts, const struct sb_buffer *bytes);

/* Waits for the disk. After a part's first sync, the part that is one too many is deleted. */
int sb_parts_sync(struct sb_parts *parts);

/* Syncs the open part, and closes it. */
int sb_parts_end_part(struct sb_parts *parts);
void sb_parts_deinit(struct sb_parts *parts);
