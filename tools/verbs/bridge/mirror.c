#include "verbs/bridge/mirror.h"

#include <math.h>
#include <stdio.h>

#include "cli/log.h"
#include "verbs/bridge/routes.h"

#define LOCAL_MAX (SNAPBUS_KEY_MAX + SB_STREAM_KEY_MAX + 2)
#define LINK_MAX_AGE_NS (3 * SB_SECOND)

/* What a full frame is compared with. */
struct present {
    snapbus_snapshot *snapshot;
    struct stager noted; /* the source's version of each key, as far as this run knows it */
    bool is_same_bus;
};

static const char *local_pattern(const struct mirror *mirror, size_t index, char local[LOCAL_MAX])
{
    struct sb_pattern pattern = mirror->filter.patterns[index];
    snprintf(local, LOCAL_MAX, "%s%.*s%s", mirror->prefix, (int)pattern.size, pattern.text,
             pattern.prefix ? "*" : "");
    return local;
}

bool mirror_is_link_key(const struct mirror *mirror, const char *local)
{
    size_t size = strlen(mirror->link_key);
    if (strncmp(local, mirror->link_key, size) == 0 &&
        (!local[size] || strcmp(local + size, LINK_DETAIL) == 0))
        return true;
    return strcmp(local, mirror->note_key) == 0 || strcmp(local, mirror->routes_key) == 0;
}

bool mirror_covers(const struct mirror *mirror, const char *local)
{
    const char *key = local + strlen(mirror->prefix);
    if (mirror_is_link_key(mirror, local))
        return false;
    return sb_filter_covers(&mirror->filter, sb_pattern_of_key(key, strlen(key)));
}

int mirror_claim(struct mirror *mirror, uint32_t flags)
{
    snapbus_writer *writer = mirror->stager.writer;
    for (size_t i = 0; i < mirror->filter.count; i++) {
        snapbus_claim(writer, local_pattern(mirror, i, (char[LOCAL_MAX]){0}), flags);
        int r = snapbus_commit(writer);
        if (r < 0)
            return r;
    }
    return 0;
}

void mirror_disconnect(struct mirror *mirror)
{
    stager_forget(&mirror->stager);
    sb_items_deinit(&mirror->items);
    snapbus_slot_close(mirror->note);
    sb_buffer_free(&mirror->note_value);
    snapbus_writer_close(mirror->stager.writer);
    snapbus_reader_close(mirror->reader);
    mirror->stager.writer = NULL;
    mirror->reader = NULL;
    mirror->note = NULL;
}

int mirror_check_size(const struct mirror *mirror, uint64_t size)
{
    if (size > mirror->frame_limit)
        return sb_fail(EMSGSIZE, "a frame of %" PRIu64 " bytes is too large for this bus", size);
    return 0;
}

static int stage_own(struct mirror *mirror, const char *key, const char *type, int64_t max_age_ns,
                     const void *value, size_t size)
{
    struct snapbus_slot_options options = {sizeof options, .max_age_ns = max_age_ns};
    snapbus_slot *slot;
    int r = snapbus_declare(mirror->stager.writer, key, type, &options, &slot);
    if (r < 0)
        return r;
    r = snapbus_stage(slot, value, size);
    snapbus_slot_close(slot);
    return r;
}

/* `sent` has the routes of the source's own mirrors. */
static int stage_routes(struct mirror *mirror, const struct snapbus_item *sent)
{
    struct sb_buffer list = {0};
    for (size_t i = 0; i < mirror->filter.count; i++)
        routes_add(&list, mirror->prefix,
                   (struct route){mirror->bus_id, mirror->filter.patterns[i]});
    struct routes routes = routes_in(sent->value, sent->info.size);
    for (struct route route; routes_next(&routes, &route);)
        routes_add_within(&list, mirror->prefix, &mirror->filter, route);
    int r = stage_own(mirror, mirror->routes_key, "bytes", 0, list.data, list.size);
    sb_buffer_free(&list);
    return r;
}

static int stage_link(struct mirror *mirror, bool is_up)
{
    const char *word = is_up ? "up" : "down";
    return stage_own(mirror, mirror->link_key, "text", LINK_MAX_AGE_NS, word, strlen(word));
}

int mirror_show_link(struct mirror *mirror, bool is_up, const struct link_detail *detail)
{
    char key[LOCAL_MAX];
    int size = snprintf(key, sizeof key, "%s" LINK_DETAIL, mirror->link_key);
    int r = stage_link(mirror, is_up);
    if (r < 0)
        return r;
    if (size <= SNAPBUS_KEY_MAX)
        r = stage_own(mirror, key, "{source:char[8],lag_seconds:f64,pending_bytes:u64}",
                      LINK_MAX_AGE_NS, detail, sizeof *detail);
    if (r < 0)
        return r;
    return snapbus_commit(mirror->stager.writer);
}

