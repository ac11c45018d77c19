/* Reading one key.
 *
 * A read opens a cell, copies, and then checks the cell's stamp and the entry's incarnation. The
 * first try is inline. Whatever else can happen goes to the one loop in read_slowly(), which finds
 * the key again and bounds the retries.
 */
#include "reader/history.h"

struct request {
    enum { NEWEST, NEXT, VERSION, TIME } which;
    uint64_t version; /* for NEWEST and NEXT, it must be above this */
    uint64_t bus_id;  /* for NEXT: the bus of that version, or 0 for the present one */
    bool polls;       /* a key without a value is no failure */
    int64_t time_ns;
    void *buffer;
    size_t size;
    const void **borrowed; /* in place of a buffer */
};

/* Completes the read of an opened cell, and returns 1. */
SB_INLINE int finish(snapbus_key *key, const struct request *request, struct snapbus_info *opened,
                     struct snapbus_info *info)
{
    const struct sb_view *view = &key->view;
    const struct sb_cell *cell = sb_cell_of(&view->cells, opened->version);
    bool is_valid = true;
    if (request->borrowed) {
        opened->size = SB_MIN(opened->size, view->most);
        *request->borrowed = sb_cell_payload(&view->cells, cell);
        key->borrow_mapping = key->reader->mapping;
        key->borrow_cell = cell;
        key->borrow_guard = view->guard;
        key->borrow_incarnation = view->incarnation;
        key->borrow_generation = opened->generation;
    } else {
        is_valid = sb_key_copy(key, opened, request->buffer, request->size);
    }
    if (SB_UNLIKELY(!sb_cell_intact(cell, opened->generation) || !sb_view_unchanged(view))) {
        key->has_torn = !request->borrowed;
        return SB_RACED;
    }

    if (info) {
        sb_reader_describe(sb_reader_time_offset_ns(key->reader), view, opened, info);
        if (SB_UNLIKELY(view->max_age_ns))
            sb_reader_judge_age(key->reader, opened->time_ns, view->max_age_ns, info);
    }
    if (SB_UNLIKELY(!is_valid)) {
        key->invalid_version = opened->version;
        return -EBADMSG;
    }
    if (request->borrowed && SB_UNLIKELY(view->most == SB_CONVERTS))
        return sb_fail_constant(EPROTOTYPE, "the key has its fields in other places: read a copy");
    if (SB_UNLIKELY(!request->borrowed && opened->size > request->size))
        return sb_fail_constant(EMSGSIZE, "the value is larger than the buffer");
    return 1;
}

static int fail_not_in_history(const struct sb_view *view)
{
    if (!sb_view_intact(view))
        return SB_RACED;
    return sb_fail_constant(ENODATA, "that is not in the key's history");
}

/* The version that a value must be above. */
static uint64_t last_version(const snapbus_key *key, const struct request *request)
{
    if (request->bus_id && request->bus_id != key->reader->region.bus_id)
        return 0;
    if (request->which == NEWEST && key->restarts != key->reader->restarts)
        return 0;
    return request->version;
}

static int try_read(snapbus_key *key, const struct request *request, struct snapbus_info *opened,
                    struct snapbus_info *info)
{
    const struct sb_view *view = &key->view;
    int r = sb_key_check_view(key);
    if (r < 0)
        return r;
    if (!sb_view_newest(&key->reader->region, view, SB_NEWEST, opened))
        return SB_RACED;
    bool wants_newer = request->which == NEWEST || request->which == NEXT;
    uint64_t last = last_version(key, request);
    if (wants_newer && opened->version <= last)
        return sb_view_intact(view) ? 0 : SB_RACED;
    if (request->which == NEXT && !sb_history_open_after(key, last, opened))
        return SB_RACED;
    if (request->which == VERSION && !sb_history_open_at_version(key, request->version, opened))
        return fail_not_in_history(view);
    if (request->which == TIME && !sb_history_open_at_time(key, request->time_ns, opened))
        return fail_not_in_history(view);
    return finish(key, request, opened, info);
}

