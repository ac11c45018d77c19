/* Reading one key.
 *
 * A handle keeps a view of its slot. A read opens a cell, copies, and then checks the cell's stamp
 * and the entry's incarnation. The first try is inline. Whatever else can happen goes to the one
 * loop in read_slowly(), which finds the key again and bounds the retries.
 */
#include <stdlib.h>

#include "reader/reader.h"

enum {
    LEAST_TRIES = 8,
    RETRY_BYTES = 64 << 20, /* a read gives up after copying this much in vain */
    TRY_BYTES = 1024,       /* what a try counts for besides its copy */
};

struct snapbus_key {
    const snapbus_reader *reader;
    uint64_t mapping; /* the reader's while `view` can be used, else 0 */
    uint64_t plain;   /* the same if values are short and never stale, else 0 */
    struct sb_view view;

    /* The last borrow. */
    uint64_t borrow_mapping;
    const struct sb_cell *borrow_cell;
    const sb_atomic64 *borrow_guard;
    uint64_t borrow_incarnation;
    uint64_t borrow_generation;

    snapbus_type *type; /* NULL for any */
    uint32_t name_size;
    char name[];
};

struct request {
    enum { NEWEST, NEXT, VERSION, TIME } which;
    uint64_t version; /* for NEWEST and NEXT, it must be above this */
    int64_t time_ns;
    void *buffer;
    size_t size;
    const void **borrowed; /* in place of a buffer */
};

/* The outcome of a try that raced with the writer. No call returns it. */
enum { RACED = -EINPROGRESS };

static int check_type(const snapbus_key *key)
{
    const struct sb_view *view = &key->view;
    const char *wanted = snapbus_type_text(key->type);
    if (strlen(wanted) == view->type_size &&
        memcmp(wanted, sb_view_type(view), view->type_size) == 0)
        return 0;
    sb_error_format(0, "'%s' has the type %.*s, not %.100s", key->name,
                    (int)SB_MIN(view->type_size, 100U), sb_view_type(view), wanted);
    return sb_view_intact(view) ? -EPROTOTYPE : RACED;
}

static int find(snapbus_key *key)
{
    const snapbus_reader *reader = key->reader;
    struct sb_view *view = &key->view;
    key->mapping = 0;
    key->plain = 0;
    if (!reader->region.header)
        return sb_reader_check(reader);
    int r = sb_view_find(&reader->region, sb_pattern_of_key(key->name, key->name_size),
                         sb_key_hash(reader->region.bus_id, key->name, key->name_size), view);
    /* After the view: a bus is marked as removed before its incarnations move. */
    if (sb_reader_check(reader) < 0)
        return -ESTALE;
    if (r == -ENOENT)
        return sb_fail_constant(ENOENT, "no such key");
    if (r < 0) {
        if (r != -EAGAIN)
            return sb_reader_fail_damaged(reader);
        return RACED;
    }

    r = key->type ? check_type(key) : 0;
    if (r < 0)
        return r;
    key->mapping = view->reusable ? reader->mapping : 0;
    key->plain = view->cells.capacity <= SB_LINE && !view->max_age_ns ? key->mapping : 0;
    return 0;
}

/* Completes the read of an opened cell, and returns 1. */
SB_INLINE int finish(snapbus_key *key, const struct request *request, struct snapbus_info *opened,
                     struct snapbus_info *info)
{
    const struct sb_view *view = &key->view;
    const struct sb_cell *cell = sb_cell_of(&view->cells, opened->version);
    bool fits = request->borrowed || opened->size <= request->size;
    if (request->borrowed) {
        *request->borrowed = sb_cell_payload(&view->cells, cell);
        key->borrow_mapping = key->reader->mapping;
        key->borrow_cell = cell;
        key->borrow_guard = view->guard;
        key->borrow_incarnation = view->incarnation;
        key->borrow_generation = opened->generation;
    } else if (SB_LIKELY(fits)) {
        sb_payload_copy(request->buffer, sb_cell_payload(&view->cells, cell), opened->size);
    }
    if (SB_UNLIKELY(!sb_cell_intact(cell, opened->generation) || !sb_view_unchanged(view)))
        return RACED;