void mirror_note_current(struct mirror *mirror, int64_t as_of_ns)
{
    mirror->as_of_ns = as_of_ns;
    mirror->is_behind = false;
    mirror->delay_ns = sb_time_subtract(sb_now_ns(), as_of_ns);
}

static bool has_same_value(const struct snapbus_item *ours, const struct snapbus_item *theirs)
{
    return strcmp(ours->type, theirs->type) == 0 && ours->depth == theirs->depth &&
           ours->max_age_ns == theirs->max_age_ns && ours->ttl_ns == theirs->ttl_ns &&
           ours->info.size == theirs->info.size &&
           memcmp(ours->value, theirs->value, ours->info.size) == 0;
}

/* Where the source's versions say nothing, the same value at nearly the same time is unchanged.
 * For a key that expires, nearly is not enough. */
static int stage_if_changed(struct mirror *mirror, const struct present *present, const char *local,
                            const struct snapbus_item *item, int64_t time_ns, int64_t doubt_ns)
{
    const struct snapbus_item *ours = snapbus_snapshot_find(present->snapshot, local);
    if (!ours)
        return stager_add(&mirror->stager, local, item, time_ns);
    double newer_ns = time_ns ? (double)time_ns - (double)ours->info.time_ns : 0;
    double drift_ns = ((double)sb_now_ns() - (double)ours->info.time_ns) / 1000;
    double slack_ns = 2 * (double)doubt_ns + drift_ns + (double)SB_TICK_NS;
    uint64_t version = present->is_same_bus ? stager_version(&present->noted, local) : 0;
    bool is_same_time = !item->ttl_ns && fabs(newer_ns) <= slack_ns;
    if (has_same_value(ours, item) && (version ? version == item->info.version : is_same_time)) {
        stager_adopt(&mirror->stager, local, item);
        return 0;
    }
    return stager_add(&mirror->stager, local, item, time_ns);
}

/* `present` is NULL for a frame of changes. */
static int stage_item(struct mirror *mirror, const struct present *present,
                      const struct remote_frame *frame, const struct snapbus_item *item)
{
    struct stager *stager = &mirror->stager;
    bool is_deleted = item->info.flags & SNAPBUS_DELETED;
    int64_t time_ns = sb_time_convert(item->info.time_ns, frame->clock_offset_ns);
    int r = is_deleted ? 0 : stager_repeat(stager, mirror->items.memo, item, time_ns);
    if (r != 0)
        return SB_MIN(r, 0);
    if (is_deleted && sb_key_check(item->key) < 0)
        return sb_fail(EBADMSG, "a frame has a bad key: %s", snapbus_error());
    if (!is_deleted && strcmp(item->key, WIRE_ROUTES_KEY) == 0)
        return stage_routes(mirror, item);
    char local[LOCAL_MAX];
    stpcpy(stpcpy(local, mirror->prefix), item->key);
    if (!mirror_covers(mirror, local))
        return 0;
    if (strlen(local) > SNAPBUS_KEY_MAX) {
        if (!mirror->has_left_out)
            sb_log("leaving out keys that are too long with the prefix, such as '%s'", item->key);
        mirror->has_left_out = true;
        return 0;
    }
    if (present && !is_deleted)
        return stage_if_changed(mirror, present, local, item, time_ns, frame->doubt_ns);
    r = stager_add(stager, local, item, time_ns);
    if (r == 0 && !is_deleted)
        *mirror->items.memo = stager->last;
    return r;
}

static int stage_note(struct mirror *mirror)
{
    if (!mirror->note_value.size)
        return 0;
    snapbus_writer *writer = mirror->stager.writer;
    int r =
        mirror->note ? 0 : snapbus_declare(writer, mirror->note_key, "bytes", NULL, &mirror->note);
    if (r < 0)
        return r;
    return snapbus_stage(mirror->note, mirror->note_value.data, mirror->note_value.size);
}

static int stage_items(struct mirror *mirror, const struct present *present,
                       const struct remote_frame *frame)
{
    int r = stage_note(mirror);
    if (r < 0)
        return r;
    for (struct sb_records records = frame->records;;) {
        struct sb_record record;
        struct snapbus_item item;
        r = sb_records_next(&records, &record);
        if (r <= 0)
            return r;
        r = sb_items_take(&mirror->items, &record, &item);
        if (r > 0) {
            /* So it is stale on time, even where the mirror's daemon is late or away. */
            if (item.ttl_ns && (!item.max_age_ns || item.max_age_ns > item.ttl_ns))
                item.max_age_ns = item.ttl_ns;
            r = stage_item(mirror, present, frame, &item);
        }
        if (r < 0)
            return r;
    }
}