/* A poll that finds nothing new promises that the buffer is as it was. */
static int end_read(snapbus_key *key, const struct request *request, int result)
{
    bool has_torn = key->has_torn;
    key->has_torn = false;
    if (!request->polls || result != -ENOENT)
        return result;
    if (has_torn)
        return sb_fail_constant(EAGAIN, "the key was deleted while its value was copied");
    return 0;
}

SB_NOINLINE static int read_slowly(snapbus_key *key, struct request request,
                                   struct snapbus_info *info)
{
    uint64_t generation = 0;
    uint64_t wasted = 0;
    for (int tries = 0; tries < SB_LEAST_TRIES || wasted < SB_RETRY_BYTES; tries++) {
        struct snapbus_info opened = {0};
        int r = try_read(key, &request, &opened, info);
        if (sb_reader_moves_on(key->reader, &r))
            continue;
        if (r != SB_RACED)
            return end_read(key, &request, r);
        if (!tries)
            generation = sb_region_generation(&key->reader->region);
        wasted += SB_TRY_BYTES + opened.size;
    }
    return end_read(key, &request, sb_key_fail_outrun(key, generation));
}

static int zero_or_error(int result)
{
    return SB_MIN(result, 0);
}

SB_NOINLINE static int read_newest(snapbus_key *key, void *buffer, size_t size,
                                   struct snapbus_info *info)
{
    struct request request = {.buffer = buffer, .size = size};
    struct snapbus_info opened;
    const struct sb_view *view = &key->view;
    if (SB_UNLIKELY(key->mapping != key->reader->mapping ||
                    !sb_view_newest(&key->reader->region, view, SB_NEWEST, &opened) ||
                    finish(key, &request, &opened, info) <= 0))
        return zero_or_error(
            read_slowly(key, (struct request){.buffer = buffer, .size = size}, info));
    if (view->cells.capacity <= SB_SMALL_CAPACITY && !view->max_age_ns &&
        view->most != SB_CONVERTS) {
        key->last.mapping = key->mapping;
        key->last.cell = sb_cell_of(&view->cells, opened.version);
        sb_reader_describe(0, view, &opened, &key->last.info);
    }
    return 0;
}

/* A committed stamp stands for one content. So while the head has not moved, the last read has
 * done all but the copy and its check, and no address waits for a load from the region. */
int snapbus_read(snapbus_key *key, void *buffer, size_t size, struct snapbus_info *info)
{
    const struct snapbus_info *last = &key->last.info;
    const struct sb_cell *cell = key->last.cell;
    if (SB_UNLIKELY(key->last.mapping != key->reader->mapping || size < last->size ||
                    sb_atomic_load(&key->view.block->head, relaxed) != last->version))
        return read_newest(key, buffer, size, info);
    sb_payload_copy_short(buffer, cell + 1, last->size);
    if (SB_UNLIKELY(!sb_cell_intact(cell, last->generation) || !sb_view_unchanged(&key->view)))
        return read_newest(key, buffer, size, info);
    if (!info)
        return 0;
    *info = *last;
    info->time_ns = sb_reader_local_time(key->reader, last->time_ns);
    return 0;
}

/* Looks only at the cell of the next version, and at the version in the cell after that. If that
 * one has not been begun, the next version is the newest, or else there is nothing new. It must be
 * loaded second: a cell that is being overwritten looks just like one that was never finished. */
