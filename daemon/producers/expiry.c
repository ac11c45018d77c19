#include "producers/expiry.h"

#include <stdlib.h>

enum { KEYS_A_COMMIT = 256 };

/* Keys that are over within the same millisecond go in one commit. */
static int64_t end_of_life(int64_t time_ns, int64_t ttl_ns)
{
    int64_t end_ns = SB_MAX(sb_time_add(time_ns, ttl_ns), 1);
    return end_ns + SB_MILLISECOND - 1 - (end_ns - 1) % SB_MILLISECOND;
}

static int schedule(struct expiry *expiry, uint32_t entry, int64_t due_ns)
{
    return deadlines_add(&expiry->looks, (struct deadline){due_ns, &expiry->places[entry]});
}

int expiry_note(struct expiry *expiry, uint32_t entry, int64_t time_ns)
{
    int64_t ttl_ns = sb_writer_ttl_ns(expiry->writer, entry);
    if (!ttl_ns)
        return 0;
    expiry->noted++;
    return schedule(expiry, entry, end_of_life(time_ns, ttl_ns));
}

/* Returns 0 for a key that lives for ever. A value without a time is always new. */
static int64_t end_of_key(const struct expiry *expiry, uint32_t entry, int64_t now_ns)
{
    int64_t ttl_ns = sb_writer_ttl_ns(expiry->writer, entry);
    int64_t time_ns;
    if (!ttl_ns || !sb_writer_newest_ns(expiry->writer, entry, &time_ns))
        return 0;
    return end_of_life(time_ns ? SB_MIN(time_ns, now_ns) : now_ns, ttl_ns);
}

static void commit_some(struct expiry *expiry, int64_t until_ns)
{
    for (int i = 0; i < KEYS_A_COMMIT && expiry_next_ns(expiry) <= until_ns; i++) {
        uint32_t entry = (uint32_t)(deadlines_take(&expiry->looks).place - expiry->places);
        int64_t end_ns = end_of_key(expiry, entry, until_ns);
        if (end_ns > until_ns)
            schedule(expiry, entry, end_ns);
        else if (end_ns)
            sb_writer_delete_entry(expiry->writer, entry);
    }
    snapbus_commit(expiry->writer);
}

void expiry_step(struct expiry *expiry, int64_t until_ns)
{
    size_t commits = 1 + 2 * expiry->noted / KEYS_A_COMMIT;
    expiry->noted = 0;
    for (; commits && expiry_next_ns(expiry) <= until_ns; commits--)
        commit_some(expiry, until_ns);
}

int expiry_init(struct expiry *expiry, snapbus_writer *writer)
{
    const struct sb_region *region = sb_writer_region(writer);
    *expiry = (struct expiry){.writer = writer};
    expiry->places = calloc(region->max_slots, sizeof *expiry->places);
    if (!expiry->places)
        return sb_fail_memory();
    int64_t now_ns = sb_writer_now(writer);
    for (uint32_t entry = 0; entry < sb_region_entry_count(region); entry++) {
        int64_t end_ns = end_of_key(expiry, entry, now_ns);
        if (end_ns && schedule(expiry, entry, end_ns) < 0)
            return -ENOMEM;
    }
    return 0;
}

void expiry_deinit(struct expiry *expiry)
{
    sb_buffer_free(&expiry->looks.heap);
    free(expiry->places);
    expiry->places = NULL;
}
