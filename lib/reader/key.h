/* A handle to one key: a view of its slot, which is found again whenever that has changed. */
#pragma once

#include "codec/plan.h"
#include "reader/reader.h"

/* A read gives up after this many tries, and after it has copied SB_RETRY_BYTES in vain. */
#define SB_LEAST_TRIES 8
#define SB_RETRY_BYTES (64 << 20)
#define SB_TRY_BYTES 1024 /* what a try counts for besides its copy */

/* The outcome of a try that raced with the writer. No public call returns it. */
#define SB_RACED (-EINPROGRESS)

struct snapbus_key {
    snapbus_reader *reader;
    uint64_t mapping;  /* the reader's while `view` can be used, else 0 */
    uint64_t restarts; /* the reader's, when a read of a newer value last gave one */
    struct sb_view view;

    /* The newest version at the last snapbus_read(), if it is short and cannot turn stale. */
    struct {
        uint64_t mapping; /* the reader's if there is one, else 0 */
        const struct sb_cell *cell;
        struct snapbus_info info; /* with a bus time */
    } last;

    /* The last borrow. */
    uint64_t borrow_mapping;
    const struct sb_cell *borrow_cell;
    const sb_atomic64 *borrow_guard;
    uint64_t borrow_incarnation;
    uint64_t borrow_generation;

    bool has_torn; /* the present call has copied a value in vain */

    snapbus_type *type;       /* NULL for any */
    uint64_t invalid_version; /* one that could not be converted */
    struct sb_plan plan;      /* for the type in `view` */
    uint32_t name_size;
    char name[];
};

/* Views the key's newest state. It fails as a read does, or with SB_RACED. */
int sb_key_find(snapbus_key *key);

/* The same, unless the view still holds. */
static inline int sb_key_check_view(snapbus_key *key)
{
    if (SB_LIKELY(key->mapping == key->reader->mapping && sb_view_intact(&key->view)))
        return 0;
    return sb_key_find(key);
}

/* For a read that has run out of tries since the bus had this generation. */
int sb_key_fail_outrun(const snapbus_key *key, uint64_t generation);

/* Copies the value of a cell that has been opened, as the key's type has it, and puts its size in
 * `opened`. Returns false for bytes that are no value, which may also be torn. */
SB_INLINE bool sb_key_copy(const snapbus_key *key, struct snapbus_info *opened, void *buffer,
                           size_t room)
{
    const struct sb_view *view = &key->view;
    const void *value = sb_cell_payload(&view->cells, sb_cell_of(&view->cells, opened->version));
    if (SB_UNLIKELY(view->most == SB_CONVERTS)) {
        int size = sb_plan_convert(&key->plan, value, opened->size, buffer, room);
        if (size >= 0)
            opened->size = (uint32_t)size;
        return size >= 0;
    }
    opened->size = SB_MIN(opened->size, view->most);
    if (SB_LIKELY(opened->size <= room))
        sb_payload_copy(buffer, value, opened->size);
    return true;
}
