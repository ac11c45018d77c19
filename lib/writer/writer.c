#include "writer/writer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/fork.h"
#include "writer/commit.h"
#include "writer/host.h"
#include "writer/producer.h"

/* What a handle points to while it has no slot. Its serial is not that of a new handle. */
static struct sb_key_state unbound = {.serial = 1};

int sb_writer_new(snapbus_writer **writer)
{
    *writer = calloc(1, sizeof **writer);
    if (!*writer)
        return sb_fail_memory();
    (*writer)->fork_mark = sb_fork_mark();
    return 0;
}

void snapbus_writer_close(snapbus_writer *writer)
{
    if (!writer)
        return;
    bool owned = !sb_forked(writer->fork_mark);
    if (writer->producer)
        sb_producer_free(writer->producer, owned);
    if (writer->host)
        sb_host_free(writer->host, owned);
    sb_store_deinit(&writer->store);
    sb_type_deinit(&writer->type);
    free(writer);
}

int sb_writer_hand_over(int result, snapbus_writer **writer)
{
    if (result < 0) {
        snapbus_writer_close(*writer);
        *writer = NULL;
    }
    return result;
}

static int read_shape(snapbus_writer *writer, const char *type,
                      const struct snapbus_slot_options *options, struct sb_shape *shape)
{
    struct snapbus_slot_options given;
    int r = sb_options_copy(&given, sizeof given, options);
    if (r < 0 || (type && (r = sb_type_parse(&writer->type, type)) < 0))
        return r;
    if (given.depth == 1 || given.depth > SNAPBUS_DEPTH_MAX)
        return sb_fail(EINVAL, "a depth is 2 to %d, not %u", SNAPBUS_DEPTH_MAX, given.depth);
    if (given.capacity > SNAPBUS_VALUE_MAX)
        return sb_fail(EINVAL, "a capacity of %" PRIu64 " bytes is over the limit of 1 GiB",
                       given.capacity);
    *shape = (struct sb_shape){
        .type = type ? sb_type_text(&writer->type) : NULL,
        .fixed_size = type ? sb_type_root(&writer->type)->size : 0,
        .capacity = (uint32_t)given.capacity,
        .depth = given.depth ? (uint32_t)sb_power_of_two(given.depth) : 0,
        .max_age_ns = given.max_age_ns,
    };
    return 0;
}

int sb_slot_new(snapbus_writer *writer, const char *key, const char *type,
                const struct snapbus_slot_options *options, snapbus_slot **slot)
{
    struct sb_shape shape;
    *slot = NULL;
    int size = sb_key_check(key);
    int r = size < 0 ? size : read_shape(writer, type, options, &shape);
    if (r < 0)
        return r;
    size_t type_size = shape.type ? strlen(shape.type) + 1 : 0;
    snapbus_slot *made = *slot = malloc(sizeof *made + (size_t)size + 1 + type_size);
    if (!made)
        return sb_fail_memory();
    *made = (snapbus_slot){
        .writer = writer,
        .state = &unbound,
        .least_size = shape.fixed_size,
        .size_span = shape.fixed_size ? 0 : SNAPBUS_VALUE_MAX,
        .shape = shape,
        .key_size = (uint8_t)size,
    };
    char *text = mempcpy(made->key, key, (size_t)size + 1);
    made->shape.type = shape.type ? memcpy(text, shape.type, type_size) : NULL;
    return 0;
}

static int bind_slot(snapbus_slot *slot, uint32_t size)
{
    struct sb_key_state *state;
    int r = sb_store_bind(&slot->writer->store, sb_slot_key(slot), &slot->shape, size, &state);
    if (r < 0)
        return r;
    slot->state = state;
    slot->serial = state->serial;
    slot->least_size = sb_type_varies(sb_block_type(state->block)) ? 0 : state->cells.capacity;
    slot->size_span = state->cells.capacity - slot->least_size;
    return 0;
}

/* A key that is staged keeps its block until this handle puts a value. */
static int bind_unless_staged(snapbus_slot *slot)
{
    const struct sb_store *store = &slot->writer->store;
    const struct sb_key_state *state =
        store->staged_count ? sb_store_find(store, sb_slot_key(slot)) : NULL;
    return state && (state->mode & SB_STAGED) ? 0 : bind_slot(slot, 0);
}

