#include "producers/syncs.h"

#include "claims/leases.h"
#include "state/saver.h"

/* Producers that flush in a loop would otherwise fall into two groups, each of which waits through
 * the other's sync. So a save waits this long for those that have come straight back before. */
#define GATHER_NS (300 * SB_MICROSECOND)

static void note_return(struct producers *all, struct sync *sync)
{
    if (sync->is_prompt && sync->answered_ns == all->gathering.answered_ns)
        all->gathering.expected--;
    sync->is_prompt = sb_now_ns() - sync->answered_ns < GATHER_NS;
}

bool syncs_take_request(struct producers *all, struct producer *producer)
{
    /* Acquire: pairs with the release store in ask_for_save().
     * Not in the weak-memory check: no scenario saves. */
    uint64_t wanted = sb_atomic_load(&producer->intake.ring->saves_wanted, acquire);
    if (producer_has_work(producer))
        return false;
    producer->sync.wanted = wanted;
    producer->sync.awaited = state_version_now(all->claims);
    if (!producer->sync.is_waiting) {
        producer_list_add(&all->syncing, producer);
        note_return(all, &producer->sync);
    }
    producer->sync.is_waiting = true;
    return true;
}

void syncs_answer(struct producers *all, struct state_version saved, int error)
{
    size_t count = producer_count(&all->syncing);
    all->syncing.size = 0;
    sb_writer_now(all->writer);
    all->gathering = (struct gathering){sb_now_ns()};
    for (size_t i = 0; i < count; i++) {
        struct producer *producer = producer_list(&all->syncing)[i];
        if (!state_version_covers(saved, producer->sync.awaited)) {
            producer_list_add(&all->syncing, producer);
            continue;
        }
        producer->sync.is_waiting = false;
        producer->sync.answered_ns = all->gathering.answered_ns;
        all->gathering.expected += producer->sync.is_prompt;
        if (producer->claimant.holder)
            leases_renew(all->claims, producer->claimant.holder);
        producer->intake.ring->save_error = error;
        /* Release: pairs with the acquire load in has_reached(). */
        sb_atomic_store(&producer->intake.ring->saves_done, producer->sync.wanted, release);
        producer_wake(producer);
    }
}

static bool is_gathering(const struct producers *all, int64_t now_ns)
{
    return all->gathering.expected && now_ns < all->gathering.answered_ns + GATHER_NS;
}

int64_t syncs_drive_saver(struct producers *all, struct saver *saver, bool has_event,
                          int64_t interval_ns, int64_t now_ns)
{
    struct save_outcome outcome;
    if (has_event && saver_take_event(saver, &outcome))
        syncs_answer(all, outcome.version, -outcome.result);
    bool is_wanted = syncs_are_waiting(all);
    if (!*saver->path || saver_is_current(saver)) {
        if (is_wanted)
            syncs_answer(all, state_version_now(all->claims), *saver->path ? 0 : ENOTSUP);
        return INT64_MAX;
    }
    if (is_wanted && is_gathering(all, now_ns))
        return all->gathering.answered_ns + GATHER_NS;
    int64_t due_ns = saver_due_ns(saver, interval_ns);
    if (is_wanted || now_ns >= due_ns)
        saver_start(saver, is_wanted);
    if (is_wanted) {
        saver_beat(saver);
        return now_ns + SAVE_HEARTBEAT_NS;
    }
    return saver_is_busy(saver) ? INT64_MAX : due_ns;
}
