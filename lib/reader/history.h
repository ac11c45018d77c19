/* Finding an older version of a key. `opened` is the newest version, from sb_view_newest(). Each
 * call moves it back to the one that was asked for, or returns false. */
#pragma once

#include "reader/key.h"

bool sb_history_open_at_version(const snapbus_key *key, uint64_t version,
                                struct snapbus_info *opened);
bool sb_history_open_at_time(const snapbus_key *key, int64_t time_ns, struct snapbus_info *opened);

/* The oldest one above `version`. */
bool sb_history_open_after(const snapbus_key *key, uint64_t version, struct snapbus_info *opened);
