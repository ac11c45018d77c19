#include "support/excerpt.h"
#include "stream/contents.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "stream/parts.h"

static bool is_public(const struct stat *file)
{
    return S_ISREG(file->st_mode) && (file->st_mode & S_IRGRP) && (file->st_mode & S_IROTH);
}

static void look_at_parts(struct excerpt *excerpt)
{
    const struct sb_playback *playback = &excerpt->playback;
    struct stat file;
    excerpt->progress.total = 0;
    excerpt->is_public = fstat(fileno(playback->archive.file), &file) == 0 && is_public(&file);
    for (uint64_t number = playback->part.number;; number++) {
        char *path = must(sb_part_path(playback->first_path, number));
        int r = stat(path, &file);
        free(path);
        if (r < 0)
            return;
        excerpt->progress.total += (uint64_t)file.st_size;
        excerpt->is_public &= is_public(&file);
    }
}

static int64_t time_of(const struct excerpt *excerpt, struct moment moment, int64_t otherwise_ns)
{
    const struct sb_playback *playback = &excerpt->playback;
    const struct survey *survey = &excerpt->survey;
    switch (moment.kind) {
    case AFTER_START:
        return sb_deadline_ns(SB_MAX(playback->start_ns, 0), moment.ns);
    case BEFORE_END:
        return SB_MAX(survey->end_ns, 0) - moment.ns;
    case AT_DATE:
        return sb_timeline_find(excerpt->is_pipe ? &playback->timeline : &survey->timeline,
                                playback->start_ns, moment.ns);
    default:
        return otherwise_ns;
    }
}

static void find_span(struct excerpt *excerpt)
{
    excerpt->from_ns = time_of(excerpt, excerpt->from, 0);
    excerpt->to_ns = time_of(excerpt, excerpt->to, INT64_MAX);
}

static bool needs_survey(struct moment moment)
{
    return moment.kind == BEFORE_END || moment.kind == AT_DATE;
}

static int take_survey(struct excerpt *excerpt)
{
    if (excerpt->is_pipe && (excerpt->from.kind == BEFORE_END || excerpt->to.kind == BEFORE_END))
        return sb_fail(ESPIPE, "cannot count back from the end of %s, which is no file",
                       excerpt->path);
    bool is_needed =
        excerpt->survey.unmatched.size || needs_survey(excerpt->from) || needs_survey(excerpt->to);
    if (excerpt->is_pipe || !is_needed)
        return 0;
    return survey_file(&excerpt->survey, excerpt->path);
}

int excerpt_open(struct excerpt *excerpt, const struct command *command, size_t first)
{
    *excerpt = (struct excerpt){.path = command->operands[0],
                                .from = flag_moment(command, "from"),
                                .to = flag_moment(command, "to")};
    const char *const *patterns = command->operands + first;
    command_check(command, sb_filter_init(&excerpt->filter, patterns, command->count - first));
    survey_init(&excerpt->survey, patterns, command->count - first);
    int r = sb_playback_open(&excerpt->playback, excerpt->path);
    if (r < 0)
        return r;
    struct stat file;
    int fd = fileno(excerpt->playback.archive.file);
    excerpt->is_pipe = fstat(fd, &file) < 0 || !S_ISREG(file.st_mode);
    r = take_survey(excerpt);
    if (r < 0)
        return r;
    find_span(excerpt);
    if (excerpt->from_ns > excerpt->to_ns)
        command_refuse(command, "--from is after --to");
    progress_begin(&excerpt->progress, fd);
    look_at_parts(excerpt);
    return 0;
}

void excerpt_close(struct excerpt *excerpt)
{
    progress_end(&excerpt->progress);
    sb_playback_close(&excerpt->playback);
    sb_filter_deinit(&excerpt->filter);
    survey_deinit(&excerpt->survey);
}

static int open_again(struct excerpt *excerpt)
{
    if (excerpt->is_pipe)
        return sb_fail(ESPIPE, "cannot go back to the start of %s, which is no file",
                       excerpt->path);
    sb_playback_close(&excerpt->playback);
    return sb_playback_open(&excerpt->playback, excerpt->path);
}

