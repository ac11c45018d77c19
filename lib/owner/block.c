#include "owner/block.h"

#include "region/payload.h"

struct sb_shape sb_block_shape(const struct sb_region *region, struct sb_block *block)
{
    struct sb_cells cells = sb_block_cells(block);
    const char *type = sb_block_type(region, block);
    uint32_t declared = sb_atomic_load(&block->declared, relaxed);
    return (struct sb_shape){
        .type = type,
        .fixed_size = sb_type_varies(type) ? 0 : cells.capacity,
        .capacity = cells.capacity,
        .depth = cells.mask + 1,
        .max_age_ns = (int64_t)sb_atomic_load(&block->max_age_ns, relaxed),
        .ttl_ns = sb_block_ttl_ns(block),
        .declared = SB_MIN(declared, cells.capacity),
        .is_ephemeral = sb_block_is_ephemeral(block),
    };
}

uint64_t sb_shape_size(const struct sb_shape *shape, struct sb_pattern key)
{
    return sb_cells_offset(key.size) + sb_cells_size(shape->depth, shape->capacity);
}

void sb_block_init(struct sb_block *block, struct sb_pattern key, const struct sb_shape *shape,
                   uint32_t type)
{
    uint32_t capacity = shape->capacity;
    if (!shape->fixed_size)
        capacity = sb_cell_stride(capacity) - sb_payload_offset(capacity);
    sb_atomic_store(&block->type, type, relaxed);
    sb_atomic_store(&block->capacity, capacity, relaxed);
    sb_atomic_store(&block->max_age_ns, (uint64_t)shape->max_age_ns, relaxed);
    sb_atomic_store(&block->ttl_ns, (uint64_t)shape->ttl_ns, relaxed);
    sb_atomic_store(&block->declared, shape->declared, relaxed);
    uint32_t mark = shape->is_ephemeral ? SB_BLOCK_EPHEMERAL : 0;
    sb_atomic_store(&block->sizes, mark | shape->depth << 8 | key.size, relaxed);
    sb_copy_text(block->key, key.text, key.size);

    struct sb_cells cells = sb_block_cells(block);
    for (uint32_t i = 0; i < shape->depth; i++)
        sb_cell_begin(sb_cell_of(&cells, i), 0, 0, 0);
}

/* Every cell gets its version, even without its value: that tells a reader who polls for an old
 * version that there are newer ones. */
void sb_block_copy_history(struct sb_block *to, struct sb_history from)
{
    struct sb_cells new_cells = sb_block_cells(to);
    struct sb_cells old_cells = from.cells;
    uint64_t first = from.first;
    uint64_t head = from.newest;
    sb_atomic_store(&to->first, first, relaxed);
    sb_atomic_store(&to->head, head, relaxed);
    for (uint64_t age = 0; age <= new_cells.mask && age <= head - first; age++) {
        struct sb_cell *cell = sb_cell_of(&new_cells, head - age);
        const struct sb_cell *old = sb_cell_of(&old_cells, head - age);
        uint64_t stamp = sb_atomic_load(&old->stamp, relaxed);
        uint32_t size = sb_atomic_load(&old->size, relaxed);
        sb_cell_begin(cell, head - age, size, sb_atomic_load(&old->writer, relaxed));
        if (!stamp || sb_atomic_load(&old->version, relaxed) != head - age ||
            size > SB_MIN(old_cells.capacity, new_cells.capacity))
            continue;
        sb_payload_write(sb_cell_payload(&new_cells, cell), sb_cell_payload(&old_cells, old), size);
        sb_atomic_store(&cell->time_ns, sb_atomic_load(&old->time_ns, relaxed), relaxed);
        sb_atomic_store(&cell->stamp, stamp & ~SB_PENDING, relaxed);
    }
}
