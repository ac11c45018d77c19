/* A writer's handles to its keys. */
#include <stdlib.h>

#include "base/fork.h"
#include "owner/bind.h"
#include "owner/commit.h"
#include "writer/writer.h"

/* The state of a slot that has no block. Its serial is not that of a new slot. */
static struct sb_key_state unbound = {.serial = 1};

static int read_shape(const struct snapbus_slot_options *options, struct sb_shape *shape)
{
    struct snapbus_slot_options given;
    int r = sb_options_copy(&given, sizeof given, options);
    if (r < 0)
        return r;
    r = sb_flags_check((uint32_t)SB_MIN(given.flags, UINT32_MAX), SNAPBUS_KEEP_TYPE);
    if (r < 0)
        return r;
    struct sb_declaration declaration = {given.capacity, given.max_age_ns, given.depth, 0};
    if (given.ttl_ns > SNAPBUS_TTL_MAX_NS)
        return sb_fail(EINVAL, "a time to live is over the limit of 10 years");
    r = sb_declaration_check(&declaration);
    *shape = (struct sb_shape){.capacity = (uint32_t)declaration.capacity,
                               .declared = (uint32_t)declaration.capacity,
                               .ttl_ns = given.ttl_ns,
                               .depth = declaration.depth,
                               .max_age_ns = declaration.max_age_ns,
                               .keeps_type = given.flags & SNAPBUS_KEEP_TYPE};
    return r;
}

static int make_slot(snapbus_writer *writer, const char *key, struct sb_shape shape,
                     struct sb_sizes sizes, snapbus_slot **slot)
{
    size_t key_size = strlen(key);
    size_t type_size = shape.type ? strlen(shape.type) + 1 : 0;
    snapbus_slot *made = malloc(sizeof *made + key_size + 1 + type_size);
    if (!made)
        return sb_fail_memory();
    *made = (snapbus_slot){
        .writer = writer,
        .hold.state = &unbound,
        .sizes = sizes,
        .size_span = sizes.step ? SNAPBUS_VALUE_MAX - sizes.least : 0,
        .shape = shape,
        .key_size = (uint8_t)key_size,
    };
    char *type = mempcpy(made->key, key, key_size + 1);
    if (shape.type)
        made->shape.type = memcpy(type, shape.type, type_size);
    *slot = made;
    return 0;
}

int sb_slot_new(snapbus_writer *writer, const char *key, const char *type,
                const struct snapbus_slot_options *options, snapbus_slot **slot)
{
    *slot = NULL;
    struct sb_shape shape;
    int r = sb_key_check(key);
    if (r < 0)
        return r;
    r = read_shape(options, &shape);
    if (r < 0)
        return r;
    if (!type)
        return make_slot(writer, key, shape, (struct sb_sizes){0, 1}, slot);

    snapbus_type *parsed;
    r = snapbus_type_open(type, &parsed);
    if (r < 0)
        return r;
    shape.type = snapbus_type_text(parsed);
    shape.fixed_size = snapbus_type_layout(parsed)->size;
    shape.declared = SB_MAX(shape.declared, shape.fixed_size ? 0 : sb_type_sizes(parsed).least);
    shape.capacity = shape.declared;
    if (sb_type_is_open(shape.type))
        r = sb_fail(EINVAL, "a type that ends in '...' is only for readers");
    else
        r = make_slot(writer, key, shape, sb_type_sizes(parsed), slot);
    snapbus_type_close(parsed);
    return r;
}

/* For a handle without a type of its own. */
static int learn_sizes(snapbus_slot *slot, const struct sb_key_state *state)
{
    const char *text = sb_block_type(&slot->writer->store.region, state->block);
    bool varies = sb_type_varies(text);
    if (!varies || !strpbrk(text, "{[")) {
        slot->sizes = (struct sb_sizes){varies ? 0 : state->cells.capacity, varies};
        return 0;
    }
    snapbus_type *type;
    int r = snapbus_type_open(text, &type);
    if (r == 0)
        slot->sizes = sb_type_sizes(type);
    snapbus_type_close(type);
    return r;
}

static int attach(snapbus_slot *slot, struct sb_key_state *state)
{
    int r = slot->shape.type ? 0 : learn_sizes(slot, state);
    if (r < 0)
        return r;
    if (state->cells.capacity < slot->sizes.least)
        return sb_fail(EBADMSG, "the slot of '%s' is too small for its type", slot->key);
    slot->hold.state = state;
    slot->serial = state->serial;
    slot->size_span = state->cells.capacity - slot->sizes.least;
    return 0;
}

int sb_slot_check_size(const snapbus_slot *slot, size_t size)
{
    if (sb_sizes_check(slot->sizes, size) < 0)
        return sb_fail(EMSGSIZE, "the value of '%s' %s", slot->key, snapbus_error());
    return 0;
}

