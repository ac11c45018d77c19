#include "producers/syncs.h"

#include "claims/leases.h"
#include "state/saver.h"

void syncs_take_request(struct producers *all, struct producer *producer)
{
    producer->sync.wanted = sb_atomic_load(&producer->intake.ring->saves_wanted, relaxed);
    producer->sync.awaited = state_version_now(all->claims);
    if (!producer->sync.is_waiting)
        producer_list_add(&all->syncing, producer);
    producer->sync.is_waiting = true;
}

void syncs_answer(struct producers *all, struct state_version saved, int error)
{
    size_t count = producer_count(&all->syncing);
    all->syncing.size = 0;
    sb_writer_now(all->writer);
    for (size_t i = 0; i < count; i++) {
        struct producer *producer = producer_list(&all->syncing)[i];
        if (!state_version_covers(saved, producer->sync.awaited)) {
            producer_list_add(&all->syncing, producer);
            continue;
        }
        producer->sync.is_waiting = false;
        if (producer->claimant.holder)
            leases_renew(all->claims, producer->claimant.holder);
        producer->intake.ring->save_error = error;
        /* Release: pairs with the acquire load in has_reached(). */
        sb_atomic_store(&producer->intake.ring->saves_done, producer->sync.wanted, release);
        producer_wake(producer);
    }
}

int64_t syncs_drive_saver(struct producers *all, struct saver *saver, bool has_event,
                          int64_t interval_ns, int64_t now_ns)
{
    if (has_event && saver->running && saver_take_event(saver)) {
        struct state_version answered;
        int r = saver_finish(saver, &answered);
        syncs_answer(all, answered, -r);
    }
    bool is_wanted = syncs_are_waiting(all);
    if (!*saver->path || saver_is_current(saver)) {
        if (is_wanted)
            syncs_answer(all, state_version_now(all->claims), *saver->path ? 0 : ENOTSUP);
        return INT64_MAX;
    }
    int64_t due_ns = saver_due_ns(saver, interval_ns);
    if (!saver->running && !saver->is_paused && (is_wanted || now_ns >= due_ns))
        saver_start(saver);
    if (is_wanted) {
        saver_beat(saver);
        return now_ns + SAVE_HEARTBEAT_NS;
    }
    return saver->running ? INT64_MAX : due_ns;
}
