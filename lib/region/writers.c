#include "region/writers.h"

_Static_assert(sizeof((struct sb_writer_entry *)0)->name == SNAPBUS_WRITER_NAME_MAX + 1, "layout");

bool sb_writers_read(const struct sb_region *region, uint64_t number,
                     struct snapbus_identity *identity)
{
    const struct sb_writer_entry *entry = &region->writers[sb_writer_place(number)];
    /* Acquire: pairs with the release store in sb_writers_write().
     * Not in the weak-memory check: no scenario asks for a name. */
    if (!number || sb_atomic_load(&entry->number, acquire) != number)
        return false;
    uint64_t name[SB_COUNT(entry->name)];
    for (size_t i = 0; i < SB_COUNT(name); i++)
        name[i] = sb_atomic_load(&entry->name[i], relaxed);
    uint32_t user = sb_atomic_load(&entry->user, relaxed);
    /* Pairs with the release fence in sb_writers_write().
     * Not in the weak-memory check: no scenario asks for a name. */
    sb_fence(acquire);
    if (sb_atomic_load(&entry->number, relaxed) != number)
        return false;
    *identity = sb_identity_of(user, (const char *)name, sizeof name);
    return true;
}

uint32_t sb_writers_write(struct sb_region *region, uint32_t place,
                          const struct snapbus_identity *identity)
{
    struct sb_writer_entry *entry = &region->writers[place];
    uint32_t uses = sb_atomic_load(&entry->number, relaxed) / SB_WRITERS;
    uint32_t number = (uses % (UINT32_MAX / SB_WRITERS) + 1) * SB_WRITERS + place;
    uint64_t name[SB_COUNT(entry->name)];
    memcpy(name, identity->name, sizeof name);
    sb_atomic_store(&entry->number, 0, relaxed);
    /* Pairs with the acquire fence in sb_writers_read().
     * Not in the weak-memory check: no scenario asks for a name. */
    sb_fence(release);
    for (size_t i = 0; i < SB_COUNT(name); i++)
        sb_atomic_store(&entry->name[i], name[i], relaxed);
    sb_atomic_store(&entry->user, identity->user, relaxed);
    /* Release: pairs with the acquire load in sb_writers_read().
     * Not in the weak-memory check: no scenario asks for a name. */
    sb_atomic_store(&entry->number, number, release);
    return number;
}
