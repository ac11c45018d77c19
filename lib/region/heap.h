/* The writer's allocator of blocks.
 *
 * Free chunks are kept in bins by size, and merge with their neighbours at once. Their lists live
 * in the free space itself, so that freeing in a commit allocates nothing. Nobody else reads them:
 * a successor rebuilds them from the gaps between the blocks that are in use.
 *
 * Small blocks keep together, so that they do not cut up the space that large ones leave. They take
 * the start of a chunk and large ones its end, and a large block on top of a small one leaves a
 * gap.
 */
#pragma once

#include "region/region.h"

#define SB_HEAP_BINS 128

/* An allocation needs more new pages than `page_budget`. No public call returns it. */
#define SB_NEEDS_PAGES (-EALREADY)

struct sb_heap {
    struct sb_region *region;
    int fd;
    uint64_t top;    /* all is free from here on */
    uint64_t *edges; /* a bit for each cache line: the first or last of a free chunk */
    uint64_t bins[SB_HEAP_BINS];
    bool small_on_top;

    /* For a caller that has many pages prepared by another thread. */
    uint64_t page_budget; /* in bytes */
    uint64_t wanted_top;  /* after SB_NEEDS_PAGES */
};

int sb_heap_init(struct sb_heap *heap, struct sb_region *region, int fd);
void sb_heap_deinit(struct sb_heap *heap);

/* Sizes and offsets are multiples of a cache line. If the ceiling is in the way, this returns
 * -ENOSPC and sets no message. */
int sb_heap_allocate(struct sb_heap *heap, uint64_t size, uint64_t *offset);
void sb_heap_free(struct sb_heap *heap, uint64_t offset, uint64_t size);

/* Notes a block that is in use, at or above the top. */
void sb_heap_adopt(struct sb_heap *heap, uint64_t offset, uint64_t size);

/* `offset` is the start of a block or of a free chunk. Gives the chunk's size, or else 0. */
uint64_t sb_heap_chunk_size(const struct sb_heap *heap, uint64_t offset);

/* Allocates one whole chunk, or `size` bytes at the top. */
int sb_heap_allocate_at(struct sb_heap *heap, uint64_t offset, uint64_t size);
