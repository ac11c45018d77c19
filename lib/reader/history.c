#include "reader/history.h"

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

bool sb_history_open_at_version(const snapbus_key *key, uint64_t version,
                                struct snapbus_info *opened)
{
    if (version < key->view.first || version > opened->version)
        return false;
    return open_version(key, version, opened);
}

/* A binary search, since times never fall from one version to the next. A version that the writer
 * takes during the search counts as early enough, so the search goes on among the newer ones. */
bool sb_history_open_at_time(const snapbus_key *key, int64_t time_ns, struct snapbus_info *opened)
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

bool sb_history_open_after(const snapbus_key *key, uint64_t version, struct snapbus_info *opened)
{
    uint64_t newest = opened->version;
    uint64_t oldest = oldest_version(&key->view, newest);
    for (uint64_t next = SB_MAX(version + 1, oldest); next <= newest; next++)
        if (open_version(key, next, opened))
            return true;
    return false;
}
