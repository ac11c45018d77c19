/* Replaying: a recording's frames become commits, at their pace. */
#include "support/excerpt.h"
#include "support/stop.h"
#include "verbs/replay/pace.h"
#include "verbs/replay/targets.h"
#include "verbs/verbs.h"

struct player {
    struct excerpt excerpt;
    struct targets targets;
    struct pace pace;
    const char *prefix;
    const char *stripped;
    bool has_met_gap;

    /* Of the present lap. */
    size_t ephemeral_count; /* keys of a state file that were left out */
    int64_t recorded_ns;    /* the time of the frame at hand */
    int64_t now_ns;         /* when that frame is played */
};

static void keep_time(struct player *player, int64_t recorded_ns)
{
    player->recorded_ns = recorded_ns;
    player->now_ns = pace_wait(&player->pace, recorded_ns);
}

/* The value is as old as it was at the frame's recorded time. At another speed its age and its
 * maximum age scale together, so it is stale when it was. */
static int stage(struct player *player, struct snapbus_item item)
{
    if (item.claim_flags & SNAPBUS_EPHEMERAL) {
        player->ephemeral_count++;
        return 0;
    }
    const char *name = item.key;
    struct target *target;
    int r = targets_find(&player->targets, &name, &target);
    if (r < 0)
        return r;
    char key[2 * SB_STREAM_KEY_MAX];
    size_t stripped = strlen(player->stripped);
    bool strips = strncmp(name, player->stripped, stripped) == 0;
    stpcpy(stpcpy(key, player->prefix), name + (strips ? stripped : 0));
    int64_t age_ns =
        item.info.time_ns ? sb_time_subtract(player->recorded_ns, item.info.time_ns) : 0;
    age_ns = pace_scale(&player->pace, SB_MAX(age_ns, 0));
    item.max_age_ns = pace_scale(&player->pace, item.max_age_ns);
    target->has_frame = true;
    return stager_add(&target->stager, key, &item, player->now_ns - age_ns);
}

static int commit(struct player *player)
{
    const struct sb_timeline *timeline = &player->excerpt.playback.timeline;
    int64_t date_ns =
        sb_time_add(player->recorded_ns, sb_timeline_shift_at(timeline, player->recorded_ns));
    for (size_t i = 0; i < player->targets.count && !stop_requested(); i++) {
        struct target *target = &player->targets.all[i];
        if (!target->has_frame)
            continue;
        target->has_frame = false;
        if (target->clock) {
            snapbus_set_time(target->stager.writer, player->now_ns);
            snapbus_stage(target->clock, &date_ns, sizeof date_ns);
        }
        int r = snapbus_commit(target->stager.writer);
        if (r < 0)
            return r;
    }
    return 0;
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
        if (!player->pace.has_begun)
            keep_time(player, player->excerpt.from_ns);
        r = stage(player, each->item);
    }
    sb_keys_clear(&keys);
    if (r < 0 || !player->pace.has_begun)
        return r;
    return commit(player);
}

/* Returns whether the frame stands for many commits. */
static bool report_gaps(struct player *player)
{
    bool lacks_commits = false;
    for (struct sb_gap gap; excerpt_next_gap(&player->excerpt, &gap);) {
        if (!player->has_met_gap)
            sb_log("warning: the recording has gaps, which `snapbus info` lists");
        player->has_met_gap = true;
        lacks_commits |= !gap.loss.version;
    }
    return lacks_commits;
}

/* The keys before a gap and those after it may never have been on the bus together, and so may not
 * fit. So that frame's deletions, which come first, are a commit of their own. */
static int play_frame(struct player *player)
{
    bool lacks_commits = report_gaps(player);
    struct snapbus_item item;
    int r = excerpt_next_item(&player->excerpt, &item);
    if (r <= 0)
        return r;
    keep_time(player, player->excerpt.playback.mark.wall_ns);
    bool must_split = lacks_commits && (item.info.flags & SNAPBUS_DELETED);
    for (; r > 0; r = excerpt_next_item(&player->excerpt, &item)) {
        if (must_split && !(item.info.flags & SNAPBUS_DELETED)) {
            must_split = false;
            r = commit(player);
        }
        if (r >= 0)
            r = stage(player, item);
        if (r < 0)
            return r;
    }
    if (r < 0)
        return r;
    return commit(player);
}

