#include "support/survey.h"

#include "support/command.h"

void survey_init(struct survey *survey, const char *const *patterns, size_t count)
{
    *survey = (struct survey){0};
    for (size_t i = 0; i < count; i++)
        sb_pattern_parse(patterns[i],
                         must(sb_buffer_extend(&survey->unmatched, sizeof(struct sb_pattern))));
}

void survey_deinit(struct survey *survey)
{
    sb_buffer_free(&survey->unmatched);
    sb_timeline_deinit(&survey->timeline);
}

void survey_note(struct survey *survey, const char *key)
{
    struct sb_pattern *patterns = SB_ARRAY(struct sb_pattern, &survey->unmatched);
    size_t kept = 0;
    for (size_t i = 0; i < SB_LENGTH(struct sb_pattern, &survey->unmatched); i++)
        if (!sb_pattern_covers(patterns[i], sb_pattern_of_key(key, strlen(key))))
            patterns[kept++] = patterns[i];
    survey->unmatched.size = kept * sizeof *patterns;
}

int survey_check(const struct survey *survey, const char *path)
{
    if (!survey->unmatched.size)
        return 0;
    return sb_fail(ENOKEY, "nothing in %s matches '%s'", path,
                   SB_ARRAY(struct sb_pattern, &survey->unmatched)->text);
}

static int note_frame(struct survey *survey, struct sb_playback *playback)
{
    for (struct sb_gap gap; sb_playback_next_gap(playback, &gap);)
        if (gap.loss.version)
            survey_note(survey, gap.key);
    for (;;) {
        struct snapbus_item item;
        int r = sb_playback_next_item(playback, &item);
        if (r <= 0)
            return r;
        survey_note(survey, item.key);
    }
}

/* Returns 0 at the end of the file, or once the patterns have matched if `only_matches`. */
static int read_frames(struct survey *survey, struct sb_playback *playback, bool only_matches)
{
    while (!only_matches || survey->unmatched.size) {
        int r = sb_playback_next_frame(playback);
        if (r <= 0)
            return r == -ENODATA && !playback->is_state_file ? 0 : r;
        r = note_frame(survey, playback);
        if (r < 0)
            return r;
    }
    return 0;
}

int survey_file(struct survey *survey, const char *path)
{
    struct sb_playback playback;
    if (sb_playback_open(&playback, path) == 0 && sb_playback_jump(&playback, INT64_MAX) == 0)
        read_frames(survey, &playback, false);
    survey->end_ns = playback.mark.wall_ns;
    survey->timeline = playback.timeline;
    playback.timeline = (struct sb_timeline){0};
    sb_playback_close(&playback);

    int r = sb_playback_open(&playback, path);
    if (r == 0)
        r = read_frames(survey, &playback, true);
    sb_playback_close(&playback);
    return r == 0 ? survey_check(survey, path) : 0;
}