static int read_item(struct excerpt *excerpt, struct snapbus_item *item)
{
    int r = sb_playback_next_item(&excerpt->playback, item);
    if (r > 0 && excerpt->survey.unmatched.size)
        survey_note(&excerpt->survey, item->key);
    return r;
}

static int pass_frame(struct excerpt *excerpt, struct sb_table *keys)
{
    int r = sb_playback_next_frame(&excerpt->playback);
    while (r > 0) {
        struct snapbus_item item;
        r = read_item(excerpt, &item);
        if (r > 0 && keys && sb_keys_apply(keys, &item) < 0)
            return -ENOMEM;
    }
    return r;
}

int excerpt_begin(struct excerpt *excerpt, struct sb_table *before)
{
    struct sb_playback *playback = &excerpt->playback;
    excerpt->frames = 0;
    excerpt->last_ns = 0;
    excerpt->is_beyond = false;
    int r = excerpt->passes++ ? open_again(excerpt) : 0;
    if (r < 0 || excerpt->from.kind == NO_MOMENT)
        return r;
    r = sb_playback_jump(playback, excerpt->from_ns);
    while (r == 0 && sb_playback_look_ahead(playback)) {
        if (excerpt->is_pipe)
            find_span(excerpt);
        if (playback->mark.wall_ns >= excerpt->from_ns)
            break;
        r = pass_frame(excerpt, before);
    }
    return r;
}

/* Commits that were lost lie between a frame and the one before it. */
static bool ends_within_gap(struct excerpt *excerpt)
{
    struct sb_playback *playback = &excerpt->playback;
    struct sb_records gaps = playback->gaps;
    bool has_gap = excerpt_next_gap(excerpt, &(struct sb_gap){0});
    playback->gaps = gaps;
    return has_gap && excerpt->to_ns > excerpt->last_ns && excerpt->to_ns >= playback->start_ns;
}

int excerpt_next_frame(struct excerpt *excerpt)
{
    struct sb_playback *playback = &excerpt->playback;
    if (excerpt->is_beyond)
        return 0;
    int r = sb_playback_next_frame(playback);
    if (excerpt->is_pipe)
        find_span(excerpt);
    excerpt->is_beyond = r > 0 && playback->mark.wall_ns > excerpt->to_ns;
    if (excerpt->is_beyond && ends_within_gap(excerpt))
        playback->mark.wall_ns = excerpt->to_ns;
    if (r > 0 && playback->mark.wall_ns <= excerpt->to_ns) {
        excerpt->last_ns = playback->mark.wall_ns;
        progress_show(&excerpt->progress, sb_playback_bytes(playback), ++excerpt->frames);
        return 1;
    }
    progress_end(&excerpt->progress);
    if (r > 0)
        return 0;
    if (r < 0 && (r != -ENODATA || playback->is_state_file))
        return r;
    if (r < 0 && !excerpt->is_cut)
        sb_log("warning: %s; it is good up to the cut", snapbus_error());
    if (playback->state.lacks_seal && !excerpt->is_cut)
        sb_log("warning: %s " SB_LACKS_SEAL, excerpt->path);
    excerpt->is_cut = r < 0 || playback->state.lacks_seal;
    return survey_check(&excerpt->survey, excerpt->path);
}

static bool overlaps(const struct excerpt *excerpt, const char *text)
{
    size_t size = strlen(text);
    bool is_prefix = text[size - 1] == '*';
    struct sb_pattern pattern = {text, (uint32_t)(size - is_prefix), is_prefix};
    return sb_filter_overlaps(&excerpt->filter, pattern);
}

bool excerpt_next_gap(struct excerpt *excerpt, struct sb_gap *gap)
{
    while (sb_playback_next_gap(&excerpt->playback, gap))
        if (overlaps(excerpt, gap->key) && !(excerpt->is_beyond && gap->loss.version))
            return true;
    return false;
}

bool excerpt_covers(const struct excerpt *excerpt, const char *key)
{
    return sb_filter_covers(&excerpt->filter, sb_pattern_of_key(key, strlen(key)));
}

int excerpt_next_item(struct excerpt *excerpt, struct snapbus_item *item)
{
    while (!excerpt->is_beyond) {
        int r = read_item(excerpt, item);
        if (r <= 0 || excerpt_covers(excerpt, item->key))
            return r;
    }
    return 0;
}
