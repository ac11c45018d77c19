#include "owner/types.h"

static struct sb_stored_type *stored(const struct sb_types *types, uint32_t type)
{
    return sb_stored_type(types->heap->region, type);
}

static size_t chain_of(const struct sb_types *types, const char *text)
{
    return sb_key_hash(types->heap->region->bus_id, text, strlen(text)) % SB_TYPE_CHAINS;
}

uint32_t sb_types_find(const struct sb_types *types, const char *text)
{
    uint32_t type = types->chains[chain_of(types, text)];
    while (type && strcmp(stored(types, type)->text, text) != 0)
        type = stored(types, type)->next;
    return type;
}

void sb_types_adopt(struct sb_types *types, uint64_t offset)
{
    uint32_t type = sb_type_reference(types->heap->region, offset);
    uint32_t *chain = &types->chains[chain_of(types, stored(types, type)->text)];
    stored(types, type)->users = 0;
    stored(types, type)->next = *chain;
    *chain = type;
}

uint32_t sb_types_add(struct sb_types *types, const char *text, uint64_t offset)
{
    struct sb_stored_type *made = sb_region_at(types->heap->region, offset);
    size_t size = strlen(text);
    sb_atomic_store(&made->zero, 0, relaxed);
    sb_atomic_store(&made->size, (uint32_t)size, relaxed);
    memcpy(made->text, text, size + 1);
    sb_types_adopt(types, offset);
    return sb_type_reference(types->heap->region, offset);
}

static void unchain(struct sb_types *types, uint32_t type)
{
    uint32_t *link = &types->chains[chain_of(types, stored(types, type)->text)];
    while (*link != type)
        link = &stored(types, *link)->next;
    *link = stored(types, type)->next;
}

uint32_t sb_types_move(struct sb_types *types, uint32_t type, uint64_t offset)
{
    unchain(types, type);
    uint32_t moved = sb_types_add(types, stored(types, type)->text, offset);
    stored(types, moved)->users = stored(types, type)->users;
    if (types->held == type)
        types->held = moved;
    return moved;
}

void sb_types_hold(struct sb_types *types, uint32_t type)
{
    stored(types, type)->users++;
}

void sb_types_release(struct sb_types *types, uint32_t type)
{
    if (--stored(types, type)->users)
        return;
    unchain(types, type);
    uint32_t text_size = sb_atomic_load(&stored(types, type)->size, relaxed);
    sb_heap_free(types->heap, sb_type_offset(types->heap->region, type),
                 sb_stored_type_size(text_size));
}
