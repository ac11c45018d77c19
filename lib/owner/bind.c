#include "owner/bind.h"

#include "owner/room.h"

enum { DEFAULT_DEPTH = 4 };

static bool has_type(const struct sb_store *store, struct sb_block *block, const char *type)
{
    return block && strcmp(sb_block_type(&store->region, block), type) == 0;
}

/* Fills in what the handle left open, from the shape that the key has. */
static struct sb_shape complete(struct sb_shape shape, const struct sb_shape *present,
                                uint32_t size)
{
    if (!shape.type) {
        shape.type = present->type;
        shape.fixed_size = present->fixed_size;
    }
    if (!shape.depth)
        shape.depth = present->depth;
    if (!shape.max_age_ns)
        shape.max_age_ns = present->max_age_ns;
    shape.max_age_ns = SB_MAX(shape.max_age_ns, 0);
    if (!shape.ttl_ns)
        shape.ttl_ns = present->ttl_ns;
    shape.ttl_ns = SB_MAX(shape.ttl_ns, 0);
    shape.is_ephemeral = present->is_ephemeral;
    shape.capacity = SB_MAX(shape.capacity, size);
    if (shape.fixed_size) {
        shape.capacity = shape.fixed_size;
        shape.declared = 0;
    } else if (strcmp(present->type, shape.type) == 0) {
        shape.capacity = SB_MAX(shape.capacity, present->capacity);
        shape.declared = SB_MAX(shape.declared, present->declared);
    }
    return shape;
}

static bool serves(const struct sb_shape *present, const struct sb_shape *shape)
{
    return strcmp(present->type, shape->type) == 0 && present->capacity >= shape->capacity &&
           present->depth == shape->depth && present->max_age_ns == shape->max_age_ns;
}

int sb_store_hold_type(struct sb_store *store, const struct sb_key_state *state, const char *text)
{
    uint32_t type = sb_types_find(&store->types, text);
    if (!type) {
        uint64_t offset;
        int r =
            sb_store_allocate(store, sb_stored_type_size((uint32_t)strlen(text)), state, &offset);
        if (r < 0)
            return r;
        type = sb_types_add(&store->types, text, offset);
    }
    sb_types_hold(&store->types, type);
    store->types.held = type;
    return 0;
}

/* A value that outgrows its slot will probably do so again. So it gets 1.5 times the old capacity,
 * if that much is free. */
static int allocate_block(struct sb_store *store, const struct sb_key_state *state,
                          struct sb_pattern key, struct sb_shape *shape, uint32_t had,
                          uint64_t *offset)
{
    struct sb_shape roomy = *shape;
    roomy.capacity = SB_MIN(had + had / 2, (uint32_t)SNAPBUS_VALUE_MAX);
    int r = -ENOSPC;
    if (shape->capacity > had && roomy.capacity > shape->capacity)
        r = sb_heap_allocate(&store->heap, sb_shape_size(&roomy, key), offset);
    if (r == 0)
        *shape = roomy;
    else if (r != SB_NEEDS_PAGES)
        r = sb_store_allocate(store, sb_shape_size(shape, key), state, offset);
    return r;
}

/* Types can move meanwhile, so the text of `shape` holds no longer. */
static int make_block(struct sb_store *store, const struct sb_key_state *state,
                      struct sb_pattern key, struct sb_shape shape, struct sb_block **made)
{
    uint32_t had = state && has_type(store, state->block, shape.type) ? state->cells.capacity : 0;
    int r = sb_store_hold_type(store, state, shape.type);
    if (r < 0)
        return r;
    uint64_t offset;
    r = allocate_block(store, state, key, &shape, had, &offset);
    if (r < 0) {
        sb_types_release(&store->types, store->types.held);
        return r;
    }
    *made = sb_region_at(&store->region, offset);
    sb_block_init(*made, key, &shape, store->types.held);
    return 0;
}

/* A handle without a type keeps that of a value that is staged, or else the shown one. */
static bool keeps_shown_type(const struct sb_store *store, const struct sb_key_state *state,
                             const struct sb_shape *wanted)
{
    bool is_staged = state->mode & SB_PUT;
    if (!wanted->type)
        return state->shown && !is_staged;
    if (is_staged && has_type(store, state->block, wanted->type))
        return false;
    return has_type(store, state->shown, wanted->type);
}

