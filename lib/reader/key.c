#include "reader/key.h"

#include <stdlib.h>

enum { SMALLEST_PAGE = 4096 };

static int check_type(snapbus_key *key)
{
    struct sb_view *view = &key->view;
    if (sb_plan_make(&key->plan, view->type, view->type_size, &view->most) == 0)
        return 0;
    sb_explain_type(&key->plan, key->name, view->type, view->type_size);
    return sb_view_intact(view) ? -EPROTOTYPE : SB_RACED;
}

int sb_key_find(snapbus_key *key)
{
    const snapbus_reader *reader = key->reader;
    struct sb_view *view = &key->view;
    key->mapping = 0;
    key->last.mapping = 0;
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
        return SB_RACED;
    }

    r = key->type ? check_type(key) : 0;
    if (r < 0)
        return r;
    key->mapping = view->reusable ? reader->mapping : 0;
    return 0;
}

static int find_on_present_bus(snapbus_key *key)
{
    int r = sb_key_check_view(key);
    while (sb_reader_moves_on(key->reader, &r))
        r = sb_key_find(key);
    return r;
}

int snapbus_key_type(snapbus_key *key, char *type, size_t size, uint64_t *first_version)
{
    int r = SB_RACED;
    for (int tries = 0; r == SB_RACED && tries < SB_RETRY_BYTES / SB_TRY_BYTES; tries++) {
        r = find_on_present_bus(key);
        if (r < 0)
            continue;
        if (key->view.type_size >= size)
            return sb_fail_constant(EMSGSIZE, "the type is longer than the buffer");
        sb_copy_text(type, key->view.type, key->view.type_size);
        if (first_version)
            *first_version = key->view.first;
        r = sb_view_intact(&key->view) ? 0 : SB_RACED;
    }
    if (r == SB_RACED)
        return sb_fail_constant(EAGAIN, "the key keeps changing");
    return r;
}

int snapbus_key_prefault(snapbus_key *key)
{
    int r = SB_RACED;
    for (int tries = 0; r == SB_RACED && tries < SB_RETRY_BYTES / SB_TRY_BYTES; tries++)
        r = find_on_present_bus(key);
    if (r == SB_RACED)
        return sb_fail_constant(EAGAIN, "the key keeps changing");
    if (r < 0)
        return r;
    const struct sb_cells *cells = &key->view.cells;
    size_t size = ((size_t)cells->mask + 1) * cells->stride;
    for (size_t at = 0; at < size + SMALLEST_PAGE; at += SMALLEST_PAGE)
        (void)*(const volatile char *)(cells->base + SB_MIN(at, size - 1));
    return sb_region_lock(&key->reader->region);
}

/* Only the wrong type is a failure: the key need not exist yet. */
static int take_type(snapbus_key *key, const char *type)
{
    int r = type ? snapbus_type_open(type, &key->type) : 0;
    if (r < 0)
        return r;
    r = sb_plan_init(&key->plan, key->type);
    if (r < 0)
        return r;
    return sb_key_find(key) == -EPROTOTYPE ? -EPROTOTYPE : 0;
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
    made->restarts = reader->restarts;
    made->name_size = (uint32_t)size;
    memcpy(made->name, name, (size_t)size);

    int r = take_type(made, type);
    if (r < 0)
        snapbus_key_close(made);
    else
        *key = made;
    return r;
}

void snapbus_key_close(snapbus_key *key)
{
    if (!key)
        return;
    sb_plan_deinit(&key->plan);
    snapbus_type_close(key->type);
    free(key);
}

int sb_key_fail_outrun(const snapbus_key *key, uint64_t generation)
{
    if (generation == sb_region_generation(&key->reader->region))
        return sb_reader_fail_damaged(key->reader);
    return sb_fail_constant(EAGAIN, "the writer outran this read: give the slot a greater depth");
}