    if (info) {
        *info = sb_reader_describe(key->reader, view, opened);
        if (SB_UNLIKELY(view->max_age_ns))
            info->flags = sb_staleness(info->time_ns, view->max_age_ns, sb_now_ns());
    }
    if (!SB_LIKELY(fits))
        return sb_fail_constant(EMSGSIZE, "the value is larger than the buffer");
    return 1;
}

/* Moves `opened` back from the newest version to the one that was asked for. */
static bool open_version(const snapbus_key *key, uint64_t version, struct snapbus_info *opened)
{
    return sb_cell_open(&key->reader->region, &key->view.cells, version, SB_NEWEST, opened) ==
           SB_FOUND;
}

/* The oldest version that the history can hold. It is the only one that a commit in progress, or
 * one that was aborted, can have taken. */
static uint64_t oldest_version(const struct sb_view *view, uint64_t newest)
{
    return newest - SB_MIN(newest - view->first, (uint64_t)view->cells.mask);
}

/* False too if the cell is being overwritten, since its time then proves nothing. */
static bool is_later(const snapbus_key *key, const struct snapbus_info *opened, int64_t time_ns)
{
    return sb_reader_local_time(key->reader, opened->time_ns) > time_ns &&
           sb_cell_intact(sb_cell_of(&key->view.cells, opened->version), opened->generation);
}

/* Each of the next three moves `opened` back from the newest version, or returns false. */
static bool open_at_version(const snapbus_key *key, uint64_t version, struct snapbus_info *opened)
{
    if (version < key->view.first || version > opened->version)
        return false;
    return open_version(key, version, opened);
}

/* A binary search, since times never fall from one version to the next. A version that the writer
 * takes during the search counts as early enough, so the search goes on among the newer ones. */
static bool open_at_time(const snapbus_key *key, int64_t time_ns, struct snapbus_info *opened)
{
    if (!is_later(key, opened, time_ns))
        return true;
    uint64_t low = oldest_version(&key->view, opened->version);
    uint64_t high = opened->version - 1;
    while (low < high) {
        uint64_t middle = high - (high - low) / 2;
        if (open_version(key, middle, opened) && is_later(key, opened, time_ns))
            high = middle - 1;
        else
            low = middle;
    }
    return open_version(key, low, opened) && !is_later(key, opened, time_ns);
}

static bool open_after(const snapbus_key *key, uint64_t version, struct snapbus_info *opened)
{
    uint64_t newest = opened->version;
    uint64_t oldest = oldest_version(&key->view, newest);
    for (uint64_t next = SB_MAX(version + 1, oldest); next <= newest; next++)
        if (open_version(key, next, opened))
            return true;
    return false;
}

static int fail_not_in_history(const struct sb_view *view)
{
    if (!sb_view_intact(view))
        return RACED;
    return sb_fail_constant(ENODATA, "that is not in the key's history");
}

static int try_read(snapbus_key *key, const struct request *request, struct snapbus_info *opened,
                    struct snapbus_info *info)
{
    const struct sb_view *view = &key->view;
    if (key->mapping != key->reader->mapping || !sb_view_intact(view)) {
        int r = find(key);
        if (r < 0)
            return r;
    }
    if (!sb_view_newest(&key->reader->region, view, SB_NEWEST, opened))
        return RACED;
    bool wants_newer = request->which == NEWEST || request->which == NEXT;
    if (wants_newer && opened->version <= request->version)
        return sb_view_intact(view) ? 0 : RACED;
    if (request->which == NEXT && !open_after(key, request->version, opened))
        return RACED;
    if (request->which == VERSION && !open_at_version(key, request->version, opened))
        return fail_not_in_history(view);
    if (request->which == TIME && !open_at_time(key, request->time_ns, opened))
        return fail_not_in_history(view);
    return finish(key, request, opened, info);
}

