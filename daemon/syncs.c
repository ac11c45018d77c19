#include "syncs.h"

void syncs_take_request(struct producers *all, struct producer *producer)
{
    producer->saves_wanted = sb_atomic_load(&producer->ring->saves_wanted, relaxed);
    producer->awaited = state_version_now(all->claims);
    if (!producer->awaits_save)
        producer_list_add(&all->syncing, producer);
    producer->awaits_save = true;
    all->wants_save = true;
}

void syncs_answer(struct producers *all, struct state_version saved, int error)
{
    size_t count = producer_count(&all->syncing);
    all->syncing.size = 0;
    for (size_t i = 0; i < count; i++) {
        struct producer *producer = producer_list(&all->syncing)[i];
        if (!state_version_covers(saved, producer->awaited)) {
            producer_list_add(&all->syncing, producer);
            continue;
        }
        producer->awaits_save = false;
        producer->ring->save_error = error;
        /* Release: pairs with the acquire load in has_reached(). */
        sb_atomic_store(&producer->ring->saves_done, producer->saves_wanted, release);
        producer_wake(producer);
    }
    all->wants_save = all->syncing.size != 0;
}
