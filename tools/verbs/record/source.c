#include "verbs/record/source.h"

#include <stdlib.h>

#include "stream/keys.h"
#include "support/history.h"

static const struct sb_kept *find_recorded(const struct source *source, const char *key)
{
    char name[SB_STREAM_KEY_MAX + 1];
    snprintf(name, sizeof name, "%s%s", source->prefix, key);
    return sb_keys_find(source->recorded, name);
}

/* A bus that was restored holds versions that the recording has already. */
static bool drop_recorded(struct source *source, const char *key, size_t from)
{
    const struct sb_kept *kept = find_recorded(source, key);
    for (size_t i = from; kept && i < history_count(&source->versions); i++) {
        const struct snapbus_info *info = &history_at(&source->versions, i)->item.info;
        if (info->version == kept->item.info.version && info->time_ns &&
            info->time_ns == kept->item.info.time_ns) {
            history_drop_from(&source->versions, i);
            return true;
        }
    }
    return false;
}

/* Returns the generation of the key's oldest version at hand if some were lost before it, or 0. */
static uint64_t gather_key(struct source *source, const struct snapbus_item *item)
{
    struct sb_buffer *versions = &source->versions;
    size_t from = history_count(versions);
    bool is_new_bus = source->follower.fresh && source->has_begun;
    bool takes_all = is_new_bus && !(item->info.flags & SNAPBUS_DELETED);
    uint64_t wanted = takes_all ? item->info.version - item->info.first_version : item->skipped;
    const struct view *view = &source->follower.view;
    uint64_t lost = wanted - history_read(view->reader, view->bus_id, item, wanted, versions);
    if (takes_all && drop_recorded(source, item->key, from))
        return 0;
    struct snapbus_item *oldest = &history_at(versions, history_count(versions) - 1)->item;
    oldest->skipped = lost;
    source->skipped += lost;
    return lost ? oldest->info.generation : 0;
}

/* Returns the horizon. A delete leaves no history, of the key or of any that came and went. */
static uint64_t gather(struct source *source, size_t changes)
{
    snapbus_snapshot *snapshot = source->follower.view.snapshot;
    uint64_t deleted = snapbus_snapshot_deleted_generation(snapshot);
    uint64_t present = snapbus_snapshot_bus_generation(snapshot);
    uint64_t horizon = deleted > source->generation ? deleted : 0;
    for (size_t i = 0; i < changes; i++) {
        uint64_t gap = gather_key(source, snapbus_snapshot_change(snapshot, i));
        horizon = SB_MAX(horizon, gap);
    }
    return source->has_begun ? SB_MIN(horizon, present) : present;
}

/* Whether the recording has this key, and the version created it again. */
static bool replaces_key(const struct source *source, const struct snapbus_item *item)
{
    return item->info.version == item->info.first_version && find_recorded(source, item->key);
}

static void assign_frames(struct source *source, uint64_t horizon)
{
    struct sb_buffer *versions = &source->versions;
    for (size_t i = 0, count = history_count(versions); i < count; i++) {
        struct version *version = history_at(versions, i);
        const struct snapbus_item *item = &version->item;
        bool is_deleted = item->info.flags & SNAPBUS_DELETED;
        version->frame = is_deleted ? horizon : SB_MAX(item->info.generation, horizon);
        if (version->frame > horizon && replaces_key(source, item)) {
            struct snapbus_item gone = {.key = item->key, .info.flags = SNAPBUS_DELETED};
            history_add(versions, &gone, 0)->frame = horizon;
        }
    }
}

static int by_frame(const void *left, const void *right)
{
    const struct version *a = *(const struct version *const *)left;
    const struct version *b = *(const struct version *const *)right;
    if (a->frame != b->frame)
        return a->frame > b->frame ? 1 : -1;
    uint64_t first = a->item.info.generation;
    uint64_t second = b->item.info.generation;
    return (first > second) - (first < second);
}

/* A delete has no time, so a frame of deletes takes that of the next frame, or the present. */
static int64_t time_of_frame(const struct source *source, size_t from, size_t to, int64_t now_ns)
{
    int64_t time_ns = 0;
    for (size_t i = from; i < history_count(&source->versions) && (i < to || !time_ns); i++) {
        const struct snapbus_info *info = &history_at(&source->versions, i)->item.info;
        if (!(info->flags & SNAPBUS_DELETED))
            time_ns = SB_MAX(time_ns, info->time_ns);
    }
    return time_ns && source->has_begun ? time_ns : now_ns;
}

static void list_frames(struct source *source, struct sb_buffer *frames)
{
    size_t count = history_count(&source->versions);
    int64_t now_ns = sb_now_ns();
    int64_t latest_ns = 0;
    if (count)
        qsort(source->versions.data, count, sizeof(void *), by_frame);
    for (size_t from = 0, to = 0; from < count; from = to) {
        uint64_t generation = history_at(&source->versions, from)->frame;
        while (to < count && history_at(&source->versions, to)->frame == generation)
            to++;
        int64_t time_ns = time_of_frame(source, from, to, now_ns);
        latest_ns = SB_MAX(latest_ns, time_ns);
        struct frame frame = {source, from, to, generation, latest_ns, frames->size};
        *(struct frame *)must(sb_buffer_extend(frames, sizeof frame)) = frame;
    }
}

int source_pull(struct source *source, bool without_event, struct sb_buffer *frames)
{
    struct follower *follower = &source->follower;
    history_free(&source->versions);
    int changes = follower_look(follower, without_event);
    if (changes < 0)
        return changes;
    if (follower->fresh)
        source->generation = 0;
    if (changes || follower->fresh) {
        uint64_t horizon = gather(source, (size_t)changes);
        source->merged += source->has_begun && horizon > source->generation + 1;
        source->generation = snapbus_snapshot_bus_generation(follower->view.snapshot);
        assign_frames(source, horizon);
        list_frames(source, frames);
    }
    if (follower->fresh && source->has_begun)
        sb_log("recording bus '%s' after it was created again, now at generation %" PRIu64,
               bus_name(&source->command), source->generation);
    else if (follower->fresh)
        sb_log("recording bus '%s' from generation %" PRIu64, bus_name(&source->command),
               source->generation);
    source->has_begun |= !follower->outrun;
    return 0;
}

void source_close(struct source *source)
{
    history_free(&source->versions);
    follower_close(&source->follower);
}
