/* The verb `cut`: a span and a choice of keys of a recording, as a new recording. */
#include <stdlib.h>
#include <sys/stat.h>

#include "stream/recording.h"
#include "support/commit.h"
#include "support/excerpt.h"
#include "verbs/verbs.h"

struct cut {
    struct excerpt excerpt;
    struct sb_recording recording;
    struct commit commit;
    struct sb_buffer gaps;
    uint64_t frames;
};

static int write_frame(struct cut *cut, struct sb_origin mark, int64_t shift_ns)
{
    struct sb_recorded_frame frame = {mark, shift_ns, cut->gaps, commit_items(&cut->commit),
                                      commit_count(&cut->commit)};
    bool is_empty = !frame.count && !frame.gaps.size;
    int r = is_empty ? 0 : sb_recording_add(&cut->recording, &frame);
    cut->frames += !is_empty;
    commit_clear(&cut->commit);
    cut->gaps.size = 0;
    return r;
}

/* The first frame is the state at --from. */
static int write_start(struct cut *cut)
{
    struct excerpt *excerpt = &cut->excerpt;
    struct sb_table keys = {0};
    int r = excerpt_begin(excerpt, &keys);
    struct sb_origin mark = {.wall_ns = excerpt->from_ns};
    for (const struct sb_kept *each = sb_keys_next(&keys, NULL); each;
         each = sb_keys_next(&keys, each)) {
        mark.generation = SB_MAX(mark.generation, each->item.info.generation);
        if (excerpt_covers(excerpt, each->item.key))
            commit_add(&cut->commit, &each->item, false);
    }
    sb_keys_clear(&keys);
    if (r < 0)
        return r;
    return write_frame(cut, mark, sb_timeline_shift_at(&excerpt->playback.timeline, mark.wall_ns));
}

static int copy_frame(struct cut *cut)
{
    const struct sb_playback *playback = &cut->excerpt.playback;
    for (struct sb_gap gap; excerpt_next_gap(&cut->excerpt, &gap);)
        if (sb_record_add_with_text(&cut->gaps, SB_OP_GAP, 0, &gap.loss, sizeof gap.loss, gap.key) <
            0)
            return -ENOMEM;
    for (;;) {
        struct snapbus_item item;
        int r = excerpt_next_item(&cut->excerpt, &item);
        if (r < 0)
            return r;
        if (r == 0)
            return write_frame(cut, playback->mark, playback->timeline.shift_ns);
        commit_add(&cut->commit, &item, false);
    }
}

static int copy_frames(struct cut *cut)
{
    const struct sb_buffer *buses = &cut->excerpt.playback.buses;
    for (size_t at = 0; at < buses->size; at += strlen((const char *)buses->data + at) + 1)
        if (sb_recording_name_bus(&cut->recording, (const char *)buses->data + at) < 0)
            return -ENOMEM;
    int r = write_start(cut);
    while (r == 0) {
        r = excerpt_next_frame(&cut->excerpt);
        if (r <= 0)
            return r;
        r = copy_frame(cut);
    }
    return r;
}

static bool is_part_of(const struct sb_playback *playback, const char *path)
{
    struct stat output;
    if (stat(path, &output) < 0)
        return false;
    for (uint64_t number = playback->part.number;; number++) {
        struct stat part;
        char *name = must(sb_part_path(playback->first_path, number));
        int r = stat(name, &part);
        free(name);
        if (r < 0)
            return false;
        if (part.st_dev == output.st_dev && part.st_ino == output.st_ino)
            return true;
    }
}

static int cut_file(struct cut *cut, const struct command *command)
{
    struct sb_recording_options options = {command->operands[1], flag_text(command, "force"),
                                           flag_text(command, "compress")};
    int r = excerpt_open(&cut->excerpt, command, 2);
    if (r < 0)
        return r;
    if (cut->excerpt.playback.is_state_file)
        return sb_fail(EINVAL, "%s is a state file, and cut takes a recording", cut->excerpt.path);
    if (is_part_of(&cut->excerpt.playback, options.path))
        return sb_fail(EINVAL, "%s is the recording itself: name another file", options.path);
    r = sb_recording_begin(&cut->recording, &options);
    if (r < 0)
        return r;
    r = copy_frames(cut);
    if (r < 0)
        return r;
    r = sb_recording_end(&cut->recording);
    if (r < 0)
        return r;
    if (!cut->excerpt.frames)
        sb_log("warning: %s has no commit in that span", cut->excerpt.path);
    sb_log("wrote %s in %s", count_text(cut->frames, "frame"),
           sb_format_size((double)sb_recording_bytes(&cut->recording)).text);
    return 0;
}

static int run(const struct command *command)
{
    static struct cut cut;
    command_check_output(command, command->operands[1]);
    int r = cut_file(&cut, command);
    sb_recording_deinit(&cut.recording);
    excerpt_close(&cut.excerpt);
    commit_deinit(&cut.commit);
    sb_buffer_free(&cut.gaps);
    return r;
}

const struct verb cut_verb = {
    .name = "cut",
    .operands = "IN OUT [PATTERN...]",
    .summary = "Write a span and a choice of keys of a recording as a new recording",
    .details = "With --from, the new recording starts with the state at that time.",
    .examples = "  snapbus cut flight.rec landing.rec --from -30s\n"
                "  snapbus cut flight.rec imu.rec 'imu/*' --compress",
    .least = 2,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {EXCERPT_FLAGS,
              {"compress", NULL, "compress with zstd"},
              {"force", NULL, "overwrite OUT"}},
};