SB_INLINE int try_next(snapbus_key *key, const struct request *request, struct snapbus_info *info)
{
    const struct sb_view *view = &key->view;
    uint64_t next = request->version + 1;
    if (SB_UNLIKELY(key->mapping != key->reader->mapping || next <= view->first ||
                    key->restarts != key->reader->restarts))
        return SB_RACED;
    const struct sb_cell *cell = sb_cell_of(&view->cells, next);
    /* Both lines of a short value then come at once. At 64 bytes that saves a third of the latency.
     */
    if (view->cells.stride - SB_LINE - 1 < SB_LINE)
        __builtin_prefetch((const char *)cell + SB_LINE);
    struct snapbus_info opened = {0};
    sb_cell_linger(cell);
    enum sb_found found =
        sb_cell_open(&key->reader->region, &view->cells, next, SB_NEWEST, &opened);
    /* Pairs with the release fence in sb_cell_begin().
     * Not in the weak-memory check: without it a poll can only find nothing new, as it may anyway
     * on an old view. */
    sb_fence(acquire);
    if (SB_UNLIKELY(sb_atomic_load(&sb_cell_of(&view->cells, next + 1)->version, relaxed) > next))
        return SB_RACED;
    if (found == SB_FOUND)
        return finish(key, request, &opened, info);
    return sb_view_intact(view) ? 0 : SB_RACED;
}

SB_NOINLINE static int read_newer_slowly(snapbus_key *key, uint64_t version, void *buffer,
                                         size_t size, const void **borrowed,
                                         struct snapbus_info *info)
{
    struct request request = {
        .version = version, .polls = true, .buffer = buffer, .size = size, .borrowed = borrowed};
    int r = read_slowly(key, request, info);
    if (r > 0)
        key->restarts = key->reader->restarts;
    return r;
}

int snapbus_read_newer(snapbus_key *key, uint64_t version, void *buffer, size_t size,
                       struct snapbus_info *info)
{
    struct request request = {.version = version, .buffer = buffer, .size = size};
    int r = try_next(key, &request, info);
    if (SB_UNLIKELY(r == SB_RACED))
        return read_newer_slowly(key, version, buffer, size, NULL, info);
    return r;
}

int snapbus_borrow(snapbus_key *key, uint64_t version, const void **value,
                   struct snapbus_info *info)
{
    const void *borrowed = NULL;
    int r = try_next(key, &(struct request){.version = version, .borrowed = &borrowed}, info);
    if (SB_UNLIKELY(r == SB_RACED))
        r = read_newer_slowly(key, version, NULL, 0, &borrowed, info);
    *value = r > 0 ? borrowed : NULL;
    return r;
}

int snapbus_borrow_check(const snapbus_key *key)
{
    if (key->borrow_mapping == key->reader->mapping &&
        sb_cell_intact(key->borrow_cell, key->borrow_generation) &&
        sb_atomic_load(key->borrow_guard, relaxed) == key->borrow_incarnation)
        return 0;
    return sb_fail_constant(EAGAIN, "the borrowed value may have been overwritten");
}

int snapbus_read_version(snapbus_key *key, uint64_t version, void *buffer, size_t size,
                         struct snapbus_info *info)
{
    struct request request = {.which = VERSION, .version = version, .buffer = buffer, .size = size};
    return zero_or_error(read_slowly(key, request, info));
}

int snapbus_read_at(snapbus_key *key, int64_t time_ns, void *buffer, size_t size,
                    struct snapbus_info *info)
{
    struct request request = {.which = TIME, .time_ns = time_ns, .buffer = buffer, .size = size};
    return zero_or_error(read_slowly(key, request, info));
}

int snapbus_read_next(snapbus_key *key, struct snapbus_cursor *cursor, void *buffer, size_t size,
                      struct snapbus_info *info)
{
    struct snapbus_info unwanted = {0};
    if (!info)
        info = &unwanted;
    struct request request = {.which = NEXT,
                              .version = cursor->version,
                              .bus_id = cursor->bus_id,
                              .polls = true,
                              .buffer = buffer,
                              .size = size};
    key->invalid_version = 0;
    int r = read_slowly(key, request, info);
    if (r <= 0 && !key->invalid_version)
        return r;
    cursor->lost += info->version - SB_MAX(last_version(key, &request) + 1, info->first_version);
    cursor->version = info->version;
    cursor->bus_id = key->reader->region.bus_id;
    return r;
}
