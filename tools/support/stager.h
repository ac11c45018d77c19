/* Stages items that come from a file or another bus, and keeps a slot for each of their keys. */
#pragma once

#include "base/table.h"
#include "stream/items.h"

/* The caller sets the writer, and the rest to zero. */
struct stager {
    snapbus_writer *writer;
    struct sb_table keys; /* those that it has put, and not deleted */
    struct sb_memo last;  /* for the last put; its serial rises when any slot is closed */
    bool copies_capacity;
    bool copies_ttl; /* otherwise a key keeps its own */
};

/* Stages a put or a delete of `key`, in place of the item's own key. `time_ns` is on this process's
 * clock, or 0 for now. */
int stager_add(struct stager *stager, const char *key, const struct snapbus_item *item,
               int64_t time_ns);

/* The same for a put of a declaration, with `last` from after an earlier put of it. Returns 0 if
 * that no longer holds, and 1 if the put is staged. */
int stager_repeat(struct stager *stager, const struct sb_memo *memo,
                  const struct snapbus_item *item, int64_t time_ns);

/* Counts a key as put, for an item that the bus has already. */
void stager_adopt(struct stager *stager, const char *key, const struct snapbus_item *item);

/* The version of the key's last item, or 0. */
uint64_t stager_version(const struct stager *stager, const char *key);

/* Stages a delete of each key that it has put. */
int stager_delete_all(struct stager *stager);

/* Closes the slots. */
void stager_forget(struct stager *stager);

/* Says how many keys were left out because they must not outlive their claim, if any were. */
void stager_report_ephemeral(size_t count);
