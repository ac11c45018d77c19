#include "support/excerpt.h"

#include <stdlib.h>
#include <sys/stat.h>

/* "2026-12-27T14:05:09.5+01:00", where the fraction and the zone may be left out. */
static bool parse_date(const char *text, int64_t *wall_ns)
{
    struct tm parts = {.tm_isdst = -1};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (!rest || (*rest != 'T' && *rest != ' '))
        return false;
    rest = strptime(rest + 1, "%H:%M:%S", &parts);
    if (!rest || parts.tm_year < 70 || parts.tm_year > 300)
        return false;
    int64_t fraction_ns = 0;
    if (*rest == '.')
        for (int64_t unit = SB_SECOND / 10; *++rest >= '0' && *rest <= '9'; unit /= 10)
            fraction_ns += (*rest - '0') * unit;
    struct tm zone = {0};
    const char *end = *rest ? strptime(rest, " %z", &zone) : rest;
    if (!end || *end)
        return false;
    int64_t seconds = *rest ? timegm(&parts) - zone.tm_gmtoff : mktime(&parts);
    *wall_ns = SB_MAX(seconds * SB_SECOND + fraction_ns, 1);
    return true;
}

static int64_t flag_moment(const struct command *command, const char *name, int64_t start_ns,
                           int64_t otherwise_ns)
{
    const char *text = flag_text(command, name);
    int64_t time_ns;
    if (!text)
        return otherwise_ns;
    if (parse_date(text, &time_ns))
        return time_ns;
    if (sb_parse_duration(text, &time_ns) < 0)
        command_refuse(command,
                       "--%s is a time after the start such as 90s, or a date such as "
                       "2026-12-27T14:05:00, not '%.100s'",
                       name, text);
    return sb_deadline_ns(SB_MAX(start_ns, 0), time_ns);
}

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

int excerpt_open(struct excerpt *excerpt, const struct command *command)
{
    *excerpt = (struct excerpt){.path = command->operands[0]};
    command_check(command,
                  sb_filter_init(&excerpt->filter, command->operands + 1, command->count - 1));
    int r = sb_playback_open(&excerpt->playback, excerpt->path);
    if (r < 0)
        return r;
    excerpt->from_ns = flag_moment(command, "from", excerpt->playback.start_ns, 0);
    excerpt->to_ns = flag_moment(command, "to", excerpt->playback.start_ns, INT64_MAX);
    if (excerpt->from_ns > excerpt->to_ns)
        command_refuse(command, "--from is after --to");
    progress_begin(&excerpt->progress, fileno(excerpt->playback.archive.file));
    look_at_parts(excerpt);
    return 0;
}

void excerpt_close(struct excerpt *excerpt)
{
    progress_end(&excerpt->progress);
    sb_playback_close(&excerpt->playback);
    sb_filter_deinit(&excerpt->filter);
}

static int open_again(struct excerpt *excerpt)
{
    struct stat file;
    if (stat(excerpt->path, &file) == 0 && !S_ISREG(file.st_mode))
        return sb_fail(ESPIPE, "cannot go back to the start of %s, which is no file",
                       excerpt->path);
    sb_playback_close(&excerpt->playback);
    return sb_playback_open(&excerpt->playback, excerpt->path);
}

int excerpt_begin(struct excerpt *excerpt, struct sb_table *before)
{
    int r = excerpt->passes++ ? open_again(excerpt) : 0;
    excerpt->frames = 0;
    if (r < 0 || !excerpt->from_ns)
        return r;
    return sb_playback_seek(&excerpt->playback, excerpt->from_ns, before);
}

int excerpt_next_frame(struct excerpt *excerpt)
{
    struct sb_playback *playback = &excerpt->playback;
    int r = sb_playback_next_frame(playback);
    if (r > 0 && playback->mark.wall_ns <= excerpt->to_ns) {
        progress_show(&excerpt->progress, sb_playback_bytes(playback), ++excerpt->frames);
        return 1;
    }
    progress_end(&excerpt->progress);
    if (r != -ENODATA || playback->is_state_file)
        return SB_MIN(r, 0);
    if (!excerpt->is_cut)
        sb_log("warning: %s; it is good up to the cut", snapbus_error());
    excerpt->is_cut = true;
    return 0;
}

bool excerpt_covers(const struct excerpt *excerpt, const char *key)
{
    return sb_filter_covers(&excerpt->filter, sb_pattern_of_key(key, strlen(key)));
}

int excerpt_next_item(struct excerpt *excerpt, struct snapbus_item *item)
{
    for (;;) {
        int r = sb_playback_next_item(&excerpt->playback, item);
        if (r <= 0 || excerpt_covers(excerpt, item->key))
            return r;
    }
}
