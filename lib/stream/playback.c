#include "stream/playback.h"

#include <stdlib.h>

#include "base/paths.h"
#include "stream/parts.h"

enum { STATE_FRAME_BYTES = 256 << 10, BYTES_A_KEY = 128 };

static bool has_bundles(const struct sb_playback *playback)
{
    return playback->archive.kind == SB_RECORDING && playback->archive.format > 1;
}

static int name_the_file(const struct sb_playback *playback, int result)
{
    if (result == -EBADMSG && !strstr(snapbus_error(), playback->path))
        sb_error_format(0, "%s is damaged: %s", playback->path, snapbus_error());
    return result;
}

static void close_part(struct sb_playback *playback)
{
    if (playback->archive.file)
        fclose(playback->archive.file);
    sb_archive_deinit(&playback->archive);
    free(playback->path);
    playback->archive = (struct sb_archive){0};
    playback->path = NULL;
    playback->frames = (struct sb_records){0};
}

/* Takes over `path`. */
static int open_part(struct sb_playback *playback, char *path)
{
    playback->path = path;
    if (!path)
        return sb_fail_memory();
    FILE *file = fopen(path, "re");
    if (!file)
        return sb_fail_errno("cannot open %s", path);
    int r = sb_archive_open(&playback->archive, file, path);
    if (r < 0 || !has_bundles(playback))
        return r;
    return sb_bundles_open(&playback->archive, &playback->part);
}

/* Opens the part after that of `from` in `to`, which has none open. */
static int open_next_part(const struct sb_playback *from, struct sb_playback *to)
{
    struct sb_part wanted = {from->part.recording_id, from->part.number + 1};
    int r = open_part(to, sb_part_path(from->first_path, wanted.number));
    bool is_too_short = r == -EBADMSG && feof(to->archive.file);
    if (r == -ENOENT || is_too_short)
        return sb_fail(ENODATA, "the recording is cut short: its part %s is missing", to->path);
    if (r == 0 && (!has_bundles(to) || memcmp(&to->part, &wanted, sizeof wanted) != 0))
        return sb_fail(EBADMSG, "%s is not the next part of this recording", to->path);
    return r;
}

static void move_to_part(struct sb_playback *playback, struct sb_playback *next)
{
    playback->earlier_bytes += playback->archive.offset;
    close_part(playback);
    playback->archive = next->archive;
    playback->path = next->path;
    playback->part = next->part;
}

static int go_to_next_part(struct sb_playback *playback)
{
    struct sb_playback next = {0};
    int r = open_next_part(playback, &next);
    if (r == 0)
        move_to_part(playback, &next);
    else
        close_part(&next);
    return r;
}

/* Returns 1 for a bundle of frames, and 0 at the end. */
static int read_bundle(struct sb_playback *playback, struct sb_bundle_head *head)
{
    for (;;) {
        int r = sb_bundle_read(&playback->archive, head);
        if (r < 0)
            return r;
        playback->frames = sb_records_in(&playback->archive.frame);
        if (head->kind == SB_BUNDLE_KEYS)
            sb_items_deinit(&playback->items);
        if (head->kind == SB_BUNDLE_KEYS || head->kind == SB_BUNDLE_FRAMES)
            return 1;
        playback->frames = (struct sb_records){0};
        if (head->kind != SB_BUNDLE_MORE && head->kind != SB_BUNDLE_END)
            return sb_fail(EBADMSG, "a bundle is of no known kind");
        r = sb_archive_check_end(&playback->archive);
        if (r < 0 || head->kind == SB_BUNDLE_END)
            return r;
        r = go_to_next_part(playback);
        if (r < 0)
            return r;
    }
}

/* Each copy of the keys names the buses again. */
static int take_bus(struct sb_playback *playback, const char *name)
{
    if (playback->has_begun || playback->start_ns)
        return 0;
    if (sb_bus_name_check(name) < 0)
        return -EBADMSG;
    playback->bus_count++;
    return sb_buffer_append(&playback->buses, name, strlen(name) + 1);
}

