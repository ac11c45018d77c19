/* Bringing a bus back, into a region that is new and not yet published. */
#pragma once

#include "state/state.h"

/* From a copy in memory, which lacks nothing. */
int restore_from_memory(const struct state *state, snapbus_writer *writer);

/* Checks the file. If the region is new, restores from it, and appends its notes to `notes`.
 * Otherwise keeps the file under another name if it has something that the bus may lack. `final`
 * names the save after which the last daemon stopped, or is all zero. Returns 1 if the file was
 * saved from an earlier bus than this one. -ENOENT: there is no file. */
int restore_from_file(const char *path, snapbus_writer *writer, const struct sb_ancestor *final,
                      struct sb_buffer *notes);

/* After a restore from a file that may lack commits, versions go on from at least this much higher.
 * So the daemon saves before it has made this many commits since the last save. */
#define VERSION_GAP (UINT64_C(1) << 36)
