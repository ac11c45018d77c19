#include "wake/timer.h"

#include "region/directory.h"
#include "region/journal.h"

enum { RECENT_ENTRIES = 256 };

void sb_wake_timer_init(struct sb_wake_timer *timer, const struct sb_region *region,
                        int64_t interval_ns)
{
    *timer = (struct sb_wake_timer){interval_ns, 0, sb_region_generation(region)};
    uint64_t unwoken = interval_ns ? timer->generation + 1 : 0;
    sb_atomic_store(&region->header->unwoken_generation, unwoken, relaxed);
}

/* Returns false if the entry's key is not known. */
static bool wake_entry(const struct sb_registry *registry, uint32_t entry, uint64_t first)
{
    struct sb_view view;
    char key[SNAPBUS_KEY_MAX];
    if (sb_view_open(registry->server->region, entry, SB_NEWEST, &view) < 0 || !view.block)
        return false;
    memcpy(key, view.block->text, view.key_size);
    if (!sb_view_intact(&view))
        return false;
    const struct sb_row *row =
        sb_waker_find(registry->waker, sb_pattern_of_key(key, view.key_size));
    sb_count(&registry->header->wakes, sb_row_wake(row, first));
    return true;
}

/* For the commits after `done`, up to `generation`. Returns false if it has missed any key. */
static bool wake_by_journal(const struct sb_registry *registry, uint64_t done, uint64_t generation)
{
    const struct sb_region *region = registry->server->region;
    uint32_t recent[RECENT_ENTRIES] = {0};
    uint64_t start = sb_journal_seek(region, done);
    uint64_t end = sb_journal_end(region);
    if (sb_journal_lapped(region, start))
        return false;
    uint32_t entry;
    for (uint64_t at = start; at != end && sb_journal_read(region, at, generation, &entry); at++) {
        if (recent[entry % RECENT_ENTRIES] == entry + 1)
            continue;
        recent[entry % RECENT_ENTRIES] = entry + 1;
        if (!wake_entry(registry, entry, done + 1))
            return false;
    }
    return !sb_journal_lapped(region, start);
}

static void wake(const struct sb_registry *registry, uint64_t done, uint64_t generation)
{
    struct sb_header *header = registry->header;
    /* Pairs with the fence in arm(): the watch sees these commits, or this sees it armed.
     * Not in the weak-memory check: it takes three threads, and the check has two. */
    sb_fence(seq_cst);
    bool is_complete = wake_by_journal(registry, done, generation);
    /* Afterwards, because an entry can have got another key meanwhile. */
    bool has_deleted = sb_atomic_load(&header->deleted_generation, relaxed) > done;
    if (has_deleted)
        sb_registry_note_deletion(registry);
    if (has_deleted || !is_complete)
        sb_count(&header->wakes, sb_registry_wake_all(registry));
}

int64_t sb_wake_timer_run(struct sb_wake_timer *timer, const struct sb_registry *registry,
                          int64_t now_ns)
{
    if (!timer->interval_ns || !registry->count)
        return INT64_MAX;
    if (now_ns < timer->due_ns)
        return timer->due_ns;
    uint64_t generation = sb_region_generation(registry->server->region);
    if (registry->watchers && generation != timer->generation)
        wake(registry, timer->generation, generation);
    timer->generation = generation;
    /* Release: pairs with the acquire load in skip_quiet_commits(). Not in the weak-memory check:
     * see there. */
    sb_atomic_store(&registry->header->unwoken_generation, generation + 1, release);
    bool is_late = now_ns - timer->due_ns >= timer->interval_ns;
    timer->due_ns = (is_late ? now_ns : timer->due_ns) + timer->interval_ns;
    return timer->due_ns;
}
