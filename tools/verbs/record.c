/* Recording: each pull is taken apart into the commits that made it, as far as history allows.
 *
 * The horizon is the generation from which on every version of every changed key is at hand. What
 * lies at or below it goes into one frame, and each later generation into its own. So the recording
 * passes only through states that the bus really had.
 */
#include <stdlib.h>
#include <sys/stat.h>

#include "stream/archive.h"
#include "stream/encoder.h"
#include "support/follower.h"
#include "support/history.h"
#include "support/terminal.h"
#include "verbs/verbs.h"

enum { FRAME_TAIL = 8, END_MARK = 16 };

struct recorder {
    struct follower follower;
    struct sb_archive archive;
    struct sb_encoder encoder;
    struct sb_buffer versions; /* those of one pull */
    uint64_t size_limit;
    uint64_t generation; /* the bus's, at the last pull */
    int64_t time_ns;     /* of the last frame */
    uint64_t frames;
    uint64_t skipped;
    uint64_t merged; /* frames that may stand for several commits */
};

/* Returns the horizon. A delete leaves no history, of the key or of any that came and went. */
static uint64_t gather(struct recorder *recorder, size_t changes)
{
    const struct view *view = &recorder->follower.view;
    struct sb_buffer *versions = &recorder->versions;
    uint64_t deleted = snapbus_snapshot_deleted_generation(view->snapshot);
    uint64_t horizon = 0;
    if (recorder->follower.fresh)
        horizon = UINT64_MAX;
    else if (deleted > recorder->generation)
        horizon = deleted;
    for (size_t i = 0; i < changes; i++) {
        const struct snapbus_item *item = snapbus_snapshot_change(view->snapshot, i);
        uint64_t lost = item->skipped - history_read(view->reader, item, item->skipped, versions);
        if (lost)
            horizon = SB_MAX(
                horizon, history_at(versions, history_count(versions) - 1)->item.info.generation);
        recorder->skipped += lost;
    }
    uint64_t present = snapbus_snapshot_bus_generation(view->snapshot);
    return SB_MIN(horizon, present);
}

/* Whether the recording has this key, and the version created it again. */
static bool replaces_key(const struct recorder *recorder, const struct snapbus_item *item)
{
    const struct snapbus_item *shown =
        snapbus_snapshot_find(recorder->follower.view.snapshot, item->key);
    return shown && item->info.version == shown->info.first_version &&
           sb_table_find(&recorder->encoder.declared, item->key, strlen(item->key));
}

/* A version that was outdated at the horizon gets no frame. A key's newest version comes first. */
static void assign_frames(struct recorder *recorder, uint64_t horizon)
{
    struct sb_buffer *versions = &recorder->versions;
    const struct snapbus_item *newer = NULL;
    for (size_t i = 0, count = history_count(versions); i < count; i++) {
        const struct snapbus_item *item = &history_at(versions, i)->item;
        if (newer && newer->key == item->key && newer->info.generation <= horizon)
            recorder->skipped++;
        else if (item->info.generation <= horizon || (item->info.flags & SNAPBUS_DELETED))
            history_at(versions, i)->frame = horizon;
        else
            history_at(versions, i)->frame = item->info.generation;
        if (item->info.generation > horizon && replaces_key(recorder, item)) {
            struct snapbus_item gone = {.key = item->key, .info.flags = SNAPBUS_DELETED};
            history_add(versions, &gone, 0)->frame = horizon;
        }
        newer = item;
    }
}

static int by_frame(const void *left, const void *right)
{
    uint64_t a = (*(const struct version *const *)left)->frame;
    uint64_t b = (*(const struct version *const *)right)->frame;
    return (a > b) - (a < b);
}

/* A delete has no time, so a frame of deletes takes that of the next frame, or the present. */
static int64_t time_of_frame(const struct recorder *recorder, size_t from, size_t to)
{
    int64_t time_ns = 0;
    for (size_t i = from; i < history_count(&recorder->versions) && (i < to || !time_ns); i++)
        time_ns = SB_MAX(time_ns, history_at(&recorder->versions, i)->item.info.time_ns);
    if (time_ns && !recorder->follower.fresh)
        return time_ns;
    return sb_now_ns();
}

/* -ETIME at the size limit. */
static int write_frame(struct recorder *recorder, size_t from, size_t to, uint64_t generation)
{
    struct sb_encoder *encoder = &recorder->encoder;
    int64_t time_ns = time_of_frame(recorder, from, to);
    recorder->time_ns = SB_MAX(recorder->time_ns, time_ns);
    struct sb_origin mark = {0, generation,
                             sb_time_convert(recorder->time_ns, encoder->wall_offset_ns)};
    int r = sb_encoder_begin(encoder, &mark);
    for (size_t i = from; r == 0 && i < to; i++)
        r = sb_encoder_add(encoder, &history_at(&recorder->versions, i)->item);
    if (r < 0)
        return r;
    if (recorder->archive.offset + encoder->frame.size + FRAME_TAIL + END_MARK >
        recorder->size_limit)
        return sb_fail_constant(ETIME, "the recording has reached its size");
    recorder->frames++;
    return sb_archive_write(&recorder->archive, sb_encoder_end(encoder));
}

