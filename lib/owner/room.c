/* A block cannot slide, because readers and a successor need the old one whole until the new one
 * is. So room is made by emptying one span of the heap: each block in it moves elsewhere. Where
 * such a block finds no place, a span is emptied for it in turn. Only blocks that are smaller than
 * the wanted one move, so that comes to an end. */
#include "owner/room.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"

struct span {
    uint64_t start;
    uint64_t end;
    const struct span *outer; /* the one that this is being emptied for */
};

struct search {
    struct sb_store *store;
    const struct sb_key_state *growing;
    uint64_t limit;     /* of the heap: the ceiling, or less if the file system is full */
    uint64_t resume_at; /* the block that took the last span, or the start of the heap */
};

/* A block, a type, a free chunk, or the space above the top. */
struct piece {
    uint64_t offset;
    uint64_t size;
    bool is_free;
    bool is_type;
    bool is_held; /* it is allocated, and nothing uses it */
};

/* What the bus can hold. */
static uint64_t ceiling(const struct search *search)
{
    return search->limit - sb_size_on_top(search->store->region.log_size);
}

static uint64_t free_bytes(const struct search *search)
{
    return ceiling(search) - sb_atomic_load(&search->store->region.header->used, relaxed);
}

static bool can_move(const struct search *search, const struct sb_key_state *state)
{
    return state->shown && !(state->mode & ~(uint32_t)SB_RESHAPED) && state != search->growing;
}

static struct sb_block *copy_to(struct sb_store *store, struct sb_key_state *state,
                                const struct sb_shape *shape, uint64_t offset)
{
    struct sb_block *block = sb_region_at(&store->region, offset);
    uint32_t type = sb_atomic_load(&state->shown->type, relaxed);
    sb_types_hold(&store->types, type);
    sb_block_init(block, sb_block_key(state->shown), shape, type);
    return sb_store_move(store, state, block);
}

int sb_store_reshape(struct sb_store *store, struct sb_key_state *state,
                     const struct sb_shape *shape)
{
    uint64_t size = sb_shape_size(shape, sb_block_key(state->shown));
    uint64_t offset;
    int r = sb_heap_allocate(&store->heap, size, &offset);
    if (r == 0)
        sb_store_free_block(store, copy_to(store, state, shape, offset));
    return r;
}

/* To what was declared and what its history needs, if that saves a fifth. */
static int shrink(struct sb_store *store, struct sb_key_state *state)
{
    struct sb_shape shape = sb_block_shape(&store->region, state->shown);
    if (shape.fixed_size)
        return 0;
    shape.capacity = shape.declared;
    for (uint32_t i = 0; i < shape.depth; i++) {
        const struct sb_cell *cell = sb_cell_of(&state->cells, i);
        uint32_t size = sb_atomic_load(&cell->size, relaxed);
        if (sb_atomic_load(&cell->stamp, relaxed) && size <= state->cells.capacity)
            shape.capacity = SB_MAX(shape.capacity, size);
    }
    if (sb_cell_stride(shape.capacity) > state->cells.stride / 5 * 4)
        return 0;
    return sb_store_reshape(store, state, &shape);
}

static int shrink_slots(const struct search *search, uint64_t wanted_free)
{
    struct sb_store *store = search->store;
    uint32_t count = sb_region_entry_count(&store->region);
    for (uint32_t i = 0; i < count && free_bytes(search) < wanted_free; i++) {
        struct sb_key_state *state = &store->keys[store->next_to_shrink % count];
        bool may_shrink = state->cells.capacity > SB_SMALL_CAPACITY && can_move(search, state);
        if (may_shrink && shrink(store, state) == SB_NEEDS_PAGES)
            return SB_NEEDS_PAGES;
        store->next_to_shrink++;
    }
    return 0;
}