/* Whether the frame has deleted the key, and now gives it a value that is older than its last. */
static bool is_put_back(const snapbus_writer *writer, const struct sb_key_state *state)
{
    if (!writer->time_ns || (state->mode & (SB_DELETE | SB_FRESH)) != SB_DELETE)
        return false;
    return sb_time_after(&state->cells, state->version, writer->time_ns) != writer->time_ns;
}

static int attach_for_put(snapbus_slot *slot, struct sb_key_state *state, uint32_t size)
{
    snapbus_writer *writer = slot->writer;
    int r = is_put_back(writer, state) ? sb_store_start_again(&writer->store, state) : 0;
    if (r < 0)
        return r;
    r = attach(slot, state);
    if (r < 0)
        return r;
    return sb_slot_check_size(slot, size);
}

int sb_slot_bind_for_put(snapbus_slot *slot, uint32_t size)
{
    struct sb_store *store = &slot->writer->store;
    struct sb_key_state *state;
    int r = sb_store_bind_for_put(store, sb_slot_key(slot), &slot->shape, size, &state);
    if (r < 0)
        return r;
    r = attach_for_put(slot, state, size);
    if (r < 0 && !(state->mode & SB_STAGED))
        sb_store_undo_growth(store, state);
    return r;
}

/* A key that is staged keeps its block until this handle puts a value. */
static int bind_unless_staged(snapbus_slot *slot)
{
    struct sb_store *store = &slot->writer->store;
    struct sb_key_state *state =
        store->staged_count ? sb_store_find(store, sb_slot_key(slot)) : NULL;
    if (state && (state->mode & SB_STAGED))
        return 0;
    int r = sb_store_bind(store, sb_slot_key(slot), &slot->shape, &state);
    if (r < 0)
        return r;
    return attach(slot, state);
}

static int give_number(snapbus_slot *slot)
{
    const struct sb_shape *shape = &slot->shape;
    struct sb_slot_terms terms = {
        {shape->capacity, shape->max_age_ns, shape->depth, 0}, shape->ttl_ns, shape->keeps_type};
    const char *type = shape->type ? shape->type : "";
    return sb_producer_declare(slot->writer->producer, slot->key, type, &terms, &slot->numbered);
}

int snapbus_declare(snapbus_writer *writer, const char *key, const char *type,
                    const struct snapbus_slot_options *options, snapbus_slot **slot)
{
    *slot = NULL;
    int r = sb_fork_check(writer->fork_mark);
    if (r < 0)
        return r;
    r = sb_slot_new(writer, key, type, options, slot);
    if (r < 0)
        return r;
    if (writer->producer)
        r = give_number(*slot);
    else if ((*slot)->shape.ttl_ns > 0)
        r = sb_fail(ENOTSUP, "a time to live needs snapbusd: an owner has no loop to delete keys");
    else
        r = bind_unless_staged(*slot);
    if (r < 0) {
        free(*slot);
        *slot = NULL;
    }
    return r;
}

void sb_slot_forget_block(snapbus_slot *slot)
{
    slot->serial = 0;
    slot->hold = (struct sb_hold){.state = &unbound};
}

static void unbind(snapbus_slot *slot)
{
    if (slot->serial != slot->hold.state->serial)
        return;
    sb_store_end_hold(&slot->writer->store, slot->hold.state);
    if (slot->hold.state->mode & SB_STAGED)
        slot->hold.state->mode |= SB_ORPHAN;
    else
        sb_store_drop_fresh(&slot->writer->store, slot->hold.state);
}

void sb_slot_let_go(snapbus_slot *slot)
{
    unbind(slot);
    sb_slot_forget_block(slot);
}

void snapbus_slot_close(snapbus_slot *slot)
{
    if (!slot)
        return;
    snapbus_writer *writer = slot->writer;
    bool owned = !sb_forked(writer->fork_mark);
    if (owned && writer->producer)
        sb_producer_close_key(writer->producer, slot->numbered);
    else if (owned)
        unbind(slot);
    free(slot);
}

static bool has_viewers(snapbus_writer *owner, struct sb_pattern key)
{
    sb_waker_enter(&owner->store.waker);
    bool watched = sb_waker_count_viewers(&owner->store.waker, key) != 0;
    sb_waker_leave(&owner->store.waker);
    return watched;
}

int snapbus_watched(snapbus_slot *slot)
{
    snapbus_writer *writer = slot->writer;
    int r = sb_fork_check(writer->fork_mark);
    if (r < 0)
        return r;
    if (writer->producer)
        return sb_producer_watched(writer->producer, slot->numbered);
    return has_viewers(writer, sb_slot_key(slot));
}

int snapbus_watched_key(snapbus_writer *writer, const char *key)
{
    int r = sb_fork_check(writer->fork_mark);
    if (r < 0)
        return r;
    r = sb_key_check(key);
    if (r < 0)
        return r;
    if (!writer->producer)
        return has_viewers(writer, sb_pattern_of_key(key, strlen(key)));
    snapbus_slot *slot;
    r = snapbus_declare(writer, key, NULL, NULL, &slot);
    if (r == 0)
        r = snapbus_watched(slot);
    snapbus_slot_close(slot);
    return r;
}
