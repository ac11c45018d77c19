/* A writer's open frame: staging, the commit, and the flush. */
#include <stdio.h>

#include "base/fork.h"
#include "owner/commit.h"
#include "writer/writer.h"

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

SB_NOINLINE static int make_fit(snapbus_slot *slot, size_t size)
{
    /* A handle without a type learns the key's only when it is bound. */
    int r = slot->shape.type || size > SNAPBUS_VALUE_MAX ? sb_slot_check_size(slot, size) : 0;
    if (r < 0)
        return r;
    return sb_slot_bind_for_put(slot, (uint32_t)size);
}

SB_INLINE int reserve(snapbus_slot *slot, size_t size, void **value)
{
    snapbus_writer *writer = slot->writer;
    int r = begin(writer);
    if (r < 0)
        return r;
    if (writer->producer) {
        if (SB_UNLIKELY(!sb_slot_fits(slot, size)))
            r = sb_slot_check_size(slot, size);
        if (SB_LIKELY(r == 0))
            r = sb_producer_put(writer->producer, slot->numbered, size, value);
        return note(writer, r);
    }
    if (SB_UNLIKELY(!sb_slot_is_bound(slot) || !sb_slot_fits(slot, size))) {
        r = make_fit(slot, size);
        if (r < 0)
            return note(writer, r);
    }
    *value = sb_store_put(&writer->store, slot->hold.state, (uint32_t)size, writer->time_ns);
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

static int shorten_cell(const snapbus_slot *slot, size_t size)
{
    const struct sb_key_state *state = slot->hold.state;
    if (!sb_slot_is_bound(slot) || !(state->mode & SB_PUT))
        return sb_fail(EINVAL, SB_NOT_RESERVED);
    struct sb_cell *cell = sb_cell_of(&state->cells, state->version + 1);
    if (size > sb_atomic_load(&cell->size, relaxed))
        return sb_fail(EINVAL, SB_NOT_RESERVED);
    sb_atomic_store(&cell->size, (uint32_t)size, relaxed);
    return 0;
}

int snapbus_shorten(snapbus_slot *slot, size_t size)
{
    snapbus_writer *writer = slot->writer;
    int r = begin(writer);
    if (r < 0)
        return r;
    r = sb_slot_check_size(slot, size);
    if (r < 0)
        return note(writer, r);
    if (writer->producer)
        return note(writer, sb_producer_shorten(writer->producer, slot->numbered, size));
    return note(writer, shorten_cell(slot, size));
}

int snapbus_stage(snapbus_slot *slot, const void *value, size_t size)
{
    void *to = NULL;
    int r = reserve(slot, size, &to);
    if (SB_LIKELY(r == 0))
        sb_payload_write(to, value, size);
    return r;
}

int snapbus_set_time(snapbus_writer *writer, int64_t time_ns)
{
    int r = begin(writer);
    if (r < 0)
        return r;
    if (writer->producer)
        return note(writer, sb_producer_set_time(writer->producer, time_ns));
    int64_t now_ns = sb_store_now(&writer->store);
    int64_t bus_time_ns = sb_commit_clock_convert(&writer->store.clock, time_ns);
    if (now_ns)
        writer->time_ns = SB_MIN(bus_time_ns, now_ns);
    return 0;
}

int snapbus_delete(snapbus_writer *writer, const char *pattern)
{
    struct sb_pattern parsed;
    int r = begin(writer);
    if (r < 0)
        return note(writer, r);
    r = sb_pattern_parse(pattern, &parsed);
    if (r < 0)
        return note(writer, r);
    if (writer->producer)
        return note(writer, sb_producer_delete(writer->producer, pattern));
    sb_store_delete(&writer->store, parsed);
    return 0;
}

int snapbus_expect(snapbus_writer *writer, const char *key, uint64_t version)
{
    int r = begin(writer);
    if (r < 0)
        return note(writer, r);
    r = sb_key_check(key);
    if (r < 0)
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

static int check_claim(const snapbus_writer *writer, const struct snapbus_claim_options *options)
{
    int r = sb_flags_check(options->flags, SNAPBUS_TAKE_OVER | SNAPBUS_EPHEMERAL | SNAPBUS_WAIT);
    if (r < 0)
        return r;
    if ((options->flags & SNAPBUS_TAKE_OVER) && (options->flags & SNAPBUS_WAIT))
        return sb_fail(EINVAL, "a claim either takes over or waits");
    if (options->timeout_ns && !(options->flags & SNAPBUS_WAIT))
        return sb_fail(EINVAL, "a claim has a timeout only if it waits");
    if (!sb_lease_is_valid(options->lease_ns))
        return sb_fail(EINVAL, "a lease is 1 ms to a day, not %" PRId64 " ns", options->lease_ns);
    if (!writer->producer && (options->lease_ns || (options->flags & SNAPBUS_EPHEMERAL)))
        return sb_fail(ENOTSUP, "a lease or an ephemeral claim needs snapbusd");
    return 0;
}

static int claim(snapbus_writer *writer, const char *pattern,
                 const struct snapbus_claim_options *options)
{
    struct snapbus_claim_options given;
    int r = begin(writer);
    if (r < 0)
        return r;
    r = sb_options_copy(&given, sizeof given, options);
    if (r < 0)
        return r;
    r = check_claim(writer, &given);
    if (r < 0)
        return r;
    r = sb_pattern_parse(pattern, &(struct sb_pattern){0});
    if (r < 0 || !writer->producer)
        return r;
    return sb_producer_claim(writer->producer, pattern, &given);
}

int snapbus_claim_with(snapbus_writer *writer, const char *pattern,
                       const struct snapbus_claim_options *options)
{
    return note(writer, claim(writer, pattern, options));
}

int snapbus_claim(snapbus_writer *writer, const char *pattern, uint32_t flags)
{
    struct snapbus_claim_options options = {sizeof options, flags};
    return snapbus_claim_with(writer, pattern, &options);
}

static int release(snapbus_writer *writer, const char *pattern)
{
    int r = begin(writer);
    if (r < 0)
        return r;
    r = sb_pattern_parse(pattern, &(struct sb_pattern){0});
    if (r < 0 || !writer->producer)
        return r;
    return sb_producer_release(writer->producer, pattern);
}

int snapbus_release(snapbus_writer *writer, const char *pattern)
{
    return note(writer, release(writer, pattern));
}

void snapbus_abort(snapbus_writer *writer)
{
    if (sb_forked(writer->fork_mark))
        return;
    writer->open = false;
    writer->failure = 0;
    writer->time_ns = 0;
    if (writer->producer)
        sb_producer_abort(writer->producer);
    else
        sb_store_abort(&writer->store);
}

static int check_deleted(const snapbus_writer *writer)
{
    if (SB_LIKELY(!sb_atomic_load(&writer->store.is_deleted, relaxed)))
        return 0;
    return sb_fail(ESTALE,
                   "the files of bus '%s' were deleted (by systemd's RemoveIPC?): close the writer "
                   "and open it again",
                   writer->host->paths.name);
}

int snapbus_commit(snapbus_writer *writer)
{
    int r = sb_fork_check(writer->fork_mark);
    if (r < 0)
        return r;
    note(writer, check_deleted(writer));
    if (SB_UNLIKELY(writer->failure)) {
        r = writer->failure;
        snapbus_abort(writer);
        return sb_fail(-r, "%s", writer->cause);
    }
    writer->open = false;
    if (writer->producer)
        return sb_producer_commit(writer->producer);
    writer->time_ns = 0;
    sb_store_commit(&writer->store, sb_store_now(&writer->store));
    return 0;
}

SB_NOINLINE static int publish_otherwise(snapbus_slot *slot, const void *value, size_t size)
{
    snapbus_writer *writer = slot->writer;
    if (writer->producer && !writer->open && sb_slot_fits(slot, size) &&
        !sb_forked(writer->fork_mark)) {
        int r = sb_producer_publish(writer->producer, slot->numbered, value, size);
        if (SB_LIKELY(r <= 0))
            return r;
    }
    snapbus_stage(slot, value, size);
    int r = snapbus_commit(writer);
    /* The key's lines are in the cache now, and need not be at its next publish. */
    if (r == 0)
        sb_slot_holds(slot);
    return r;
}

int snapbus_publish(snapbus_slot *slot, const void *value, size_t size)
{
    if (SB_UNLIKELY(!sb_slot_can_publish(slot, size)))
        return publish_otherwise(slot, value, size);
    sb_slot_publish(slot, value, (uint32_t)size, 0, false);
    return 0;
}

int snapbus_flush(snapbus_writer *writer, uint32_t flags, uint64_t *lost)
{
    uint64_t unwanted;
    uint64_t *count = lost ? lost : &unwanted;
    *count = 0;
    int r = sb_fork_check(writer->fork_mark);
    if (r < 0)
        return r;
    r = sb_flags_check(flags, SNAPBUS_DURABLE);
    if (r < 0)
        return r;
    r = check_deleted(writer);
    if (r < 0)
        return r;
    if (writer->producer)
        return sb_producer_flush(writer->producer, flags & SNAPBUS_DURABLE, count);
    return flags ? sb_fail(ENOTSUP, "only snapbusd keeps a state file") : 0;
}
