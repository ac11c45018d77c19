/* Reads a state file of any format into memory: its frames, and the saves that were appended. */
#pragma once

#include "stream/archive.h"
#include "stream/keys.h"

struct sb_saved_state {
    /* Of struct sb_kept, with dates. A key under an ephemeral claim has SNAPBUS_EPHEMERAL. */
    struct sb_table keys;
    struct sb_origin mark;  /* of the last save */
    struct sb_buffer notes; /* the records that are not about values, as one whole save has them */
    bool lacks_seal;        /* so the last append may have been cut short, and left out */
};

/* The archive has just been opened. Deinit the state after a failure too.
 * -ENODATA: the file is cut short before its first save is whole. -EBADMSG: it is damaged. */
int sb_saved_state_read(struct sb_saved_state *state, struct sb_archive *archive);
void sb_saved_state_deinit(struct sb_saved_state *state);
