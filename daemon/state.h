/* A bus's whole content: out to a file or to memory, and back into a new region. */
#pragma once

#include "writer/writer.h"

/* A consistent copy of a bus. */
struct state {
    snapbus_reader *reader;
    snapbus_snapshot *snapshot;
    uint64_t generation;
    uint64_t retired_version;
    int64_t wall_offset_ns;
};

/* Only reads the region in `fd`, and so runs on any thread. */
int state_take(struct state *state, int fd);
void state_deinit(struct state *state);

/* Replaces the file, or leaves it as it was. */
int state_save(const struct state *state, const char *path);

/* Fills a region that is new and not yet published. */
int state_restore(const struct state *state, snapbus_writer *writer);

/* Checks the file, and restores from it if the region is new. Returns 1 if the file and the region
 * then hold the same. -ENOENT: there is no file. */
int state_load(const char *path, snapbus_writer *writer);
