#include "syncs.h"

void syncs_take_request(struct producers *all, struct producer *producer)
{
    producer->saves_wanted = sb_atomic_load(&producer->ring->saves_wanted, relaxed);
    producer->awaited = state_version_now(all->claims);
    producer->awaits_save = true;
    all->wants_save = true;
}

void syncs_answer(struct producers *all, struct state_version saved, int error)
{
    all->wants_save = false;
    for (struct producer *producer = all->first; producer; producer = producer->next) {
        if (!producer->awaits_save || !state_version_covers(saved, producer->awaited)) {
            all->wants_save |= producer->awaits_save;
            continue;
        }
        producer->awaits_save = false;
        producer->ring->save_error = error;
        /* Release: pairs with the acquire load in has_reached(). */
        sb_atomic_store(&producer->ring->saves_done, producer->saves_wanted, release);
        producer_wake(producer);
    }
}