/* Returns 1 for a record that is about the whole frame, and 0 for any other. */
static int take_frame_record(struct sb_playback *playback, const struct sb_record *record)
{
    int r = 0;
    if (record->op == SB_OP_MARK)
        playback->mark = record->origin;
    else if (record->op == SB_OP_STEP)
        r = sb_timeline_add(&playback->timeline, record->step);
    else if (record->op == SB_OP_BUS)
        r = take_bus(playback, record->key);
    else if (record->op == SB_OP_GAP)
        r = sb_stream_pattern_check(record->key);
    else
        return 0;
    return r < 0 ? r : 1;
}

static int take_frame_head(struct sb_playback *playback)
{
    playback->gaps = (struct sb_records){playback->records.at, playback->records.at};
    for (;;) {
        struct sb_records rest = playback->records;
        struct sb_record record;
        int r = sb_records_next(&rest, &record);
        if (r > 0)
            r = take_frame_record(playback, &record);
        if (r <= 0)
            return r;
        playback->records = rest;
        if (record.op == SB_OP_GAP)
            playback->gaps.end = rest.at;
    }
}

bool sb_playback_next_gap(struct sb_playback *playback, struct sb_gap *gap)
{
    struct sb_record record;
    while (sb_records_next(&playback->gaps, &record) > 0) {
        if (record.op != SB_OP_GAP)
            continue;
        *gap = (struct sb_gap){record.loss, record.key};
        return true;
    }
    return false;
}

static int take_frame_of_bundle(struct sb_playback *playback)
{
    struct sb_records *frames = &playback->frames;
    size_t left = (size_t)(frames->end - frames->at);
    uint64_t size;
    if (left < sizeof size)
        return sb_fail(EBADMSG, "a bundle ends within a frame");
    memcpy(&size, frames->at, sizeof size);
    if (size > left - sizeof size || size % 8)
        return sb_fail(EBADMSG, "a bundle ends within a frame");
    playback->records.at = frames->at + sizeof size;
    playback->records.end = playback->records.at + size;
    frames->at = playback->records.end;
    return take_frame_head(playback);
}

int sb_playback_pass_items(struct sb_playback *playback, struct sb_table *keys)
{
    for (;;) {
        struct snapbus_item item;
        int r = sb_playback_next_item(playback, &item);
        if (r <= 0)
            return r;
        r = keys ? sb_keys_apply(keys, &item) : 0;
        if (r < 0)
            return r;
    }
}

static int read_frame_from_bundles(struct sb_playback *playback)
{
    for (;;) {
        struct sb_bundle_head head = {0};
        int r = playback->frames.at == playback->frames.end ? read_bundle(playback, &head) : 1;
        if (r <= 0)
            return r;
        r = take_frame_of_bundle(playback);
        if (r < 0)
            return r;
        bool is_empty = playback->records.at == playback->records.end;
        if (head.kind != SB_BUNDLE_KEYS || (!playback->has_begun && !is_empty))
            return 1;
        r = sb_playback_pass_items(playback, NULL);
        if (r < 0)
            return r;
    }
}

static int read_frame(struct sb_playback *playback)
{
    if (playback->is_state_file) {
        playback->frame_room = STATE_FRAME_BYTES;
        return playback->next_key || !playback->has_begun;
    }
    if (has_bundles(playback))
        return read_frame_from_bundles(playback);
    int r = sb_archive_read(&playback->archive, &playback->records);
    if (r <= 0)
        return r;
    r = take_frame_head(playback);
    return r < 0 ? r : 1;
}

int sb_playback_next_frame(struct sb_playback *playback)
{
    if (playback->is_waiting) {
        playback->is_waiting = false;
        return 1;
    }
    if (playback->end < 0)
        return sb_fail(-playback->end, "%s", playback->cause);
    if (playback->end)
        return 0;
    int r = sb_playback_pass_items(playback, NULL);
    if (r == 0)
        r = name_the_file(playback, read_frame(playback));
    if (r <= 0) {
        playback->records = (struct sb_records){0};
        playback->gaps = (struct sb_records){0};
        playback->end = r ? r : 1;
        snprintf(playback->cause, sizeof playback->cause, "%s", snapbus_error());
    }
    playback->has_begun = true;
    return r;
}

