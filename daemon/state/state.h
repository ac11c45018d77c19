/* A consistent copy of a bus's content, and writing it to a state file.
 *
 * The first copy is whole. Once it is saved, each further copy has only what has changed since.
 */
#pragma once

#include "claims/claims.h"
#include "stream/state_file.h"

struct boot_id {
    char text[40];
};

struct boot_id boot_id(void);

/* All zero is none. */
struct state {
    snapbus_reader *reader;
    snapbus_snapshot *snapshot;
    struct sb_ancestor origin;
    uint64_t retired_version;

    /* Records of the lineage, the claims, and the copy's own origin. Deletes may be added. */
    struct sb_buffer notes;
    bool has_holders;
    uint64_t claims_version; /* of the last notes */
    struct boot_id boot;
};

bool state_is_whole(const struct state *state);

/* Whether the next copy is so small that the loop can make it. */
bool state_has_few_changes(const struct state *state);

/* Brings the keys to the present. It only reads the region in `fd`, and so runs on any thread. */
int state_copy_keys(struct state *state, int fd);

/* After that, copies what the loop owns, on the loop. The claims must be those of the keys' moment,
 * or a restore would keep ephemeral keys. */
int state_take_notes(struct state *state, const struct claims *claims);

/* Begins the file, or appends to it. The keys are gone afterwards. */
int state_save(struct state *state, struct sb_state_file *file, const char *path);
void state_deinit(struct state *state);

/* Fails if a save could never replace the file. */
int state_check_replaceable(const char *path);