SB_NOINLINE static int read_slowly(snapbus_key *key, struct request request,
                                   struct snapbus_info *info)
{
    uint64_t generation = 0;
    uint64_t wasted = 0;
    for (int tries = 0; tries < LEAST_TRIES || wasted < RETRY_BYTES; tries++) {
        struct snapbus_info opened = {0};
        int r = try_read(key, &request, &opened, info);
        if (r != RACED)
            return r;
        if (!tries)
            generation = sb_region_generation(&key->reader->region);
        wasted += TRY_BYTES + opened.size;
    }
    if (generation == sb_region_generation(&key->reader->region))
        return sb_reader_fail_damaged(key->reader);
    return sb_fail_constant(EAGAIN, "the writer outran this read: give the slot a greater depth");
}

static int zero_or_error(int result)
{
    return SB_MIN(result, 0);
}

SB_NOINLINE static int read_any(snapbus_key *key, void *buffer, size_t size,
                                struct snapbus_info *info)
{
    struct request request = {.buffer = buffer, .size = size};
    struct snapbus_info opened;
    const struct sb_view *view = &key->view;
    /* Acquire: pairs with the release store in sb_commit_head(). */
    if (SB_LIKELY(key->mapping == key->reader->mapping &&
                  sb_cell_open(&key->reader->region, &view->cells,
                               sb_atomic_load(&view->block->head, acquire), SB_NEWEST,
                               &opened) == SB_FOUND &&
                  finish(key, &request, &opened, info) > 0))
        return 0;
    return zero_or_error(read_slowly(key, (struct request){.buffer = buffer, .size = size}, info));
}

/* The same for a plain key and a buffer of just its size. It makes no call, and the copy need not
 * wait for the cell's size to be loaded, so it takes half the time. */
SB_INLINE int read_plain(snapbus_key *key, void *buffer, size_t size, struct snapbus_info *info)
{
    const struct sb_view *view = &key->view;
    struct sb_cells cells = view->cells;
    struct snapbus_info opened;
    /* Acquire: pairs with the release store in sb_commit_head(). */
    uint64_t version = sb_atomic_load(&view->block->head, acquire);
    const struct sb_cell *cell = sb_cell_of(&cells, version);
    if (SB_UNLIKELY(sb_cell_open(NULL, &cells, version, SB_CONFIRMED, &opened) != SB_FOUND ||
                    opened.size != cells.capacity))
        return read_any(key, buffer, size, info);
    sb_payload_copy_short(buffer, cell + 1, size);
    if (SB_UNLIKELY(!sb_cell_intact(cell, opened.generation) || !sb_view_unchanged(view)))
        return read_any(key, buffer, size, info);
    if (info)
        *info = sb_reader_describe(key->reader, view, &opened);
    return 0;
}

SB_NOINLINE static int read_described(snapbus_key *key, void *buffer, size_t size,
                                      struct snapbus_info *info)
{
    return read_plain(key, buffer, size, info);
}

int snapbus_read(snapbus_key *key, void *buffer, size_t size, struct snapbus_info *info)
{
    if (SB_UNLIKELY(key->plain != key->reader->mapping || size != key->view.cells.capacity))
        return read_any(key, buffer, size, info);
    if (SB_UNLIKELY(info))
        return read_described(key, buffer, size, info);
    return read_plain(key, buffer, size, NULL);
}

/* Looks only at the cell of the next version, and at the version in the cell after that. If that
 * one has not been begun, the next version is the newest, or else there is nothing new. It must be
 * loaded second: a cell that is being overwritten looks just like one that was never finished. */
