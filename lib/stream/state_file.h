/* Writes a snapshot as a state file. */
#pragma once

#include "codec/frame.h"

struct sb_state_file {
    snapbus_snapshot *snapshot;
    int64_t wall_offset_ns;
    struct sb_origin mark;
    struct sb_buffer notes; /* records for the first frame */
    /* Otherwise the caller has locked the path, and PATH.tmp is its own to replace. */
    bool is_one_off;
    bool omits_ephemeral; /* for a file that has no claims to take those keys away again */
};

/* Replaces the file and waits for the disk, or leaves it as it was. Only its owner may read it. */
int sb_state_file_write(const struct sb_state_file *state, const char *path);
