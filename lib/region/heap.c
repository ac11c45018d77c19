#include "region/heap.h"
#include "base/memory.h"

#include <sys/mman.h>

/* At the start of a free chunk. Its last eight bytes repeat the size. */
struct chunk {
    uint64_t size;
    uint64_t next;
    uint64_t previous;
};

enum { EXACT_BINS = 16, QUICK_TRIES = 8, LARGE = 16 << 10, WIDEST_GAP = 64 << 10 };

static struct chunk *chunk_at(const struct sb_heap *heap, uint64_t offset)
{
    return sb_region_at(heap->region, offset);
}

static uint64_t *size_before(const struct sb_heap *heap, uint64_t end)
{
    return sb_region_at(heap->region, end - sizeof(uint64_t));
}

/* A bin for each small size, then four for each doubling. */
static unsigned bin_of(uint64_t size)
{
    uint64_t lines = size / SB_LINE;
    if (lines < EXACT_BINS)
        return (unsigned)lines;
    unsigned bits = 63 - (unsigned)__builtin_clzll(lines);
    return SB_MIN(4 * bits + (unsigned)(lines >> (bits - 2) & 3), SB_HEAP_BINS - 1U);
}

static bool is_edge(const struct sb_heap *heap, uint64_t offset)
{
    return heap->edges[offset / SB_LINE / 64] >> (offset / SB_LINE % 64) & 1;
}

static void flip_edges(struct sb_heap *heap, uint64_t offset, uint64_t size)
{
    uint64_t first = offset / SB_LINE;
    uint64_t last = first + size / SB_LINE - 1;
    heap->edges[first / 64] ^= UINT64_C(1) << first % 64;
    if (last != first)
        heap->edges[last / 64] ^= UINT64_C(1) << last % 64;
}

static void add_chunk(struct sb_heap *heap, uint64_t offset, uint64_t size)
{
    uint64_t *bin = &heap->bins[bin_of(size)];
    *chunk_at(heap, offset) = (struct chunk){.size = size, .next = *bin};
    *size_before(heap, offset + size) = size;
    if (*bin)
        chunk_at(heap, *bin)->previous = offset;
    *bin = offset;
    flip_edges(heap, offset, size);
}

static uint64_t take_chunk(struct sb_heap *heap, uint64_t offset)
{
    struct chunk chunk = *chunk_at(heap, offset);
    if (chunk.previous)
        chunk_at(heap, chunk.previous)->next = chunk.next;
    else
        heap->bins[bin_of(chunk.size)] = chunk.next;
    if (chunk.next)
        chunk_at(heap, chunk.next)->previous = chunk.previous;
    flip_edges(heap, offset, chunk.size);
    return chunk.size;
}

/* Only the first bin can hold chunks that are too small. */
static uint64_t find_chunk(const struct sb_heap *heap, uint64_t size, uint64_t tries)
{
    unsigned bin = bin_of(size);
    for (uint64_t at = heap->bins[bin]; at && tries--; at = chunk_at(heap, at)->next)
        if (chunk_at(heap, at)->size >= size)
            return at;
    while (++bin < SB_HEAP_BINS)
        if (heap->bins[bin])
            return heap->bins[bin];
    return 0;
}

static size_t edges_size(uint64_t length)
{
    return (size_t)(length / SB_LINE / 64 + 1) * sizeof(uint64_t);
}

static int lock_edges(const struct sb_heap *heap, uint64_t length)
{
    return heap->region->locks ? sb_lock_memory(heap->edges, edges_size(length)) : 0;
}

static int raise_top(struct sb_heap *heap, uint64_t size)
{
    struct sb_region *region = heap->region;
    if (size > region->length - heap->top)
        return -ENOSPC;
    uint64_t top = heap->top + size;
    uint64_t backed = sb_atomic_load(&region->header->backed, relaxed);
    if (top > backed && top - backed > heap->page_budget) {
        heap->wanted_top = top;
        return SB_NEEDS_PAGES;
    }
    int r = top > backed ? lock_edges(heap, SB_MIN(top + SB_BACKING_STEP, region->length)) : 0;
    if (r < 0)
        return r;
    r = sb_region_back(region, heap->fd, top);
    if (r < 0)
        return r;
    uint64_t added = sb_atomic_load(&region->header->backed, relaxed) - backed;
    heap->page_budget -= SB_MIN(added, heap->page_budget);
    heap->top = top;
    return 0;
}