static struct piece piece_at(const struct search *search, uint64_t offset)
{
    const struct sb_heap *heap = &search->store->heap;
    uint64_t size = offset == heap->top ? search->limit - offset : sb_heap_chunk_size(heap, offset);
    if (size)
        return (struct piece){offset, size, .is_free = true};
    const struct sb_stored_type *type = sb_region_at(heap->region, offset);
    if (!sb_atomic_load(&type->zero, relaxed))
        return (struct piece){offset, sb_stored_type_size(sb_atomic_load(&type->size, relaxed)),
                              .is_type = true};
    return (struct piece){offset, sb_block_size(sb_region_at(heap->region, offset))};
}

static uint64_t bytes_in_use(struct piece piece)
{
    return piece.is_free ? 0 : piece.size;
}

static struct sb_key_state *key_in(const struct search *search, struct piece piece)
{
    struct sb_block *block = sb_region_at(&search->store->region, piece.offset);
    return sb_store_find(search->store, sb_block_key(block));
}

static bool can_move_piece(const struct search *search, struct piece piece)
{
    return piece.is_type || can_move(search, key_in(search, piece));
}

/* The end of what starts at `offset` and cannot be part of a span of `size` bytes, or else 0. */
static uint64_t end_of_obstacle(const struct search *search, const struct span *taken,
                                uint64_t offset, uint64_t size)
{
    for (; taken; taken = taken->outer)
        if (taken->start <= offset && offset < taken->end)
            return taken->end;
    struct piece piece = piece_at(search, offset);
    if (piece.is_free || (piece.size < size && can_move_piece(search, piece)))
        return 0;
    return offset + piece.size;
}

/* Takes the first span that is at most half full, or else the emptiest. One for a block that moves
 * is simply the first, since there can be very many of those. */
static bool find_span(const struct search *search, uint64_t start, uint64_t size, struct span *span)
{
    uint64_t good_enough = span->outer ? UINT64_MAX - 1 : size / 2;
    uint64_t in_use = 0;
    uint64_t least = UINT64_MAX;
    for (uint64_t end = start; end < search->limit && least > good_enough;) {
        uint64_t after = end_of_obstacle(search, span->outer, end, size);
        if (after) {
            start = after;
            end = after;
            in_use = 0;
            continue;
        }
        struct piece last = piece_at(search, end);
        end += last.size;
        in_use += bytes_in_use(last);
        for (struct piece first = piece_at(search, start); end - start - first.size >= size;
             first = piece_at(search, start)) {
            start += first.size;
            in_use -= bytes_in_use(first);
        }
        if (end - start >= size && in_use < least) {
            least = in_use;
            span->start = start;
            span->end = end;
        }
    }
    return least != UINT64_MAX;
}

/* Lists the span's pieces, and holds the free ones so that no block moves into them. */
static int hold_span(const struct search *search, const struct span *span, struct sb_buffer *pieces)
{
    for (uint64_t offset = span->start; offset < span->end;) {
        struct piece *piece = sb_buffer_extend(pieces, sizeof *piece);
        if (!piece)
            return -ENOMEM;
        *piece = piece_at(search, offset);
        int r = piece->is_free ? sb_heap_allocate_at(&search->store->heap, offset, piece->size) : 0;
        if (r < 0)
            return r;
        piece->is_held = piece->is_free;
        offset += piece->size;
    }
    return 0;
}

static int allocate_by_moving(struct search *search, uint64_t size, const struct span *outer,
                              uint64_t *offset);

static void move_type(struct sb_store *store, uint64_t from, uint64_t to)
{
    uint32_t type = sb_type_reference(&store->region, from);
    sb_store_repoint_type(store, type, sb_types_move(&store->types, type, to));
}

static void move_block(struct sb_store *store, struct sb_key_state *state, uint64_t to)
{
    struct sb_shape shape = sb_block_shape(&store->region, state->shown);
    struct sb_block *old = copy_to(store, state, &shape, to);
    sb_types_release(&store->types, sb_atomic_load(&old->type, relaxed));
}

