#include "stream/contents.h"

#include "stream/playback.h"

static bool is_possible(const struct snapbus_item *item, const struct sb_origin *mark)
{
    const struct snapbus_info *info = &item->info;
    if (!info->version || !info->generation || info->generation > mark->generation)
        return false;
    if (strlen(item->key) > SNAPBUS_KEY_MAX)
        return false;
    return (info->version | mark->version | mark->generation) >> 61 == 0;
}

static int check_state(const struct sb_contents *contents, const char *path)
{
    for (const struct sb_kept *each = sb_keys_next(&contents->keys, NULL); each;
         each = sb_keys_next(&contents->keys, each))
        if (!is_possible(&each->item, &contents->mark))
            return sb_fail(EBADMSG, "%s is damaged: the value of '%s' is impossible", path,
                           each->item.key);
    return 0;
}

static void give_dates(struct sb_contents *contents, const struct sb_timeline *timeline)
{
    contents->mark.wall_ns = sb_timeline_date(timeline, contents->mark.wall_ns);
    for (struct sb_kept *each = sb_keys_next(&contents->keys, NULL); each;
         each = sb_keys_next(&contents->keys, each))
        each->item.info.time_ns = sb_timeline_date(timeline, each->item.info.time_ns);
}

static int take_state(struct sb_contents *contents, struct sb_playback *playback)
{
    contents->keys = playback->state.keys;
    contents->notes = playback->state.notes;
    contents->lacks_seal = playback->state.lacks_seal;
    contents->mark = playback->state.mark;
    playback->state = (struct sb_saved_state){0};
    return check_state(contents, playback->path);
}

static int play(struct sb_contents *contents, struct sb_playback *playback)
{
    int r = 0;
    while (r == 0) {
        r = sb_playback_next_frame(playback);
        if (r <= 0)
            break;
        r = sb_playback_pass_items(playback, &contents->keys);
    }
    contents->mark = playback->mark;
    if (playback->timeline.shift_ns)
        give_dates(contents, &playback->timeline);
    return r;
}

int sb_contents_read(struct sb_contents *contents, const char *path)
{
    struct sb_playback playback;
    *contents = (struct sb_contents){0};
    int r = sb_playback_open(&playback, path);
    contents->kind = playback.archive.kind;
    contents->format = playback.archive.format;
    if (r == 0)
        r = playback.is_state_file ? take_state(contents, &playback) : play(contents, &playback);
    sb_playback_close(&playback);
    return r;
}

void sb_contents_deinit(struct sb_contents *contents)
{
    sb_keys_clear(&contents->keys);
    sb_buffer_free(&contents->notes);
}
