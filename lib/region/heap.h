/* The writer's allocator of blocks.
 *
 * Free chunks are kept in bins by size, and merge with their neighbours at once. Their lists live
 * in the free space itself, so that freeing in a commit allocates nothing. Nobody else reads them:
 * a successor rebuilds them from the gaps between the blocks that are in use.
 */
#pragma once

#include "region/region.h"

#define SB_HEAP_BINS 128

struct sb_heap {
    struct sb_region *region;
    int fd;
    uint64_t top;    /* all is free from here on */
    uint64_t *edges; /* a bit for each cache line: the first or last of a free chunk */
    uint64_t bins[SB_HEAP_BINS];
};

int sb_heap_init(struct sb_heap *heap, struct sb_region *region, int fd);
void sb_heap_deinit(struct sb_heap *heap);

/* Sizes and offsets are multiples of a cache line. */
int sb_heap_allocate(struct sb_heap *heap, uint64_t size, uint64_t *offset);
void sb_heap_free(struct sb_heap *heap, uint64_t offset, uint64_t size);

/* Notes a block that is in use, at or above the top. */
void sb_heap_adopt(struct sb_heap *heap, uint64_t offset, uint64_t size);