static int play_frames(struct player *player)
{
    int r = play_start(player);
    while (r == 0 && !stop_requested()) {
        r = excerpt_next_frame(&player->excerpt);
        if (r <= 0)
            break;
        r = play_frame(player);
    }
    return r;
}

/* The first commit of a lap also deletes what the last one has left. */
static int play_lap(struct player *player)
{
    struct targets *targets = &player->targets;
    pace_start_again(&player->pace);
    player->ephemeral_count = 0;
    int r = 0;
    for (size_t i = 0; r == 0 && i < targets->count; i++) {
        targets->all[i].has_frame = targets->all[i].stager.keys.count;
        r = stager_delete_all(&targets->all[i].stager);
    }
    if (r == 0)
        r = play_frames(player);
    for (size_t i = 0; r == 0 && i < targets->count; i++) {
        snapbus_abort(targets->all[i].stager.writer);
        r = snapbus_flush(targets->all[i].stager.writer, 0, NULL);
    }
    return r;
}

static int play(struct player *player, bool loops)
{
    const struct pace *pace = &player->pace;
    for (;;) {
        int r = play_lap(player);
        if (r < 0 || stop_requested())
            return r;
        if (!pace->has_begun)
            sb_log("warning: there is nothing to replay in that part of %s", player->excerpt.path);
        if (!loops || !pace->has_begun)
            return 0;
        /* A recording of one moment has no pace of its own. */
        if (pace->speed != 0 && player->recorded_ns == pace->first_ns)
            sleep_until(sb_now_ns() + SB_TICK_NS);
    }
}

static double read_speed(const struct command *command)
{
    const char *text = flag_text(command, "speed");
    double speed = text ? 0 : 1;
    if (text && strcmp(text, "max") != 0 && sb_parse_number(text, &speed) < 0)
        command_refuse(command, "--speed is a factor such as 0.5 or 10, or max, not '%s'", text);
    return speed;
}

static void read_flags(struct player *player, const struct command *command)
{
    command_exclude(command, "to-buses", "strip");
    if (flag_text(command, "to-buses") && command->bus_count)
        command_refuse(command, "--to-buses and --bus exclude each other");
    player->prefix = flag_text(command, "prefix") ? flag_text(command, "prefix") : "";
    player->stripped = flag_text(command, "strip") ? flag_text(command, "strip") : "";
    if (strlen(player->prefix) >= SNAPBUS_KEY_MAX || strchr(player->prefix, '*'))
        command_refuse(command, "--prefix has fewer than %d bytes, and no '*'", SNAPBUS_KEY_MAX);
    if (flag_text(command, "clock"))
        command_check(command, sb_key_check(flag_text(command, "clock")));
}

static int play_to_targets(struct player *player, const struct command *command, double speed)
{
    struct excerpt *excerpt = &player->excerpt;
    int r = targets_open(&player->targets, command, &excerpt->playback, &excerpt->filter);
    if (r < 0)
        return r;
    pace_init(&player->pace, speed);
    r = play(player, flag_text(command, "loop"));
    pace_deinit();
    return r;
}

static int run(const struct command *command)
{
    static struct player player;
    double speed = read_speed(command);
    read_flags(&player, command);
    int r = excerpt_open(&player.excerpt, command, 1);
    stop_on_signals();
    if (r == 0)
        r = play_to_targets(&player, command, speed);
    stager_report_ephemeral(player.ephemeral_count);
    targets_close(&player.targets);
    excerpt_close(&player.excerpt);
    return r;
}

const struct verb replay_verb = {
    .name = "replay",
    .operands = "FILE [PATTERN...]",
    .summary = "Commit a recording's frames, with their timing",
    .details = "The values get new versions, and keep the ages that they had. With --from, it "
               "starts with\n"
               "the state at that time. A recording that was cut short plays up to the cut.\n"
               "On a terminal, Space pauses and s plays one commit.",
    .examples = "  snapbus --bus test replay flight.rec --speed 10\n"
                "  snapbus replay flight.rec 'imu/*' --from 90s --to 2min --prefix old/ --loop",
    .least = 1,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {{"speed", "X", "a factor; max or 0 for as fast as possible"},
              EXCERPT_FLAGS,
              {"to-buses", NULL, "send each key back to the bus that it was recorded from"},
              {"prefix", "TEXT", "put this before each key"},
              {"strip", "TEXT", "first take this from the start of each key that has it"},
              {"clock", "KEY", "with each frame, put its recorded time there: wall-clock ns"},
              {"loop", NULL, "start again from the first state, until Ctrl-C"}},
};