static int move_out(struct search *search, const struct span *span, struct piece *piece)
{
    uint64_t offset;
    int r = allocate_by_moving(search, piece->size, span, &offset);
    if (r < 0)
        return r;
    if (piece->is_type)
        move_type(search->store, piece->offset, offset);
    else
        move_block(search->store, key_in(search, *piece), offset);
    piece->is_held = true;
    return 0;
}

static int empty_span(struct search *search, const struct span *span)
{
    struct sb_buffer list = {0};
    int r = hold_span(search, span, &list);
    struct piece *pieces = SB_ARRAY(struct piece, &list);
    size_t count = SB_LENGTH(struct piece, &list);
    for (size_t i = 0; r == 0 && i < count; i++)
        if (!pieces[i].is_held)
            r = move_out(search, span, &pieces[i]);
    for (size_t i = 0; i < count; i++)
        if (pieces[i].is_held)
            sb_heap_free(&search->store->heap, pieces[i].offset, pieces[i].size);
    sb_buffer_free(&list);
    return r;
}

static int allocate_by_moving(struct search *search, uint64_t size, const struct span *outer,
                              uint64_t *offset)
{
    int r = sb_heap_allocate(&search->store->heap, size, offset);
    if (r != -ENOSPC || free_bytes(search) < size)
        return r;
    uint64_t first = search->store->region.heap_offset;
    if (!outer)
        search->resume_at = first;
    struct span span = {.outer = outer};
    bool found = search->resume_at != first && find_span(search, search->resume_at, size, &span);
    if (!found && !find_span(search, first, size, &span))
        return r;
    r = empty_span(search, &span);
    if (r == 0)
        r = sb_heap_allocate(&search->store->heap, size, offset);
    if (r == 0)
        search->resume_at = *offset;
    return r;
}

/* A long search that fails is not repeated at once, so a full bus is not slow for everybody. */
static int make_room(struct search *search, uint64_t size, uint64_t *offset)
{
    int64_t start_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (sb_now_ns() < search->store->search_at_ns)
        return -ENOSPC;
    const uint64_t goals[] = {2 * size, UINT64_MAX};
    int r = -ENOSPC;
    for (size_t i = 0; i < SB_COUNT(goals) && r == -ENOSPC; i++) {
        r = shrink_slots(search, goals[i]);
        if (r == 0)
            r = allocate_by_moving(search, size, NULL, offset);
    }
    int64_t cost_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    if (r == -ENOSPC && cost_ns > 2 * SB_MILLISECOND)
        search->store->search_at_ns = sb_now_ns() + 100 * cost_ns;
    return r;
}

static int fail_full(const struct search *search, uint64_t size)
{
    uint64_t left = free_bytes(search);
    if (left < size)
        return sb_fail(ENOSPC,
                       "the bus is full: its size is %" PRIu64 " bytes, %" PRIu64
                       " are in use, and this slot needs %" PRIu64,
                       ceiling(search), ceiling(search) - left, size);
    return sb_fail(ENOSPC,
                   "the bus is too full to join its free space: %" PRIu64 " of %" PRIu64
                   " bytes are free, in pieces, and this slot needs %" PRIu64 " in one",
                   left, ceiling(search), size);
}

int sb_store_allocate(struct sb_store *store, uint64_t size, const struct sb_key_state *growing,
                      uint64_t *offset)
{
    const struct sb_region *region = &store->region;
    int r = sb_heap_allocate(&store->heap, size, offset);
    if (r != -ENOSPC)
        return r;
    struct search search = {store, growing, region->length & ~(uint64_t)(SB_LINE - 1)};
    bool is_at_ceiling = size > region->length - store->heap.top;
    char cause[SB_MESSAGE_MAX];
    snprintf(cause, sizeof cause, "%s", snapbus_error());
    if (!is_at_ceiling)
        search.limit = sb_atomic_load(&region->header->backed, relaxed);
    r = size < search.limit ? make_room(&search, size, offset) : -ENOSPC;
    if (r != -ENOSPC)
        return r;
    return is_at_ceiling ? fail_full(&search, size) : sb_fail(ENOSPC, "%s", cause);
}
