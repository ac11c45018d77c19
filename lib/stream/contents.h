/* The keys that a state file or a recording ends with, read into memory. */
#pragma once

#include "base/table.h"
#include "stream/archive.h"

struct sb_content {
    struct sb_named named;
    struct snapbus_item item; /* its time is wall-clock time */
    _Alignas(8) char storage[];
};

struct sb_contents {
    struct sb_table table; /* of struct sb_content */
    struct sb_origin mark; /* the last one */
    enum sb_archive_kind kind;
    uint32_t format;
    struct sb_buffer notes; /* a state file's records about its bus, its claims and its boot */
};

/* Fails as sb_archive_read() does. After -ENODATA it holds what came before the cut. */
int sb_contents_read(struct sb_contents *contents, FILE *file, const char *path);
void sb_contents_deinit(struct sb_contents *contents);

static inline const struct sb_content *sb_contents_next(const struct sb_contents *contents,
                                                        const struct sb_content *content)
{
    return (const void *)sb_table_next(&contents->table, content ? &content->named : NULL);
}