static int write_pull(struct recorder *recorder, size_t changes)
{
    uint64_t before = recorder->generation;
    uint64_t horizon = gather(recorder, changes);
    recorder->merged += !recorder->follower.fresh && horizon > before + 1;
    recorder->generation = snapbus_snapshot_bus_generation(recorder->follower.view.snapshot);
    assign_frames(recorder, horizon);
    size_t count = history_count(&recorder->versions);
    if (count)
        qsort(recorder->versions.data, count, sizeof(void *), by_frame);
    int r = 0;
    for (size_t from = 0, to = 0; r == 0 && from < count; from = to) {
        uint64_t generation = history_at(&recorder->versions, from)->frame;
        while (to < count && history_at(&recorder->versions, to)->frame == generation)
            to++;
        if (generation || recorder->follower.fresh)
            r = write_frame(recorder, from, to, generation);
    }
    history_free(&recorder->versions);
    if (r == 0 && fflush(recorder->archive.file) != 0)
        r = sb_fail_errno("cannot write %s", recorder->archive.path);
    return r;
}

static int record(struct recorder *recorder, const struct command *command, int64_t deadline_ns)
{
    int r = 0;
    recorder->encoder.wall_offset_ns = sb_wall_offset_ns(0);
    while (r == 0) {
        r = follower_pull(&recorder->follower, deadline_ns);
        if (r < 0)
            break;
        r = write_pull(recorder, (size_t)r);
        if (recorder->follower.fresh && r == 0)
            sb_log("recording bus '%s' from generation %" PRIu64, bus_name(command),
                   recorder->generation);
    }
    if (r != -EINTR && r != -ETIME && r != -EAGAIN)
        return r;
    int ending = r == -EAGAIN ? r : 0;
    r = sb_archive_end(&recorder->archive);
    if (r < 0)
        return r;
    sb_log("recorded %s in %s; skipped %" PRIu64 " versions; %" PRIu64
           " frames may hold several commits",
           count_text(recorder->frames, "frame"),
           sb_format_size((double)recorder->archive.offset).text, recorder->skipped,
           recorder->merged);
    return ending;
}

static int create(const char *path, bool force, FILE **file)
{
    struct stat about;
    if (!force && stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size)
        return sb_fail(EEXIST, "%s exists: give --force to overwrite it", path);
    *file = fopen(path, "we");
    if (!*file)
        return sb_fail_errno("cannot write %s", path);
    return 0;
}

static int run(const struct command *command)
{
    const char *path = command->operands[0];
    struct recorder recorder = {.size_limit = flag_size(command, "size", UINT64_MAX)};
    int64_t deadline_ns = sb_deadline_ns(sb_now_ns(), flag_duration(command, "duration", -1));
    if (strcmp(path, "-") == 0 || (*path && path[strlen(path) - 1] == '*'))
        command_refuse(command, "the first argument names the file to write, not '%s'", path);
    FILE *file = NULL;
    int r = follower_open(&recorder.follower, command, 1, 0, 0);
    if (r == 0)
        r = create(path, flag_text(command, "force"), &file);
    if (r == 0)
        r = sb_archive_begin(&recorder.archive, file, path, SB_RECORDING);
    if (r == 0)
        r = record(&recorder, command, deadline_ns);
    if (file && fclose(file) != 0 && r == 0)
        r = sb_fail_errno("cannot write %s", path);
    sb_encoder_deinit(&recorder.encoder);
    follower_close(&recorder.follower);
    return r;
}

const struct verb record_verb = {
    .name = "record",
    .operands = "FILE [PATTERN...]",
    .summary = "Write the present state and each change to a file",
    .details =
        "It runs until Ctrl-C or SIGTERM. It takes each version that is still in its key's "
        "history,\nand says how many it skipped: a greater depth cures that. Frames stay whole.",
    .examples = "  snapbus record flight.rec 'robot/*' --duration 10min\n"
                "  snapbus record all.rec --size 500M",
    .least = 1,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {{"duration", "TIME", "stop after this long"},
              {"size", "SIZE", "stop before the file grows past this"},
              {"force", NULL, "overwrite the file"},
              {"passive", NULL, "do not count as a viewer, for whom producers would do work"}},
};
