/* A writer that laps the log at a chosen point within a refresh. */
#include "reader/snapshot.h"
#include "reader/visit.h"
#include "support/suite.h"

SUITE(laps);

enum { KEYS = 2000, LAP = 300 };

static snapbus_slot *slots[KEYS];
static bool writes_in_sweep;
static bool laps_in_walk;

static void publish(uint64_t key, int count)
{
    while (count--)
        OK(snapbus_publish(slots[key], &key, sizeof key));
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*,readability-identifier-naming): for --wrap. */
__typeof__(sb_visit) __real_sb_visit, __wrap_sb_visit;
__typeof__(sb_take_from_log) __real_sb_take_from_log, __wrap_sb_take_from_log;

int __wrap_sb_visit(snapbus_snapshot *snapshot, const uint32_t *entries, size_t count, uint64_t at)
{
    if (writes_in_sweep && count > KEYS / 2) {
        writes_in_sweep = false;
        publish(1, 1);
    }
    return __real_sb_visit(snapshot, entries, count, at);
}

size_t __wrap_sb_take_from_log(snapbus_snapshot *snapshot, uint64_t start,
                               struct sb_logged_change *changes, size_t count)
{
    if (laps_in_walk) {
        laps_in_walk = false;
        publish(7, LAP);
    }
    return __real_sb_take_from_log(snapshot, start, changes, count);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-*,readability-identifier-naming) */

Test(laps, a_key_that_was_visited_does_not_keep_the_bytes_that_have_overwritten_its_change)
{
    snapbus_writer *writer = OWN(.log_size = 4096);
    for (uint64_t key = 0; key < KEYS; key++) {
        OK(snapbus_declare(writer, text("k%" PRIu64, key), "u64", NULL, &slots[key]));
        publish(key, 1);
    }
    snapbus_snapshot *snapshot = SNAPSHOT(READER(), "*");
    OK(snapbus_snapshot_refresh(snapshot));
    publish(7, LAP);
    writes_in_sweep = true;
    OK(snapbus_snapshot_refresh(snapshot));
    publish(1, 1);
    laps_in_walk = true;
    OK(snapbus_snapshot_refresh(snapshot));
    CHECK(!laps_in_walk);
    const struct snapbus_item *item = snapbus_snapshot_find(snapshot, "k1");
    EQ(payload_seed(item->value), 1);
    EQ(item->info.version, item->info.first_version + 2);
    for (int key = 0; key < KEYS; key++)
        snapbus_slot_close(slots[key]);
}
