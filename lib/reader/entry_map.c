#include "reader/entry_map.h"

#include <stdlib.h>

int sb_entry_map_init(struct sb_entry_map *map, uint32_t max_slots)
{
    uint32_t count = (max_slots + SB_PAGE_ENTRIES - 1) / SB_PAGE_ENTRIES;
    map->pages = calloc(count, sizeof(struct sb_entry_page *));
    if (!map->pages)
        return sb_fail_memory();
    map->page_count = count;
    return 0;
}

void sb_entry_map_deinit(struct sb_entry_map *map)
{
    for (uint32_t i = 0; i < map->page_count; i++)
        free(map->pages[i]);
    free(map->pages);
    *map = (struct sb_entry_map){0};
}

int sb_entry_map_set(struct sb_entry_map *map, uint32_t entry, struct sb_member *member)
{
    struct sb_entry_page **page = &map->pages[entry / SB_PAGE_ENTRIES];
    if (!*page)
        *page = calloc(1, sizeof **page);
    if (!*page)
        return sb_fail_memory();
    (*page)->members[entry % SB_PAGE_ENTRIES] = member;
    return 0;
}
