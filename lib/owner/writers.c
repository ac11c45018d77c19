#include "owner/writers.h"

#include "owner/store.h"

/* Places that only a user without a name can take, so that one user's names do not hide the others.
 */
enum { KEPT_FOR_USERS = 64, NO_PLACE = SB_WRITERS };

static uint32_t number_at(const struct sb_store *store, uint32_t place)
{
    return sb_atomic_load(&store->region.writers[place].number, relaxed);
}

static bool is_at(const struct sb_store *store, uint32_t place,
                  const struct snapbus_identity *identity)
{
    const struct sb_writer_entry *entry = &store->region.writers[place];
    uint32_t number = number_at(store, place);
    return number && sb_writer_place(number) == place &&
           sb_atomic_load(&entry->user, relaxed) == identity->user &&
           memcmp((const char *)entry->name, identity->name, sizeof identity->name) == 0;
}

static uint32_t find(const struct sb_store *store, const struct snapbus_identity *identity)
{
    if (is_at(store, store->writers.last, identity))
        return store->writers.last;
    uint32_t place = 0;
    while (place < SB_WRITERS && !is_at(store, place, identity))
        place++;
    return place;
}

static uint32_t find_free(const struct sb_store *store, const struct snapbus_identity *identity)
{
    uint32_t end = *identity->name ? SB_WRITERS - KEPT_FOR_USERS : SB_WRITERS;
    for (uint32_t place = 0; place < end; place++)
        if (!number_at(store, place) || store->writers.is_spare[place])
            return place;
    return NO_PLACE;
}

static void keep(struct sb_store *store, uint32_t number)
{
    if (number)
        store->writers.is_spare[sb_writer_place(number)] = false;
}

static void keep_writers_of_cells(struct sb_store *store)
{
    for (uint32_t entry = 0; entry < sb_region_entry_count(&store->region); entry++) {
        if (!store->keys[entry].shown)
            continue;
        struct sb_cells cells = sb_block_cells(store->keys[entry].shown);
        for (uint32_t i = 0; i <= cells.mask; i++)
            keep(store, sb_atomic_load(&sb_cell_of(&cells, i)->writer, relaxed));
    }
}

static void keep_writers_of_commits(struct sb_store *store)
{
    const struct sb_region *region = &store->region;
    struct sb_log_place place;
    if (!sb_log_find_mark(region, 0, &place))
        return;
    for (uint32_t size = 1; size && place.position < store->log.end;) {
        keep(store, sb_log_writer_at(region, place.position));
        size = sb_log_size_at(region, place.position);
        place.position += sb_log_span(size);
    }
}

/* Sweeps take at most a hundredth of the writer's time. */
static void sweep(struct sb_store *store)
{
    struct sb_writers *writers = &store->writers;
    int64_t start_ns = sb_now_ns();
    if (start_ns < writers->sweep_at_ns)
        return;
    for (uint32_t place = 0; place < SB_WRITERS; place++)
        writers->is_spare[place] = !writers->holds[place];
    keep_writers_of_cells(store);
    keep_writers_of_commits(store);
    writers->sweep_at_ns = start_ns + 100 * (sb_now_ns() - start_ns);
}

static uint32_t find_or_add(struct sb_store *store, const struct snapbus_identity *identity)
{
    uint32_t place = find(store, identity);
    if (place != NO_PLACE)
        return place;
    if (find_free(store, identity) == NO_PLACE)
        sweep(store);
    place = find_free(store, identity);
    if (place != NO_PLACE)
        sb_writers_write(&store->region, place, identity);
    return place;
}

uint32_t sb_store_hold_writer(struct sb_store *store, const struct snapbus_identity *identity)
{
    uint32_t place = find_or_add(store, identity);
    if (place == NO_PLACE)
        place = find_or_add(store, &(struct snapbus_identity){.user = identity->user});
    if (place == NO_PLACE)
        return 0;
    store->writers.last = place;
    store->writers.is_spare[place] = false;
    store->writers.holds[place]++;
    return number_at(store, place);
}

void sb_store_release_writer(struct sb_store *store, uint32_t number)
{
    if (number)
        store->writers.holds[sb_writer_place(number)]--;
}
