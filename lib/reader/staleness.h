/* For a snapshot with SNAPBUS_NOTICE_STALE: finding the values that have turned stale. */
#pragma once

#include "reader/snapshot.h"

/* After catching up, and before the members settle. It adds those to the changes. */
void sb_snapshot_notice_stale(snapbus_snapshot *snapshot);