/* Against the type that the key has after the frame so far. */
static int check_kept_type(const struct sb_store *store, const struct sb_key_state *state,
                           const struct sb_shape *wanted)
{
    if (!state || !wanted->keeps_type || !wanted->type || (state->mode & SB_DELETE))
        return 0;
    struct sb_block *block = state->mode & SB_PUT ? state->block : state->shown;
    if (!block || has_type(store, block, wanted->type))
        return 0;
    return sb_fail(EPROTOTYPE, "'%s' has the type %.100s, not %.100s: declare it to change that",
                   sb_block_key(block).text, sb_block_type(&store->region, block), wanted->type);
}

/* `bound` is the key's state, or NULL if it has none yet. Returns 1 if the key got another block
 * or time to live. */
static int bind_key(struct sb_store *store, struct sb_pattern key, const struct sb_shape *wanted,
                    uint32_t size, struct sb_key_state **bound)
{
    struct sb_key_state *state = *bound;
    struct sb_shape present = {.type = "bytes", .depth = DEFAULT_DEPTH};
    if (check_kept_type(store, state, wanted) < 0)
        return -EPROTOTYPE;
    if (state) {
        if (keeps_shown_type(store, state, wanted))
            sb_store_drop_fresh(store, state);
        present = sb_block_shape(&store->region, state->block);
    } else {
        int r = sb_store_reserve_entry(store, key);
        if (r < 0)
            return r;
    }
    struct sb_shape shape = complete(*wanted, &present, size);
    if (state && serves(&present, &shape)) {
        if (shape.ttl_ns != present.ttl_ns || shape.declared != present.declared)
            sb_store_set_options(store, state, &shape);
        return shape.ttl_ns != present.ttl_ns;
    }

    bool keeps_history =
        state && has_type(store, state->shown, shape.type) && !(state->mode & SB_FRESH);
    struct sb_block *block;
    int r = make_block(store, state, key, shape, &block);
    if (r < 0) {
        sb_error_format(0, "no room for '%s': %s", key.text, snapbus_error());
        return r;
    }
    if (!state)
        state = sb_store_take_entry(store, key);
    *bound = state;
    if (!keeps_history) {
        sb_store_set_fresh(store, state, block);
        return 1;
    }
    sb_store_free_block(store, sb_store_move(store, state, block));
    state->mode |= SB_RESHAPED;
    return 1;
}

int sb_store_bind(struct sb_store *store, struct sb_pattern key, const struct sb_shape *shape,
                  struct sb_key_state **state)
{
    *state = sb_store_find(store, key);
    int r = bind_key(store, key, shape, 0, state);
    return SB_MIN(r, 0);
}

int sb_store_bind_for_put(struct sb_store *store, struct sb_pattern key,
                          const struct sb_shape *shape, uint32_t size, struct sb_key_state **state)
{
    *state = sb_store_find(store, key);
    if (*state && (*state)->shown && !((*state)->mode & SB_GROWN)) {
        struct sb_cells cells = sb_block_cells((*state)->shown);
        sb_store_details(store, *state)->old_capacity = cells.capacity;
        sb_store_details(store, *state)->old_depth = cells.mask + 1;
        sb_store_details(store, *state)->old_ttl_ns = sb_block_ttl_ns((*state)->shown);
    }
    int r = bind_key(store, key, shape, size, state);
    if (r <= 0)
        return r;
    (*state)->mode |= SB_GROWN;
    return 0;
}

int sb_store_start_again(struct sb_store *store, struct sb_key_state *state)
{
    struct sb_pattern key = sb_block_key(state->shown);
    struct sb_block *block;
    int r = make_block(store, state, key, sb_block_shape(&store->region, state->block), &block);
    if (r < 0) {
        sb_error_format(0, "no room for '%s': %s", key.text, snapbus_error());
        return r;
    }
    sb_store_set_fresh(store, state, block);
    state->mode |= SB_GROWN;
    return 0;
}

/* The old block was freed in this frame, so there is room for its like. */
void sb_store_undo_growth(struct sb_store *store, struct sb_key_state *state)
{
    if (!(state->mode & SB_GROWN))
        return;
    state->mode &= ~(uint32_t)SB_GROWN;
    sb_store_drop_fresh(store, state);
    if (!state->shown)
        return;
    const struct sb_key_details *details = sb_store_details(store, state);
    struct sb_shape shape = sb_block_shape(&store->region, state->shown);
    if (shape.ttl_ns != details->old_ttl_ns) {
        shape.ttl_ns = details->old_ttl_ns;
        sb_store_set_options(store, state, &shape);
    }
    shape.capacity = details->old_capacity;
    shape.declared = SB_MIN(shape.declared, shape.capacity);
    shape.depth = SB_MIN(shape.depth, details->old_depth);
    if (sb_shape_size(&shape, details->name) < sb_block_size(state->shown))
        sb_store_reshape(store, state, &shape);
}