static int take_from_top(struct sb_heap *heap, uint64_t size, uint64_t *offset)
{
    uint64_t start = heap->top;
    uint64_t gap = 0;
    if (size >= LARGE && heap->small_on_top)
        gap = SB_MIN(sb_round_up(size / 16, SB_LINE), (uint64_t)WIDEST_GAP);
    int r = raise_top(heap, gap + size);
    if (r < 0 && r != SB_NEEDS_PAGES && gap) {
        gap = 0;
        r = raise_top(heap, size);
    }
    if (r < 0)
        return r;
    if (gap)
        add_chunk(heap, start, gap);
    heap->small_on_top = size < LARGE;
    *offset = start + gap;
    return 0;
}

static uint64_t take_from_chunk(struct sb_heap *heap, uint64_t chunk, uint64_t size)
{
    uint64_t rest = take_chunk(heap, chunk) - size;
    if (!rest)
        return chunk;
    add_chunk(heap, size < LARGE ? chunk + size : chunk, rest);
    return size < LARGE ? chunk : chunk + rest;
}

int sb_heap_allocate(struct sb_heap *heap, uint64_t size, uint64_t *offset)
{
    uint64_t chunk = find_chunk(heap, size, QUICK_TRIES);
    int r = chunk ? 0 : take_from_top(heap, size, offset);
    if (r < 0) {
        chunk = find_chunk(heap, size, UINT64_MAX);
        if (!chunk)
            return r;
    }
    if (chunk)
        *offset = take_from_chunk(heap, chunk, size);
    sb_count(&heap->region->header->used, (int64_t)size);
    return 0;
}

uint64_t sb_heap_chunk_size(const struct sb_heap *heap, uint64_t offset)
{
    return is_edge(heap, offset) ? chunk_at(heap, offset)->size : 0;
}

int sb_heap_allocate_at(struct sb_heap *heap, uint64_t offset, uint64_t size)
{
    int r = 0;
    if (offset == heap->top)
        r = raise_top(heap, size);
    else
        take_chunk(heap, offset);
    if (r == 0)
        sb_count(&heap->region->header->used, (int64_t)size);
    return r;
}

void sb_heap_free(struct sb_heap *heap, uint64_t offset, uint64_t size)
{
    sb_count(&heap->region->header->used, -(int64_t)size);
    if (is_edge(heap, offset - SB_LINE)) {
        offset -= *size_before(heap, offset);
        size += take_chunk(heap, offset);
    }
    if (offset + size == heap->top) {
        heap->top = offset;
        return;
    }
    if (is_edge(heap, offset + size))
        size += take_chunk(heap, offset + size);
    add_chunk(heap, offset, size);
}

void sb_heap_adopt(struct sb_heap *heap, uint64_t offset, uint64_t size)
{
    if (offset > heap->top)
        add_chunk(heap, heap->top, offset - heap->top);
    heap->top = offset + size;
    sb_count(&heap->region->header->used, (int64_t)size);
}

int sb_heap_init(struct sb_heap *heap, struct sb_region *region, int fd)
{
    *heap = (struct sb_heap){
        .region = region, .fd = fd, .top = region->heap_offset, .page_budget = UINT64_MAX};
    heap->edges = sb_map_sparse(edges_size(region->length), PROT_READ | PROT_WRITE, -1);
    if (!heap->edges)
        return sb_fail_mapping("the writer's tables");
    int r = lock_edges(heap, sb_atomic_load(&region->header->backed, relaxed));
    if (r == 0)
        sb_atomic_store(&region->header->used, sb_geometry(region->max_slots).heap_offset, relaxed);
    return r;
}

void sb_heap_deinit(struct sb_heap *heap)
{
    if (heap->edges)
        munmap(heap->edges, edges_size(heap->region->length));
    heap->edges = NULL;
}