int snapbus_declare(snapbus_writer *writer, const char *key, const char *type,
                    const struct snapbus_slot_options *options, snapbus_slot **slot)
{
    *slot = NULL;
    int r = sb_fork_check(writer->fork_mark);
    if (r < 0 || (r = sb_slot_new(writer, key, type, options, slot)) < 0)
        return r;
    r = writer->producer ? sb_producer_declare(writer->producer, *slot) : bind_unless_staged(*slot);
    if (r < 0) {
        free(*slot);
        *slot = NULL;
    }
    return r;
}

void snapbus_slot_close(snapbus_slot *slot)
{
    if (!slot)
        return;
    snapbus_writer *writer = slot->writer;
    if (writer->producer) {
        sb_producer_close_slot(writer->producer, slot);
        return;
    }
    if (!sb_forked(writer->fork_mark) && slot->serial == slot->state->serial) {
        if (slot->state->mode & SB_STAGED)
            slot->state->mode |= SB_ORPHAN;
        else
            sb_store_drop_fresh(&writer->store, slot->state);
    }
    free(slot);
}

static int begin(snapbus_writer *writer)
{
    writer->open = true;
    return sb_fork_check(writer->fork_mark);
}

/* Keeps the frame's first failure for its commit. */
static int note(snapbus_writer *writer, int result)
{
    if (SB_UNLIKELY(result < 0) && !writer->failure) {
        writer->failure = result;
        snprintf(writer->cause, sizeof writer->cause, "%s", snapbus_error());
    }
    return result;
}

SB_INLINE bool fits(const snapbus_slot *slot, size_t size)
{
    return size - slot->least_size <= slot->size_span;
}

static int fail_size(const snapbus_slot *slot, size_t size, uint32_t fixed_size)
{
    if (!fixed_size)
        return sb_fail(EMSGSIZE, "the value of '%s' has %zu bytes, over the limit of 1 GiB",
                       slot->key, size);
    return sb_fail(EMSGSIZE, "the value of '%s' has %zu bytes, and its type takes %u", slot->key,
                   size, fixed_size);
}

SB_NOINLINE static int make_fit(snapbus_slot *slot, size_t size)
{
    uint32_t fixed_size = slot->shape.fixed_size;
    if (fixed_size ? size != fixed_size : size > SNAPBUS_VALUE_MAX)
        return fail_size(slot, size, fixed_size);
    int r = bind_slot(slot, (uint32_t)size);
    return r < 0 || fits(slot, size) ? r : fail_size(slot, size, slot->least_size);
}

SB_INLINE int reserve(snapbus_slot *slot, size_t size, void **value)
{
    snapbus_writer *writer = slot->writer;
    int r = begin(writer);
    if (r < 0)
        return r;
    if (writer->producer) {
        if (SB_UNLIKELY(!fits(slot, size)))
            return note(writer, fail_size(slot, size, slot->shape.fixed_size));
        *value = sb_record_add(&writer->producer->frame, SB_OP_PUT, slot->id, size);
        return *value ? 0 : note(writer, -ENOMEM);
    }
    if (SB_UNLIKELY(slot->serial != slot->state->serial || !fits(slot, size)) &&
        (r = make_fit(slot, size)) < 0)
        return note(writer, r);
    *value = sb_store_put(&writer->store, slot->state, (uint32_t)size);
    return 0;
}

int snapbus_reserve(snapbus_slot *slot, size_t size, void **value)
{
    *value = NULL;
    int r = reserve(slot, size, value);
    if (size >= SB_STREAMING_SIZE) {
        sb_streaming_fence();
        slot->writer->store.streaming = true;
    }
    return r;
}

int snapbus_stage(snapbus_slot *slot, const void *value, size_t size)
{
    void *to = NULL;
    int r = reserve(slot, size, &to);
    if (SB_LIKELY(r == 0))
        sb_payload_write(to, value, size);
    return r;
}

