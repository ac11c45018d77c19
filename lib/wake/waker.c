#include "wake/waker.h"

#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

static struct sb_listener *follow(const sb_link *link)
{
    /* Acquire: pairs with the release store in point(). */
    uintptr_t listener = sb_atomic_load(link, acquire);
    return (struct sb_listener *)listener; /* NOLINT(performance-no-int-to-ptr): an address. */
}

static void point(sb_link *link, struct sb_listener *listener)
{
    /* Release: pairs with the acquire load in follow(). */
    sb_atomic_store(link, (uintptr_t)listener, release);
    if (listener)
        listener->place = link;
}

static struct sb_row *add_row(struct sb_tree *tree, struct sb_pattern pattern)
{
    struct sb_row *row = malloc(sizeof *row + pattern.size);
    struct sb_branch *branch = malloc(sizeof *branch);
    if (!row || !branch) {
        free(row);
        free(branch);
        return NULL;
    }
    *row = (struct sb_row){.pattern = {row->text, pattern.size, pattern.prefix}, .tree = tree};
    memcpy(row->text, pattern.text, pattern.size);
    sb_tree_insert(tree, &row->pattern, branch);
    return row;
}

int sb_waker_add(struct sb_tree *tree, struct sb_listener *listener, struct sb_pattern pattern,
                 const struct sb_bell *bell, bool is_viewer)
{
    struct sb_row *row = (struct sb_row *)sb_tree_find(tree, pattern);
    if (!row)
        row = add_row(tree, pattern);
    if (!row)
        return sb_fail_memory();
    listener->row = row;
    listener->bell = bell;
    listener->is_viewer = is_viewer;
    point(&listener->next, follow(&row->listeners));
    point(&row->listeners, listener);
    sb_atomic_store(&row->viewers, sb_atomic_load(&row->viewers, relaxed) + is_viewer, relaxed);
    return 0;
}

void sb_waker_remove(struct sb_waker *waker, struct sb_listener *listener)
{
    struct sb_row *row = listener->row;
    point(listener->place, follow(&listener->next));
    sb_atomic_store(&row->viewers, sb_atomic_load(&row->viewers, relaxed) - listener->is_viewer,
                    relaxed);
    if (follow(&row->listeners))
        return;
    row->branch = sb_tree_remove(row->tree, &row->pattern);
    row->next_removed = waker->removed;
    waker->removed = row;
}

void sb_waker_share(struct sb_waker *waker)
{
    long r = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    waker->sharing = r == 0 ? SB_SHARED_BY_MEMBARRIER : SB_SHARED_BY_FENCES;
}

/* Keys keep its low half, in which 0 means that there has never been a watch. */
static uint64_t next_serial(const struct sb_waker *waker)
{
    uint64_t serial = sb_atomic_load(&waker->serial, relaxed) + 1;
    return (uint32_t)serial ? serial : serial + 1;
}

void sb_waker_publish(struct sb_waker *waker)
{
    /* Sequentially consistent: pairs with the load of the serial in sb_waker_enter(). Either that
     * sees the new serial, or this sees it busy. */
    sb_atomic_store(&waker->serial, next_serial(waker), seq_cst);
    /* Pairs with sb_commit_may_be_watched(): a commit sees the new serial, or the new watch sees
     * the commit. */
    if (waker->sharing == SB_SHARED_BY_MEMBARRIER)
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);

    /* Sequentially consistent: pairs with the store in sb_waker_enter(). */
    uint64_t busy = sb_atomic_load(&waker->busy, seq_cst);
    /* Acquire: pairs with the release store in sb_waker_leave(). */
    while (busy % 2 && sb_atomic_load(&waker->busy, acquire) == busy)
        nanosleep(&(struct timespec){.tv_nsec = 20 * SB_MICROSECOND}, NULL);
    while (waker->removed) {
        struct sb_row *row = waker->removed;
        waker->removed = row->next_removed;
        free(row->branch);
        free(row);
    }
}

static bool add_count(void *context, struct sb_pattern *leaf)
{
    *(uint32_t *)context += sb_atomic_load(&((const struct sb_row *)leaf)->viewers, relaxed);
    return false;
}

uint32_t sb_waker_count_viewers(const struct sb_waker *waker, struct sb_pattern key)
{
    uint32_t count = 0;
    sb_tree_visit_covering(&waker->rows, key, add_count, &count);
    sb_tree_visit_covering(&waker->feeds, key, add_count, &count);
    return count;
}

static bool take_first(void *context, struct sb_pattern *leaf)
{
    (void)context;
    return leaf;
}

bool sb_waker_has_feed(const struct sb_waker *waker, struct sb_pattern key)
{
    return sb_tree_visit_covering(&waker->feeds, key, take_first, NULL);
}

static bool note_deletion(void *generation, struct sb_pattern *leaf)
{
    const struct sb_row *row = (const struct sb_row *)leaf;
    /* Relaxed: the commit point orders these. */
    for (struct sb_listener *each = follow(&row->listeners); each; each = follow(&each->next))
        sb_atomic_store(sb_bell_note(each->bell->word, SB_BELL_DELETION), *(uint64_t *)generation,
                        relaxed);
    return false;
}

void sb_waker_tell_feeds(const struct sb_waker *waker, struct sb_pattern key, uint64_t generation)
{
    sb_tree_visit_covering(&waker->feeds, key, note_deletion, &generation);
}

uint32_t sb_waker_enter(struct sb_waker *waker)
{
    /* Sequentially consistent: pairs with the first load of `busy` in sb_waker_publish(). */
    sb_atomic_store(&waker->busy, sb_atomic_load(&waker->busy, relaxed) + 1, seq_cst);
    /* Sequentially consistent: pairs with the store of the serial in sb_waker_publish(). */
    return (uint32_t)sb_atomic_load(&waker->serial, seq_cst);
}

void sb_waker_leave(struct sb_waker *waker)
{
    /* Release: pairs with the loads of `busy` in sb_waker_publish(). */
    sb_atomic_store(&waker->busy, sb_atomic_load(&waker->busy, relaxed) + 1, release);
}

static bool link_row(void *context, struct sb_pattern *leaf)
{
    const struct sb_row **narrowest = context;
    struct sb_row *row = (struct sb_row *)leaf;
    row->wider = *narrowest;
    *narrowest = row;
    return false;
}

const struct sb_row *sb_waker_find(const struct sb_waker *waker, struct sb_pattern key)
{
    const struct sb_row *narrowest = NULL;
    sb_tree_visit_covering(&waker->rows, key, link_row, &narrowest);
    return narrowest;
}

void sb_row_note_deletion(const struct sb_row *row)
{
    for (; row; row = row->wider)
        for (struct sb_listener *each = follow(&row->listeners); each; each = follow(&each->next))
            sb_bell_give_notice(each->bell);
}

uint32_t sb_row_wake(const struct sb_row *row, struct sb_ringing ringing)
{
    uint32_t woken = 0;
    for (; row; row = row->wider)
        for (struct sb_listener *each = follow(&row->listeners); each; each = follow(&each->next))
            woken += sb_bell_wake(each->bell, ringing);
    return woken;
}
