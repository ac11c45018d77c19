/* Which member each entry of the directory holds, in memory for the members and not for the bus. */
#pragma once

#include "base/base.h"

#define SB_PAGE_ENTRIES 64

struct sb_entry_page {
    uint64_t queued; /* a bit for each entry that the present round has yet to visit */
    uint8_t heat[SB_PAGE_ENTRIES]; /* how often the log named it; 0 unless it is on the dirty
                                      list */
    struct sb_member *members[SB_PAGE_ENTRIES];
};

/* All zero is empty. */
struct sb_entry_map {
    struct sb_entry_page **pages; /* NULL for one whose entries have never had a member */
    uint32_t page_count;
};

int sb_entry_map_init(struct sb_entry_map *map, uint32_t max_slots);
void sb_entry_map_deinit(struct sb_entry_map *map);
int sb_entry_map_set(struct sb_entry_map *map, uint32_t entry, struct sb_member *member);

static inline struct sb_entry_page *sb_entry_page(const struct sb_entry_map *map, uint32_t entry)
{
    return map->pages[entry / SB_PAGE_ENTRIES];
}

static inline struct sb_member *sb_entry_map_get(const struct sb_entry_map *map, uint32_t entry)
{
    const struct sb_entry_page *page = sb_entry_page(map, entry);
    return page ? page->members[entry % SB_PAGE_ENTRIES] : NULL;
}