int snapbus_delete(snapbus_writer *writer, const char *pattern)
{
    struct sb_pattern parsed;
    int r = begin(writer);
    if (r < 0 || (r = sb_pattern_parse(pattern, &parsed)) < 0)
        return note(writer, r);
    if (writer->producer)
        return note(writer, sb_record_add_text(&writer->producer->frame, SB_OP_DELETE, 0, pattern));
    sb_store_delete(&writer->store, parsed);
    return 0;
}

int snapbus_expect(snapbus_writer *writer, const char *key, uint64_t version)
{
    int r = begin(writer);
    if (r < 0 || (r = sb_key_check(key)) < 0)
        return note(writer, r);
    if (writer->producer)
        return note(writer, sb_producer_expect(writer->producer, key, version));
    const struct sb_key_state *state =
        sb_store_find(&writer->store, sb_pattern_of_key(key, (size_t)r));
    uint64_t present = state && state->shown ? state->version : 0;
    if (present != version)
        note(writer, sb_fail(ECANCELED, "'%s' has version %" PRIu64 ", not %" PRIu64, key, present,
                             version));
    return 0;
}

int snapbus_claim(snapbus_writer *writer, const char *pattern, uint32_t flags)
{
    struct sb_pattern parsed;
    int r = begin(writer);
    if (r == 0 && (r = sb_flags_check(flags, SNAPBUS_TAKE_OVER)) == 0)
        r = sb_pattern_parse(pattern, &parsed);
    if (r == 0 && writer->producer)
        r = sb_producer_claim(writer->producer, pattern, flags);
    return note(writer, r);
}

void snapbus_abort(snapbus_writer *writer)
{
    if (sb_forked(writer->fork_mark))
        return;
    writer->open = false;
    writer->failure = 0;
    if (writer->producer)
        sb_producer_abort(writer->producer);
    else
        sb_store_abort(&writer->store);
}

int snapbus_commit(snapbus_writer *writer)
{
    int r = sb_fork_check(writer->fork_mark);
    if (r < 0)
        return r;
    if (SB_UNLIKELY(writer->failure)) {
        r = sb_fail(-writer->failure, "%s", writer->cause);
        snapbus_abort(writer);
        return r;
    }
    writer->open = false;
    if (writer->producer)
        return sb_producer_commit(writer->producer);
    sb_store_commit(&writer->store, sb_store_now(&writer->store));
    return 0;
}

SB_NOINLINE static int stage_and_commit(snapbus_slot *slot, const void *value, size_t size)
{
    snapbus_stage(slot, value, size);
    return snapbus_commit(slot->writer);
}

int snapbus_publish(snapbus_slot *slot, const void *value, size_t size)
{
    snapbus_writer *writer = slot->writer;
    struct sb_key_state *state = slot->state;
    if (SB_UNLIKELY(slot->serial != state->serial || state->mode || !fits(slot, size) ||
                    writer->open || sb_forked(writer->fork_mark)))
        return stage_and_commit(slot, value, size);
    sb_store_publish(&writer->store, state, value, (uint32_t)size);
    return 0;
}

int snapbus_flush(snapbus_writer *writer, uint32_t flags, uint64_t *lost)
{
    uint64_t count = 0;
    int r = sb_fork_check(writer->fork_mark);
    if (r == 0)
        r = sb_flags_check(flags, SNAPBUS_DURABLE);
    if (r == 0 && writer->producer)
        r = sb_producer_flush(writer->producer, flags & SNAPBUS_DURABLE, &count);
    else if (r == 0 && flags)
        r = sb_fail(ENOTSUP, "only snapbusd keeps a state file");
    if (lost)
        *lost = count;
    return r;
}

int snapbus_watched(snapbus_slot *slot)
{
    snapbus_writer *writer = slot->writer;
    int r = sb_fork_check(writer->fork_mark);
    if (r < 0 || writer->producer)
        return r < 0 ? r : sb_producer_watched(writer->producer, slot);
    r = sb_watches_find(sb_waker_enter(&writer->store.waker), sb_slot_key(slot)).row != 0;
    sb_waker_leave(&writer->store.waker);
    return r;
}
