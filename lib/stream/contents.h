/* The keys that a state file or a recording ends with, read into memory. */
#pragma once

#include "stream/archive.h"
#include "stream/keys.h"

/* What to say of a file that `lacks_seal`, after its name. */
#define SB_LACKS_SEAL                                                                              \
    "ends early, as after a power cut or a broken copy: its last whole save counts"

struct sb_contents {
    struct sb_table keys;  /* of struct sb_kept, with wall-clock times */
    struct sb_origin mark; /* the last one */
    enum sb_archive_kind kind;
    uint32_t format;
    struct sb_buffer notes; /* a state file's records that are not about values */
    bool lacks_seal;        /* as in struct sb_saved_state */
};

/* Fails as a playback does. After -ENODATA it holds what came before the cut. */
int sb_contents_read(struct sb_contents *contents, const char *path);
void sb_contents_deinit(struct sb_contents *contents);
