#include "wake/timer.h"

#include "region/directory.h"

enum { RECENT_ENTRIES = 256 };

void sb_wake_timer_init(struct sb_wake_timer *timer, const struct sb_region *region,
                        int64_t interval_ns)
{
    *timer = (struct sb_wake_timer){interval_ns, 0, sb_log_present(region)};
    uint64_t unwoken = interval_ns ? timer->done.generation + 1 : 0;
    sb_atomic_store(&region->header->unwoken_position, timer->done.position, relaxed);
    sb_atomic_store(&region->header->unwoken_generation, unwoken, relaxed);
}

/* The wakes for a run of commits. */
struct round {
    const struct sb_registry *registry;
    struct sb_ringing first;
    uint32_t recent[RECENT_ENTRIES]; /* entries, plus one, whose watches are woken already */
};

/* Fails if the entry's key is not known. */
static int wake_entry(void *context, struct sb_logged_change change)
{
    uint32_t entry = change.entry;
    struct round *round = context;
    const struct sb_registry *registry = round->registry;
    if (round->recent[entry % RECENT_ENTRIES] == entry + 1)
        return 0;
    round->recent[entry % RECENT_ENTRIES] = entry + 1;
    struct sb_view view;
    char key[SNAPBUS_KEY_MAX];
    if (sb_view_open(registry->server->region, entry, SB_NEWEST, &view) < 0 || !view.block)
        return -ENOENT;
    memcpy(key, view.block->key, view.key_size);
    if (!sb_view_intact(&view))
        return -ENOENT;
    const struct sb_row *row =
        sb_waker_find(registry->waker, sb_pattern_of_key(key, view.key_size));
    sb_count(&registry->header->wakes, sb_row_wake(row, round->first));
    return 0;
}

static void wake(const struct sb_registry *registry, struct sb_log_place done, uint64_t generation)
{
    struct sb_header *header = registry->header;
    struct round round = {registry, {done.generation + 1, done.position}};
    /* Pairs with the fence in arm(): the watch sees these commits, or this sees it armed.
     * Not in the weak-memory check: it takes three threads, and the check has two. */
    sb_fence(seq_cst);
    bool is_complete =
        sb_log_walk(registry->server->region, &done, generation, wake_entry, &round) == 0;
    /* Afterwards, because an entry can have got another key meanwhile. */
    bool has_deleted =
        sb_atomic_load(&header->deleted_generation, relaxed) >= round.first.generation;
    if (has_deleted)
        sb_registry_note_deletion(registry);
    if (has_deleted || !is_complete)
        sb_count(&header->wakes, sb_registry_wake_all(registry, (struct sb_ringing){0}));
}

int64_t sb_wake_timer_run(struct sb_wake_timer *timer, const struct sb_registry *registry,
                          int64_t now_ns)
{
    if (!timer->interval_ns || !registry->count)
        return INT64_MAX;
    if (now_ns < timer->due_ns)
        return timer->due_ns;
    struct sb_log_place present = sb_log_present(registry->server->region);
    if (registry->watchers && present.generation != timer->done.generation)
        wake(registry, timer->done, present.generation);
    timer->done = present;
    sb_atomic_store(&registry->header->unwoken_position, present.position, relaxed);
    /* Release: pairs with the acquire load in sb_watch_quiet_place(). Not in the weak-memory check:
     * see there. */
    sb_atomic_store(&registry->header->unwoken_generation, present.generation + 1, release);
    bool is_late = now_ns - timer->due_ns >= timer->interval_ns;
    timer->due_ns = (is_late ? now_ns : timer->due_ns) + timer->interval_ns;
    return timer->due_ns;
}
