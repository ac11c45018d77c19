/* Replaying: a recording's frames become commits, at their pace. */
#include <math.h>

#include "support/bus.h"
#include "support/excerpt.h"
#include "support/stager.h"
#include "support/stop.h"
#include "verbs/verbs.h"

struct player {
    struct excerpt excerpt;
    struct stager stager;
    const char *prefix;
    const char *stripped;
    snapbus_slot *clock; /* or NULL */
    double speed;        /* 0 for no waiting */

    /* Of the present lap. */
    size_t ephemeral_count; /* keys of a state file that were left out */
    int64_t start_ns;
    int64_t first_wall_ns;
    int64_t wall_ns; /* the recorded time of the frame at hand */
    int64_t now_ns;  /* when that frame is played */
};

static void keep_time(struct player *player, int64_t wall_ns)
{
    if (!player->start_ns) {
        player->start_ns = sb_now_ns();
        player->first_wall_ns = wall_ns;
    }
    if (player->speed != 0) {
        double span_ns = (double)sb_time_subtract(wall_ns, player->first_wall_ns) / player->speed;
        sleep_until(sb_deadline_ns(player->start_ns, (int64_t)fmin(fmax(span_ns, 0), 0x1p62)));
    }
    player->wall_ns = wall_ns;
    player->now_ns = sb_now_ns();
}

/* The value is as old as it was at the frame's recorded time. */
static int stage(struct player *player, const struct snapbus_item *item)
{
    if (item->claim_flags & SNAPBUS_EPHEMERAL) {
        player->ephemeral_count++;
        return 0;
    }
    char key[2 * SB_STREAM_KEY_MAX];
    size_t stripped = strlen(player->stripped);
    bool strips = strncmp(item->key, player->stripped, stripped) == 0;
    stpcpy(stpcpy(key, player->prefix), item->key + (strips ? stripped : 0));
    int64_t age_ns = item->info.time_ns ? sb_time_subtract(player->wall_ns, item->info.time_ns) : 0;
    return stager_add(&player->stager, key, item, player->now_ns - SB_MAX(age_ns, 0));
}

static int commit(struct player *player)
{
    snapbus_writer *writer = player->stager.writer;
    if (player->clock) {
        snapbus_set_time(writer, player->now_ns);
        snapbus_stage(player->clock, &player->wall_ns, sizeof player->wall_ns);
    }
    return stop_requested() ? 0 : snapbus_commit(writer);
}

/* Commits the state that the frames before --from leave, if it has any of the chosen keys. */
static int play_start(struct player *player)
{
    struct sb_table keys = {0};
    int r = excerpt_begin(&player->excerpt, &keys);
    for (const struct sb_kept *each = sb_keys_next(&keys, NULL); r == 0 && each;
         each = sb_keys_next(&keys, each)) {
        if (!excerpt_covers(&player->excerpt, each->item.key))
            continue;
        if (!player->start_ns)
            keep_time(player, player->excerpt.from_ns);
        r = stage(player, &each->item);
    }
    sb_keys_clear(&keys);
    if (r < 0 || !player->start_ns)
        return r;
    return commit(player);
}

static int play_frame(struct player *player)
{
    struct snapbus_item item;
    int r = excerpt_next_item(&player->excerpt, &item);
    if (r <= 0)
        return r;
    keep_time(player, player->excerpt.playback.mark.wall_ns);
    while (r > 0) {
        r = stage(player, &item);
        if (r == 0)
            r = excerpt_next_item(&player->excerpt, &item);
    }
    if (r < 0)
        return r;
    return commit(player);
}

/* The first commit of a lap also deletes what the last one has left. */
static int play_lap(struct player *player)
{
    player->start_ns = 0;
    player->ephemeral_count = 0;
    int r = stager_delete_all(&player->stager);
    if (r == 0)
        r = play_start(player);
    while (r == 0 && !stop_requested()) {
        r = excerpt_next_frame(&player->excerpt);
        if (r <= 0)
            break;
        r = play_frame(player);
    }
    snapbus_abort(player->stager.writer);
    if (r < 0)
        return r;
    return snapbus_flush(player->stager.writer, 0, NULL);
}

static int play(struct player *player, bool loops)
{
    for (;;) {
        int r = play_lap(player);
        if (r < 0 || stop_requested())
            return r;
        if (!player->start_ns)
            sb_log("warning: there is nothing to replay in that part of %s", player->excerpt.path);
        if (!loops || !player->start_ns)
            return 0;
        /* A recording of one moment has no pace of its own. */
        if (player->speed != 0 && player->wall_ns == player->first_wall_ns)
            sleep_until(sb_now_ns() + SB_TICK_NS);
    }
}

static void read_flags(struct player *player, const struct command *command)
{
    const char *speed = flag_text(command, "speed");
    player->speed = speed ? 0 : 1;
    if (speed && strcmp(speed, "max") != 0 && sb_parse_number(speed, &player->speed) < 0)
        command_refuse(command, "--speed is a factor such as 0.5 or 10, or max, not '%s'", speed);
    player->prefix = flag_text(command, "prefix") ? flag_text(command, "prefix") : "";
    player->stripped = flag_text(command, "strip") ? flag_text(command, "strip") : "";
    if (strlen(player->prefix) >= SNAPBUS_KEY_MAX || strchr(player->prefix, '*'))
        command_refuse(command, "--prefix has fewer than %d bytes, and no '*'", SNAPBUS_KEY_MAX);
    if (flag_text(command, "clock"))
        command_check(command, sb_key_check(flag_text(command, "clock")));
}

static int run(const struct command *command)
{
    struct player player = {.stager.copies_capacity = true};
    const char *clock = flag_text(command, "clock");
    read_flags(&player, command);
    int r = excerpt_open(&player.excerpt, command);
    player.stager.copies_ttl = player.excerpt.playback.is_state_file;
    stop_on_signals();
    if (r == 0)
        r = bus_connect(command, &player.stager.writer);
    if (r == 0 && clock)
        r = snapbus_declare(player.stager.writer, clock, "i64", NULL, &player.clock);
    if (r == 0)
        r = play(&player, flag_text(command, "loop"));
    stager_report_ephemeral(player.ephemeral_count);
    snapbus_slot_close(player.clock);
    stager_forget(&player.stager);
    snapbus_writer_close(player.stager.writer);
    excerpt_close(&player.excerpt);
    return r;
}

const struct verb replay_verb = {
    .name = "replay",
    .operands = "FILE [PATTERN...]",
    .summary = "Commit a recording's frames, with their timing",
    .details = "The values get new versions, and keep the ages that they had. With --from, it "
               "starts with\n"
               "the state at that time. A recording that was cut short plays up to the cut.",
    .examples = "  snapbus --bus test replay flight.rec --speed 10\n"
                "  snapbus replay flight.rec 'imu/*' --from 90s --to 2min --prefix old/ --loop",
    .least = 1,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {{"speed", "X", "a factor; max or 0 for as fast as possible"},
              EXCERPT_FLAGS,
              {"prefix", "TEXT", "put this before each key"},
              {"strip", "TEXT", "first take this from the start of each key that has it"},
              {"clock", "KEY", "with each frame, put its recorded time there: wall-clock ns"},
              {"loop", NULL, "start again from the first state, until Ctrl-C"}},
};
