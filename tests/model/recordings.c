/* A recorder that is suspended at random, on a bus with a small log, against a model of every
 * state.
 *
 * Keys expire, go with their claims and change their types, and the daemon is stalled, restarted
 * and resized. The daemon decides when a key goes, so the model hears of commits from a feed that
 * never falls behind. Each frame must leave the state of its generation, and each generation must
 * have a frame or lie in a gap.
 */
#include "stream/playback.h"
#include "support/suite.h"

SUITE(recordings);

enum { KEYS = 12, STEPS = 2500, GENERATIONS_MAX = 3 * STEPS };

static const char *const types[] = {"bytes", "u8[]", "u64[]"};

static struct state {
    struct {
        uint64_t version; /* 0 for a key that is absent */
        uint64_t seed;
        size_t type;
    } keys[KEYS];
} states[GENERATIONS_MAX];
static uint64_t generation;

static uint64_t random_state;
static pid_t daemon_pid;
static pid_t recorder;
static bool is_recorder_suspended;
static snapbus_feed *feed;
static snapbus_writer *writer;
static uint64_t last_seed;

static uint32_t below(uint32_t limit)
{
    return random_below(&random_state, limit);
}

static void apply(struct state *state, const struct snapbus_item *item)
{
    size_t key = strtoul(strchr(item->key, '/') + 1, NULL, 10);
    memset(&state->keys[key], 0, sizeof state->keys[key]);
    if (item->info.flags & SNAPBUS_DELETED)
        return;
    state->keys[key].version = item->info.version;
    state->keys[key].seed = payload_check(item->value, item->info.size);
    while (strcmp(types[state->keys[key].type], item->type) != 0)
        CHECK(++state->keys[key].type < SB_COUNT(types));
}

static void update_model(void)
{
    const struct snapbus_event *event;
    while (OK(snapbus_feed_next(feed, &event, 0))) {
        CHECK(event->kind == SNAPBUS_EVENT_PUT || event->kind == SNAPBUS_EVENT_DELETE);
        CHECK(event->generation < GENERATIONS_MAX);
        if (event->generation != generation) {
            EQ(event->generation, ++generation);
            states[generation] = states[generation - 1];
        }
        apply(&states[generation],
              &(struct snapbus_item){event->key, event->type, event->value, event->info});
    }
}

static void stage_one(snapbus_writer *to, const char *key)
{
    int64_t ttl_ns = below(4) ? SNAPBUS_FOREVER : (1 + below(3)) * SB_MILLISECOND;
    snapbus_slot *slot = DECLARE(to, key, types[below(8) ? 0 : below(3)], .ttl_ns = ttl_ns);
    OK(stage_payload(slot, 8 * (1 + (size_t)below(20)), ++last_seed));
    release(slot);
}

static void commit_some_keys(void)
{
    for (uint32_t left = 1 + below(3); left; left--) {
        const char *key = text("plain/%u", below(KEYS - 2));
        if (below(8))
            stage_one(writer, key);
        else
            OK(snapbus_delete(writer, key));
    }
    OK(snapbus_commit(writer));
}

static void hold_keys_for_a_moment(void)
{
    snapbus_writer *holder = CONNECT();
    OK(CLAIM(holder, "held/*", SNAPBUS_EPHEMERAL | SNAPBUS_WAIT));
    for (int key = KEYS - 2; key < KEYS; key++) {
        stage_one(holder, text("held/%d", key));
        OK(snapbus_commit(holder));
    }
    release(holder);
}

static void switch_recorder(void)
{
    if (is_recorder_suspended)
        OK(kill(recorder, SIGCONT));
    else
        suspend(recorder);
    is_recorder_suspended = !is_recorder_suspended;
}

static void take_step(int step)
{
    uint32_t choice = below(1000);
    if (choice < 6) {
        crash(daemon_pid);
        daemon_pid = DAEMON("--config", scratch_file("conf"));
    } else if (choice < 12) {
        resize_bus(daemon_pid, text("size = %dK\n", 2048 + 64 * (step + 1)));
    } else if (choice < 20) {
        suspend(daemon_pid);
        commit_some_keys();
        usleep(4000);
        OK(kill(daemon_pid, SIGCONT));
    } else if (choice < 35) {
        switch_recorder();
    } else if (choice < 70) {
        hold_keys_for_a_moment();
    } else {
        commit_some_keys();
    }
    OK(snapbus_flush(writer, 0, NULL));
    update_model();
    usleep(100);
}

static void record(void)
{
    CHECK(freopen(scratch_file("report"), "we", stderr));
    execl(SNAPBUS, "snapbus", "record", scratch_file("recording"), "--split", "64K", NULL);
}

/* Returns the number of gaps. */
static int check_recording(void)
{
    struct sb_playback playback;
    struct state state = {0};
    uint64_t reached = 0;
    int gaps = 0;
    OK(sb_playback_open(&playback, scratch_file("recording")));
    while (OK(sb_playback_next_frame(&playback))) {
        struct sb_gap gap = {{reached + 1, reached + 1}};
        gaps += sb_playback_next_gap(&playback, &gap);
        EQ(gap.loss.from, reached + 1);
        EQ(gap.loss.version, 0);
        reached = gap.loss.to;
        EQ(playback.mark.generation, reached);
        for (struct snapbus_item item; OK(sb_playback_next_item(&playback, &item));)
            apply(&state, &item);
        EQ(memcmp(&state, &states[reached], sizeof state), 0);
    }
    sb_playback_close(&playback);
    EQ(reached, generation);
    return gaps;
}

Test(recordings, a_recording_equals_the_model_apart_from_its_gaps)
{
    const char *seed = getenv("SNAPBUS_TEST_SEED");
    random_state = seed ? strtoull(seed, NULL, 10) : 1;
    daemon_pid = DAEMON("--config", configure("size = 2M\nlog-size = 16K\n"));
    writer = CONNECT();
    feed = FEED(READER(SNAPBUS_FOLLOW), "*", .from = SNAPBUS_FROM_NOW);
    recorder = start(record);
    AWAIT(access(scratch_file("recording"), F_OK) == 0);
    for (int step = 0; step < STEPS; step++)
        take_step(step);
    release(writer);
    stop_daemon(daemon_pid);
    update_model();
    if (is_recorder_suspended)
        switch_recorder();
    OK(kill(recorder, SIGTERM));
    int status;
    EQ(waitpid(recorder, &status, 0), recorder);
    CHECK(check_recording() > 0);
    CHECK(WIFEXITED(status));
    EQ(WEXITSTATUS(status), 1);
}
