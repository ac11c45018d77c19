/* The saves that follow the frames of a state file, from format 3 on. docs/formats.md describes
 * them.
 *
 * A save takes whole sectors, so writing it touches nothing that was synced. Once it is synced, a
 * seal goes behind it, and the next save overwrites that. So whatever has a valid head after it was
 * synced, and a flaw there is damage. A flaw with no such head after it is an append that a power
 * cut has interrupted, for which no flush has vouched.
 */
#pragma once

#include "stream/archive.h"

#define SB_SECTOR 512

/* The end of a file that is being appended to. */
struct sb_saves {
    int fd;
    uint64_t seed;   /* the checksum of the file's end mark */
    uint64_t offset; /* of the next save */
};

/* Empties the buffer, but for room for a head. The caller adds the records. */
int sb_save_begin(struct sb_buffer *save);

/* Writes the save, and waits for the disk. It sets errno and returns -1 if it fails. */
int sb_saves_append(struct sb_saves *saves, struct sb_buffer *save);

/* Says that all before it is on disk. */
void sb_saves_seal(const struct sb_saves *saves);
bool sb_saves_are_sealed(const struct sb_saves *saves);

/* For an archive that has given its end mark. Returns 1 for a save, and 0 at the seal.
 * -ENODATA: the file ends without a seal, and what came before is good. -EBADMSG: it is damaged. */
int sb_saves_read(struct sb_archive *archive, struct sb_records *records);
