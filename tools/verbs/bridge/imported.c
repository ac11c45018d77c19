#include "verbs/bridge/imported.h"

#include "support/terminal.h"

enum { NAMED_MOST = 3 };

struct note {
    struct sb_filter filter;
    uint64_t generation; /* 0 if there is no note */
};

static void read_note(const struct mirror *mirror, snapbus_snapshot *snapshot, struct note *note)
{
    const struct snapbus_item *item = snapbus_snapshot_find(snapshot, mirror->note_key);
    *note = (struct note){0};
    if (!item || !item->info.size)
        return;
    if (sb_filter_init_text(&note->filter, item->value, item->info.size) == 0)
        note->generation = item->info.generation;
}

static bool was_imported(const struct mirror *mirror, const struct note *note,
                         const struct snapbus_item *item)
{
    const char *key = item->key + strlen(mirror->prefix);
    return note->generation && item->info.generation <= note->generation &&
           sb_filter_covers(&note->filter, sb_pattern_of_key(key, strlen(key)));
}

static int check_keys(const struct mirror *mirror, snapbus_snapshot *snapshot)
{
    struct note note;
    read_note(mirror, snapshot, &note);
    FILE *names = scratch();
    size_t count = 0;
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++) {
        const struct snapbus_item *item = snapbus_snapshot_item(snapshot, i);
        if (!mirror_covers(mirror, item->key) || was_imported(mirror, &note, item))
            continue;
        if (count < NAMED_MOST)
            fprintf(names, "%s'%s'", count ? ", " : "", item->key);
        count++;
    }
    sb_filter_deinit(&note.filter);
    if (!count)
        return 0;
    return sb_fail(
        EEXIST,
        "give a --prefix, narrower patterns or --replace, since the mirror would replace "
        "%zu local key%s that it did not import, such as %s",
        count, count == 1 ? "" : "s", scratch_text());
}

int imported_check(const struct mirror *mirror)
{
    snapbus_snapshot *snapshot = NULL;
    int r = mirror_copy(mirror, &snapshot);
    if (r == 0)
        r = check_keys(mirror, snapshot);
    snapbus_snapshot_close(snapshot);
    return r;
}
