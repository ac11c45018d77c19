/* A feed's events as text, so that a test can say in one line what it expects. */
#pragma once

#include "support/handles.h"

/* Takes every event that the feed has now. Each is a word, and " | " ends a commit:
 *
 *     KEY=SEED   a put of a self-checking value; KEY:=SEED if it changes the type
 *     -KEY       a deletion
 *     state      a whole state follows
 *     gap(A-B)   a gap; gap(KEY@VERSION) for one version
 */
const char *drain(snapbus_feed *feed);
