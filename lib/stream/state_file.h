/* Writes a snapshot as a state file, and appends later changes to it. */
#pragma once

#include <limits.h>

#include "stream/saves.h"

/* What is written. For an append, the snapshot has only the keys that have changed. */
struct sb_state_content {
    snapbus_snapshot *snapshot;
    int64_t wall_offset_ns;
    struct sb_origin mark;
    struct sb_buffer notes; /* records that go before the keys */
    bool has_holders;       /* for an append: those in the notes replace the earlier ones */
    bool omits_ephemeral;   /* for a file that has no claims to take those keys away again */
};

/* Only its owner may read it. It starts as SB_NO_STATE_FILE. */
struct sb_state_file {
    struct sb_saves saves;
    const char *path;
    char temporary[PATH_MAX + 8]; /* its name until it is installed, and then empty */
    uint64_t base_size;           /* without the saves */
};

#define SB_NO_STATE_FILE ((struct sb_state_file){.saves.fd = -1})

/* Writes PATH.tmp, and waits for the disk. The caller has locked the path. Close the file after a
 * failure too. */
int sb_state_file_begin(struct sb_state_file *file, const struct sb_state_content *content,
                        const char *path);

/* Puts it in the place of PATH. */
int sb_state_file_install(struct sb_state_file *file);

/* Waits for the disk. The caller then seals `saves`. After a failure the file takes no more.
 * -ESTALE: somebody has removed, replaced or changed the file. */
int sb_state_file_append(struct sb_state_file *file, const struct sb_state_content *content);

/* Removes a file that was not installed. */
void sb_state_file_close(struct sb_state_file *file);

/* Replaces a file that nobody has locked and waits for the disk, or leaves it as it was. */
int sb_state_file_write(const struct sb_state_content *content, const char *path);
