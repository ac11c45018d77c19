/* The note lists the runs that have imported keys, the newest first. A run is its patterns, each
 * ended by a zero byte. The newest run lasted until the note's own generation. Each earlier run
 * starts with a zero byte and the 8 bytes of its last generation. */
#include "verbs/bridge/imported.h"

#include "support/terminal.h"

enum { NAMED_MOST = 3 };

struct run {
    struct sb_filter filter;
    uint64_t generation;
    bool is_needed; /* it has imported a key that the present patterns leave alone */
};

/* It ends at the first thing that makes no sense, and keeps the runs before that. */
static void read_runs(const struct snapbus_item *note, struct sb_buffer *runs)
{
    const char *at = note->value;
    const char *end = at + note->info.size;
    for (uint64_t generation = note->info.generation;; at += 1 + sizeof generation) {
        const char *start = at;
        while (at < end && *at)
            at += strlen(at) + 1;
        struct run run = {.generation = SB_MIN(generation, note->info.generation)};
        if (at > end || sb_filter_init_text(&run.filter, start, (size_t)(at - start)) < 0)
            return;
        *(struct run *)must(sb_buffer_extend(runs, sizeof run)) = run;
        if ((size_t)(end - at) <= sizeof generation)
            return;
        memcpy(&generation, at + 1, sizeof generation);
    }
}

/* The newest run that has imported the key, or NULL if somebody else has written it. */
static struct run *find_run(const struct mirror *mirror, const struct sb_buffer *runs,
                            const struct snapbus_item *item)
{
    const char *key = item->key + strlen(mirror->prefix);
    for (size_t i = 0; i < SB_LENGTH(struct run, runs); i++) {
        struct run *run = &SB_ARRAY(struct run, runs)[i];
        if (item->info.generation <= run->generation &&
            sb_filter_covers(&run->filter, sb_pattern_of_key(key, strlen(key))))
            return run;
    }
    return NULL;
}

static void append(struct sb_buffer *buffer, const void *data, size_t size)
{
    memcpy(must(sb_buffer_extend(buffer, size)), data, size);
}

static void compose_note(struct mirror *mirror, snapbus_snapshot *snapshot,
                         const struct sb_buffer *runs)
{
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++) {
        const struct snapbus_item *item = snapbus_snapshot_item(snapshot, i);
        if (mirror_covers(mirror, item->key) || mirror_is_link_key(mirror, item->key))
            continue;
        struct run *run = find_run(mirror, runs, item);
        if (run)
            run->is_needed = true;
    }
    mirror->note_value.size = 0;
    append(&mirror->note_value, mirror->filter.text, mirror->filter.text_size);
    for (size_t i = 0; i < SB_LENGTH(struct run, runs); i++) {
        const struct run *run = &SB_ARRAY(struct run, runs)[i];
        if (!run->is_needed)
            continue;
        append(&mirror->note_value, "", 1);
        append(&mirror->note_value, &run->generation, sizeof run->generation);
        append(&mirror->note_value, run->filter.text, run->filter.text_size);
    }
}

static int check_keys(const struct mirror *mirror, snapbus_snapshot *snapshot,
                      const struct sb_buffer *runs)
{
    FILE *names = scratch();
    size_t count = 0;
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++) {
        const struct snapbus_item *item = snapbus_snapshot_item(snapshot, i);
        if (!mirror_covers(mirror, item->key) || find_run(mirror, runs, item))
            continue;
        if (count < NAMED_MOST)
            fprintf(names, "%s'%s'", count ? ", " : "", item->key);
        count++;
    }
    if (!count)
        return 0;
    return sb_fail(EEXIST,
                   "give %s --prefix, narrower patterns or --replace, since the mirror would "
                   "replace %zu local key%s that it did not import, such as %s",
                   *mirror->prefix ? "another" : "a", count, count == 1 ? "" : "s", scratch_text());
}

static int review_keys(struct mirror *mirror, snapbus_snapshot *snapshot, bool may_replace)
{
    struct sb_buffer runs = {0};
    const struct snapbus_item *note = snapbus_snapshot_find(snapshot, mirror->note_key);
    if (note)
        read_runs(note, &runs);
    compose_note(mirror, snapshot, &runs);
    int r = may_replace ? 0 : check_keys(mirror, snapshot, &runs);
    for (size_t i = 0; i < SB_LENGTH(struct run, &runs); i++)
        sb_filter_deinit(&SB_ARRAY(struct run, &runs)[i].filter);
    sb_buffer_free(&runs);
    return r;
}

int imported_review(struct mirror *mirror, bool may_replace)
{
    snapbus_snapshot *snapshot = NULL;
    int r = mirror_copy(mirror, &snapshot);
    if (r == 0)
        r = review_keys(mirror, snapshot, may_replace);
    snapbus_snapshot_close(snapshot);
    return r;
}