static int give_saved_key(struct sb_playback *playback, struct snapbus_item *item)
{
    if (!playback->next_key || !playback->frame_room)
        return 0;
    *item = playback->next_key->item;
    playback->next_key = sb_keys_next(&playback->state.keys, playback->next_key);
    playback->frame_room -= SB_MIN(playback->frame_room, (size_t)item->info.size + BYTES_A_KEY);
    return 1;
}

int sb_playback_next_item(struct sb_playback *playback, struct snapbus_item *item)
{
    if (playback->is_state_file)
        return give_saved_key(playback, item);
    for (;;) {
        struct sb_record record;
        int r = sb_records_next(&playback->records, &record);
        if (r <= 0)
            return name_the_file(playback, r);
        r = sb_items_take(&playback->items, &record, item);
        if (r != 0)
            return name_the_file(playback, r);
    }
}

static int read_state(struct sb_playback *playback)
{
    int r = sb_saved_state_read(&playback->state, &playback->archive);
    if (r < 0)
        return name_the_file(playback, r);
    playback->mark = playback->state.mark;
    playback->next_key = sb_keys_next(&playback->state.keys, NULL);
    return 0;
}

bool sb_playback_look_ahead(struct sb_playback *playback)
{
    playback->is_waiting = sb_playback_next_frame(playback) > 0;
    return playback->is_waiting;
}

int sb_playback_open(struct sb_playback *playback, const char *path)
{
    *playback = (struct sb_playback){.first_path = sb_oldest_part_path(path)};
    if (!playback->first_path)
        return sb_fail_memory();
    int r = open_part(playback, strdup(playback->first_path));
    playback->is_state_file = playback->archive.kind == SB_STATE_FILE;
    if (r == 0 && playback->is_state_file)
        r = read_state(playback);
    if (r == -ENODATA && !playback->is_state_file) {
        playback->end = r;
        snprintf(playback->cause, sizeof playback->cause, "%s", snapbus_error());
        return 0;
    }
    if (r < 0)
        return r;
    char *number = strrchr(playback->first_path, '.');
    if (playback->part.number && number)
        *number = '\0';
    sb_playback_look_ahead(playback);
    playback->start_ns = playback->mark.wall_ns;
    playback->start_date_ns = sb_timeline_date(&playback->timeline, playback->start_ns);
    return 0;
}

void sb_playback_close(struct sb_playback *playback)
{
    close_part(playback);
    free(playback->first_path);
    sb_items_deinit(&playback->items);
    sb_timeline_deinit(&playback->timeline);
    sb_buffer_free(&playback->buses);
    sb_saved_state_deinit(&playback->state);
    *playback = (struct sb_playback){0};
}

static bool skip_part(struct sb_playback *playback, int64_t wall_ns)
{
    struct sb_playback next = {0};
    struct sb_bundle_head head;
    bool is_before = open_next_part(playback, &next) == 0;
    uint64_t start = next.archive.offset;
    is_before = is_before && sb_bundle_read(&next.archive, &head) == 0 && head.wall_ns < wall_ns &&
                fseeko(next.archive.file, (off_t)start, SEEK_SET) == 0;
    next.archive.offset = start;
    if (is_before)
        move_to_part(playback, &next);
    else
        close_part(&next);
    return is_before;
}

int sb_playback_jump(struct sb_playback *playback, int64_t time_ns)
{
    if (!has_bundles(playback) || !playback->is_waiting || time_ns <= playback->start_ns)
        return 0;
    uint64_t before = playback->archive.offset;
    bool has_moved = false;
    while (skip_part(playback, time_ns))
        has_moved = true;
    int r = sb_bundles_seek(&playback->archive, time_ns);
    if (r < 0 || (!has_moved && playback->archive.offset == before))
        return r;
    playback->frames = (struct sb_records){0};
    playback->records = (struct sb_records){0};
    playback->is_waiting = false;
    playback->has_begun = false;
    return 0;
}
