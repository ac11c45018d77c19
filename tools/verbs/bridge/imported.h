/* Which local keys an importer has written, so that a later run replaces no others.
 *
 * Each commit of mirrored keys also puts the importer's patterns into a note, a key beside that of
 * the link. The importer has claimed those patterns and replaced all that they cover. So a key was
 * imported if the note's patterns cover it, and its generation is not after the note's. The note
 * also keeps the patterns and the last generation of each earlier run whose keys are still there.
 */
#pragma once

#include "verbs/bridge/mirror.h"

/* Composes the note that the mirror writes with each commit. Unless `may_replace` is set, it fails
 * with -EEXIST if the mirror would replace a key that no earlier run has imported. */
int imported_review(struct mirror *mirror, bool may_replace);