/* Deletes the mirrored keys that the stager does not have, and returns how many those are. */
static int delete_others(struct mirror *mirror, snapbus_snapshot *snapshot)
{
    int count = 0;
    for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++) {
        const char *key = snapbus_snapshot_item(snapshot, i)->key;
        if (!mirror_covers(mirror, key) || sb_table_find(&mirror->stager.keys, key, strlen(key)))
            continue;
        snapbus_delete(mirror->stager.writer, key);
        count++;
    }
    return count;
}

int mirror_copy(const struct mirror *mirror, snapbus_snapshot **snapshot)
{
    char everything[LOCAL_MAX];
    stpcpy(stpcpy(everything, mirror->prefix), "*");
    int r = snapbus_flush(mirror->stager.writer, 0, NULL);
    if (r < 0)
        return r;
    r = snapbus_snapshot_open(mirror->reader, (const char *[]){everything}, 1, NULL, snapshot);
    if (r < 0)
        return r;
    r = snapbus_snapshot_refresh(*snapshot);
    return SB_MIN(r, 0);
}

static int commit_and_flush(struct mirror *mirror)
{
    int r = snapbus_commit(mirror->stager.writer);
    if (r < 0)
        return r;
    return snapbus_flush(mirror->stager.writer, 0, NULL);
}

/* Returns 1 if that has made room, and -ENOSPC with the message as it was if there is none to make.
 */
static int make_empty(struct mirror *mirror, snapbus_snapshot *snapshot)
{
    stager_forget(&mirror->stager);
    if (!delete_others(mirror, snapshot))
        return -ENOSPC;
    sb_log("emptying the mirror first, since %s", snapbus_error());
    stage_link(mirror, false);
    int r = commit_and_flush(mirror);
    return r < 0 ? r : 1;
}

static int commit_all(struct mirror *mirror, struct present *present,
                      const struct remote_frame *frame)
{
    int r = mirror_copy(mirror, &present->snapshot);
    if (r < 0)
        return r;
    r = stage_link(mirror, true);
    if (r < 0)
        return r;
    r = stage_items(mirror, present, frame);
    if (r < 0)
        return r;
    delete_others(mirror, present->snapshot);
    return commit_and_flush(mirror);
}

/* Returns 1 if the bus had no room for the old keys beside the new, and is empty now. */
static int replace_all(struct mirror *mirror, const struct remote_frame *frame, uint64_t bus_id)
{
    struct present present = {NULL, mirror->stager, mirror->bus_id == bus_id};
    mirror->stager.keys = (struct sb_table){0};
    mirror->bus_id = bus_id;
    sb_items_deinit(&mirror->items);
    int r = commit_all(mirror, &present, frame);
    snapbus_abort(mirror->stager.writer);
    stager_forget(&present.noted);
    if (r == -ENOSPC && present.snapshot)
        r = make_empty(mirror, present.snapshot);
    snapbus_snapshot_close(present.snapshot);
    return r;
}

static int apply_full(struct mirror *mirror, const struct remote_frame *frame, uint64_t bus_id)
{
    int r = replace_all(mirror, frame, bus_id);
    if (r <= 0)
        return r;
    return replace_all(mirror, frame, bus_id);
}

static int apply_changes(struct mirror *mirror, const struct remote_frame *frame)
{
    int r = stage_items(mirror, NULL, frame);
    if (r < 0)
        return r;
    return snapbus_commit(mirror->stager.writer);
}

int mirror_apply(struct mirror *mirror, const struct remote_frame *given)
{
    struct remote_frame frame = *given;
    struct sb_record mark;
    if (sb_records_next(&frame.records, &mark) <= 0 || mark.op != SB_OP_MARK)
        return sb_fail(EBADMSG, "a frame does not start with a mark");
    mirror->generation = mark.origin.generation;
    uint64_t bus_id = mark.origin.version;
    int r = frame.is_full ? apply_full(mirror, &frame, bus_id) : apply_changes(mirror, &frame);
    if (r != 0) {
        snapbus_abort(mirror->stager.writer);
        return r;
    }
    mirror_note_current(mirror, sb_time_add(mark.origin.wall_ns, frame.clock_offset_ns));
    return 0;
}
