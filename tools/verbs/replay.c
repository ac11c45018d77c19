#include <math.h>

#include "stream/archive.h"
#include "stream/decoder.h"
#include "support/bus.h"
#include "support/stop.h"
#include "support/terminal.h"
#include "verbs/verbs.h"

struct player {
    struct sb_decoder decoder;
    struct progress progress;
    double speed; /* 0 for no waiting */
    uint64_t commits;
    bool warned;

    /* Of the present pass. */
    int64_t start_ns;
    int64_t first_mark_ns;
    int64_t last_mark_ns;
};

static void keep_time(struct player *player, int64_t mark_ns)
{
    if (!player->first_mark_ns)
        player->first_mark_ns = mark_ns;
    player->last_mark_ns = mark_ns;
    if (player->speed == 0)
        return;
    double span_ns = (double)sb_time_subtract(mark_ns, player->first_mark_ns) / player->speed;
    sleep_until(sb_deadline_ns(player->start_ns, (int64_t)fmin(fmax(span_ns, 0), 0x1p62)));
}

static int play_frame(struct player *player, struct sb_records records)
{
    for (;;) {
        struct sb_record record;
        int r = sb_records_next(&records, &record);
        if (r < 0)
            return r;
        if (r == 0)
            break;
        if (record.op == SB_OP_MARK)
            keep_time(player, record.origin.wall_ns);
        r = sb_decoder_stage(&player->decoder, &record);
        if (r < 0)
            return r;
    }
    if (stop_requested())
        return 0;
    return snapbus_commit(player->decoder.writer);
}

static int play(struct player *player, FILE *file, const char *path)
{
    struct sb_archive archive;
    struct sb_records records;
    player->start_ns = sb_now_ns();
    player->first_mark_ns = 0;
    int r = sb_archive_open(&archive, file, path);
    while (r == 0 && !stop_requested()) {
        r = sb_archive_read(&archive, &records);
        if (r <= 0)
            break;
        r = play_frame(player, records);
        progress_show(&player->progress, archive.offset, ++player->commits);
    }
    progress_end(&player->progress);
    if (r == -ENODATA && archive.kind == SB_RECORDING) {
        if (!player->warned)
            sb_log("warning: %s; replayed up to the cut", snapbus_error());
        player->warned = true;
        r = 0;
    }
    snapbus_abort(player->decoder.writer);
    sb_decoder_deinit(&player->decoder);
    sb_archive_deinit(&archive);
    if (r < 0)
        return r;
    return snapbus_flush(player->decoder.writer, 0, NULL);
}

static int run(const struct command *command)
{
    const char *path = command->operands[0];
    const char *speed = flag_text(command, "speed");
    struct player player = {.speed = speed ? 0 : 1};
    if (speed && strcmp(speed, "max") != 0 && sb_parse_number(speed, &player.speed) < 0)
        command_refuse(command, "--speed is a factor such as 0.5 or 10, or max, not '%s'", speed);
    FILE *file = fopen(path, "re");
    if (!file)
        return sb_fail_errno("cannot open %s", path);
    stop_on_signals();
    progress_begin(&player.progress, fileno(file));
    int r = bus_connect(command, &player.decoder.writer);
    if (r == 0 && sb_decoder_keep_ages(&player.decoder) < 0)
        sb_log("warning: every value will be new, since %s", snapbus_error());
    while (r == 0) {
        r = play(&player, file, path);
        if (r < 0 || !flag_text(command, "loop") || stop_requested())
            break;
        if (fseek(file, 0, SEEK_SET) < 0)
            r = sb_fail_errno("cannot go back to the start of %s", path);
        /* A recording of one moment has no pace of its own. */
        if (player.speed != 0 && player.last_mark_ns == player.first_mark_ns)
            sleep_until(sb_now_ns() + SB_TICK_NS);
    }
    snapbus_writer_close(player.decoder.writer);
    fclose(file);
    return r;
}

const struct verb replay_verb = {
    .name = "replay",
    .operands = "FILE",
    .summary = "Commit a recording's frames, with their timing",
    .details =
        "The values get new versions, and keep the ages that they had. A recording that was cut\n"
        "short plays up to the cut.",
    .examples = "  snapbus --bus test replay flight.rec --speed 10\n"
                "  snapbus replay flight.rec --loop",
    .least = 1,
    .most = 1,
    .run = run,
    .flags = {{"speed", "X", "a factor; max or 0 for as fast as possible"},
              {"loop", NULL, "start again at the end, until Ctrl-C"}},
};
