/* A consistent copy of a bus's whole content, and writing it to the state file. */
#pragma once

#include "claims/claims.h"

struct state {
    struct sb_buffer notes; /* records of the lineage, the claims, and then the copy's own origin */
    snapbus_reader *reader;
    snapbus_snapshot *snapshot;
    struct sb_ancestor origin;
    uint64_t retired_version;
};

/* Copies what the loop owns, on the loop. */
int state_begin(struct state *state, const struct claims *claims);

/* Copies the keys. It only reads the region in `fd`, and so runs on any thread. */
int state_take(struct state *state, int fd);

/* For a copy that was taken while the claims changed: brings it and them to the present, on the
 * loop. That costs only the changes since state_take(). */
int state_update(struct state *state, const struct claims *claims);
void state_deinit(struct state *state);

/* Replaces the file, or leaves it as it was. */
int state_save(const struct state *state, const char *path);

/* Fails if state_save() could never replace the file. */
int state_check_replaceable(const char *path);

struct boot_id {
    char text[40];
};

struct boot_id boot_id(void);
