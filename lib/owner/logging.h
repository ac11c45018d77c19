/* What the log says of a commit: which values it holds, and which keys it describes. */
#pragma once

#include "owner/store.h"

/* For a writer that starts to serve a region, whose feeds may have yet to connect. For half of the
 * log's size, every key counts as one that a feed covers. The rest keeps earlier commits. */
void sb_store_await_feeds(struct sb_store *store);

/* Passes the commit point for these entries, whose cells are pending and whose entries are
 * switched.
 */
void sb_store_log(struct sb_store *store, const uint32_t *entries, uint32_t count,
                  uint64_t generation, int64_t time_ns);

/* The same for one put of a key whose mode is 0. `change` has no flags. */
void sb_store_log_put(struct sb_store *store, struct sb_commit_head commit,
                      struct sb_change_head change);