SB_INLINE int try_next(snapbus_key *key, const struct request *request, struct snapbus_info *info)
{
    const struct sb_view *view = &key->view;
    uint64_t next = request->version + 1;
    if (SB_UNLIKELY(key->mapping != key->reader->mapping || next <= view->first))
        return RACED;
    struct snapbus_info opened = {0};
    sb_cell_linger(sb_cell_of(&view->cells, next));
    enum sb_found found =
        sb_cell_open(&key->reader->region, &view->cells, next, SB_NEWEST, &opened);
    /* Pairs with the release fence in sb_cell_begin(). */
    sb_fence(acquire);
    if (SB_UNLIKELY(sb_atomic_load(&sb_cell_of(&view->cells, next + 1)->version, relaxed) > next))
        return RACED;
    if (found == SB_FOUND)
        return finish(key, request, &opened, info);
    return sb_view_intact(view) ? 0 : RACED;
}

SB_INLINE int read_newer(snapbus_key *key, struct request request, struct snapbus_info *info)
{
    int r = try_next(key, &request, info);
    if (SB_LIKELY(r != RACED))
        return r;
    r = read_slowly(key, request, info);
    return r == -ENOENT ? 0 : r;
}

int snapbus_read_newer(snapbus_key *key, uint64_t version, void *buffer, size_t size,
                       struct snapbus_info *info)
{
    struct request request = {.version = version, .buffer = buffer, .size = size};
    return read_newer(key, request, info);
}

int snapbus_borrow(snapbus_key *key, uint64_t version, const void **value,
                   struct snapbus_info *info)
{
    const void *borrowed = NULL;
    int r = read_newer(key, (struct request){.version = version, .borrowed = &borrowed}, info);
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
    uint64_t bus_id = key->reader->region.bus_id;
    bool same_bus = !cursor->bus_id || cursor->bus_id == bus_id;
    uint64_t after = same_bus ? cursor->version : 0;
    struct snapbus_info unwanted;
    if (!info)
        info = &unwanted;
    struct request request = {.which = NEXT, .version = after, .buffer = buffer, .size = size};
    int r = read_slowly(key, request, info);
    if (r == -ENOENT)
        return 0;
    if (r <= 0)
        return r;
    cursor->lost += info->version - SB_MAX(after + 1, info->first_version);
    cursor->version = info->version;
    cursor->bus_id = bus_id;
    return 1;
}

int snapbus_key_type(snapbus_key *key, char *type, size_t size, uint64_t *first_version)
{
    int r = RACED;
    for (int tries = 0; r == RACED && tries < RETRY_BYTES / TRY_BYTES; tries++) {
        r = find(key);
        if (r < 0)
            continue;
        if (key->view.type_size >= size)
            return sb_fail_constant(EMSGSIZE, "the type is longer than the buffer");
        sb_copy_text(type, sb_view_type(&key->view), key->view.type_size);
        if (first_version)
            *first_version = key->view.first;
        r = sb_view_intact(&key->view) ? 0 : RACED;
    }
    if (r == RACED)
        return sb_fail_constant(EAGAIN, "the key keeps changing");
    return r;
}

int snapbus_key_open(snapbus_reader *reader, const char *name, const char *type, snapbus_key **key)
{
    *key = NULL;
    int size = sb_key_check(name);
    if (size < 0)
        return size;
    snapbus_key *made = calloc(1, sizeof *made + (size_t)size + 1);
    if (!made)
        return sb_fail_memory();
    made->reader = reader;
    made->name_size = (uint32_t)size;
    memcpy(made->name, name, (size_t)size);

    int r = type ? snapbus_type_open(type, &made->type) : 0;
    if (r == 0 && find(made) == -EPROTOTYPE)
        r = -EPROTOTYPE;
    if (r < 0)
        snapbus_key_close(made);
    else
        *key = made;
    return r;
}

void snapbus_key_close(snapbus_key *key)
{
    if (key)
        snapbus_type_close(key->type);
    free(key);
}
