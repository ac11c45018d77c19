/* Which local keys an importer has written, so that a later run replaces no others.
 *
 * Each commit of mirrored keys also puts the importer's patterns into a note, a key beside that of
 * the link. The importer has claimed those patterns and replaced all that they cover. So a key was
 * imported if the note's patterns cover it, and its generation is not after the note's. */
#pragma once

#include "verbs/bridge/mirror.h"

/* -EEXIST, naming some, if the mirror's patterns cover keys that were not imported. */
int imported_check(const struct mirror *mirror);
