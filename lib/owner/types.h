/* The types in the heap. Each is stored once, and stays for as long as a block uses it.
 *
 * The table's chains and the counts of users are in the types themselves, so that nothing here
 * allocates private memory. A reader trusts a type only while its entry is unchanged, and a block
 * lets go of its type only after its entry has changed.
 */
#pragma once

#include "region/directory.h"
#include "region/heap.h"

#define SB_TYPE_CHAINS 2048

struct sb_types {
    struct sb_heap *heap;
    uint32_t held; /* the type of the block that is being allocated, which may move meanwhile */
    uint32_t chains[SB_TYPE_CHAINS];
};

/* Returns a reference to the type, or 0. */
uint32_t sb_types_find(const struct sb_types *types, const char *text);

/* Makes a type without users, in space of sb_stored_type_size(). */
uint32_t sb_types_add(struct sb_types *types, const char *text, uint64_t offset);

/* Takes up a type that another writer has left, without its users. */
void sb_types_adopt(struct sb_types *types, uint64_t offset);

/* Copies a type, with its users, to other space. The old space stays allocated. */
uint32_t sb_types_move(struct sb_types *types, uint32_t type, uint64_t offset);

void sb_types_hold(struct sb_types *types, uint32_t type);

/* The last user frees it. */
void sb_types_release(struct sb_types *types, uint32_t type);

static inline uint32_t sb_type_reference(const struct sb_region *region, uint64_t offset)
{
    return (uint32_t)((offset - region->heap_offset) / SB_LINE + 1);
}
