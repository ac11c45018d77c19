/* Every kind of client, against a daemon that is resized, stalled, restarted and asked to save.
 *
 * A leader renews a lease and a key's time to live, and a standby waits behind it. A producer
 * counts, and a cursor, a feed, a watch and a snapshot follow the count. None of them may notice a
 * resize or a stall, apart from the one -ESTALE that a resize gives to their reader.
 */
#include "support/suite.h"

SUITE(disturbances);

enum { STEPS = 120, BURST_MAX = 30 };
#define LIFE_NS (200 * SB_MILLISECOND)

static struct {
    _Atomic bool is_over;
    _Atomic bool was_late; /* the leader, through no fault of the daemon */
    _Atomic bool standby_leads;
} * shared;

static uint64_t random_state;
static pid_t daemon_pid;
static struct snapbus_status expected; /* its bus id and its epoch */
static snapbus_writer *counter;
static snapbus_slot *slot;
static uint64_t count;

static struct {
    snapbus_reader *reader;
    snapbus_key *key;
    struct snapbus_cursor cursor;
    snapbus_feed *feed;
    snapbus_feed *leader_feed;
    snapbus_watch *watch;
    snapbus_snapshot *snapshot;
    uint64_t count;
} follower;

static void lead(void)
{
    snapbus_writer *writer = CONNECT();
    snapbus_slot *beat = DECLARE(writer, "leader/beat", "bytes", .ttl_ns = LIFE_NS);
    int64_t last_ns = sb_now_ns();
    OK(CLAIM(writer, "leader/*", SNAPBUS_EPHEMERAL, LIFE_NS));
    for (uint64_t seed = 1; !shared->is_over; seed++, usleep(2000)) {
        int64_t start_ns = sb_now_ns();
        shared->was_late |= start_ns - last_ns > LIFE_NS / 2;
        OK(stage_payload(beat, 8, seed));
        int r = snapbus_commit(writer);
        shared->was_late |= sb_now_ns() - last_ns > LIFE_NS / 2;
        last_ns = start_ns;
        CHECK(r == 0 || shared->was_late);
    }
    release_all();
}

static void stand_by(void)
{
    OK(CLAIM(CONNECT(), "leader/*", SNAPBUS_WAIT));
    shared->standby_leads = true;
}

static void check_leader(void)
{
    bool is_kept = !shared->standby_leads;
    const struct snapbus_event *event;
    while (OK(snapbus_feed_next(follower.leader_feed, &event, 0)))
        is_kept &= event->kind == SNAPBUS_EVENT_PUT;
    if (!is_kept)
        AWAIT(shared->was_late);
}

static void check_count(uint64_t number)
{
    uint64_t value;
    struct snapbus_info info;
    EQ(snapbus_read_next(follower.key, &follower.cursor, &value, sizeof value, &info), 1);
    EQ(value, number);
    EQ(follower.cursor.lost, 0);
    const struct snapbus_event *event;
    EQ(snapbus_feed_next(follower.feed, &event, 0), 1);
    EQ(event->kind, SNAPBUS_EVENT_PUT);
    EQ(payload_seed(event->value), number);
    EQ(event->info.version, info.version);
    EQ(event->bus_id, expected.bus_id);
}

static void check_followers(bool has_new_writer)
{
    OK(snapbus_flush(counter, 0, NULL));
    struct snapbus_status status = status_of(follower.reader);
    EQ(status.bus_id, expected.bus_id);
    EQ(status.epoch, expected.epoch);
    EQ(status.flags, SNAPBUS_ALIVE | SNAPBUS_DAEMON);
    bool has_changed = follower.count != count;
    while (follower.count < count)
        check_count(++follower.count);
    EQ(snapbus_read_next(follower.key, &follower.cursor, &(uint64_t){0}, 8, NULL), 0);
    EQ(snapbus_feed_next(follower.feed, &(const struct snapbus_event *){NULL}, 0), 0);
    EQ(snapbus_snapshot_refresh(follower.snapshot), has_changed);
    int events = OK(snapbus_watch_wait(follower.watch, 0));
    CHECK(!has_changed || (events & SNAPBUS_KEYS_CHANGED));
    EQ((events & SNAPBUS_WRITER_CHANGED) != 0, has_new_writer);
    check_leader();
}

static void count_some(void)
{
    for (uint32_t left = random_below(&random_state, BURST_MAX); left; left--) {
        OK(stage_payload(slot, 8, ++count));
        OK(snapbus_commit(counter));
    }
}

static void resize(int step)
{
    uint32_t choice = random_below(&random_state, 4);
    reload(daemon_pid, text("size = %dM\nmax-slots = %u\nlog-size = %uK\n", 3 + step,
                            2 + 9 * choice, 256U << choice));
    count_some();
    struct snapbus_status status = {sizeof status};
    int r;
    AWAIT((r = snapbus_reader_status(follower.reader, &status)) < 0 ||
          !(status.flags & SNAPBUS_ALIVE));
    EQ(r, -ESTALE);
    OK(snapbus_reader_reopen(follower.reader));
    release(CONNECT());
}

static void stall(void)
{
    suspend(daemon_pid);
    count_some();
    usleep(5 * LIFE_NS / 4000);
    OK(kill(daemon_pid, SIGCONT));
}

static void start_daemon(void)
{
    daemon_pid = DAEMON("--config", scratch_file("conf"), "--state", scratch_file("state"),
                        "--save-interval", "20ms");
    expected.epoch++;
}

static void restart(void)
{
    if (random_below(&random_state, 2))
        stop_daemon(daemon_pid);
    else
        crash(daemon_pid);
    start_daemon();
}

static void take_step(int step)
{
    uint32_t choice = random_below(&random_state, 100);
    bool restarts = choice < 6;
    count_some();
    if (restarts)
        restart();
    else if (choice < 11)
        stall();
    else if (choice < 55)
        resize(step);
    else if (choice < 70)
        OK(snapbus_flush(counter, SNAPBUS_DURABLE, NULL));
    check_followers(restarts);
}

static void open_followers(void)
{
    snapbus_reader *reader = READER();
    AWAIT(get(reader, "leader/beat") != ABSENT || shared->was_late);
    expected.bus_id = status_of(reader).bus_id;
    follower.reader = reader;
    follower.key = open_key(reader, "count");
    follower.feed = FEED(reader, "count", .from = SNAPBUS_FROM_NOW);
    follower.leader_feed = FEED(reader, "leader/*", .from = SNAPBUS_FROM_NOW);
    follower.watch = WATCH(reader, "count");
    follower.snapshot = SNAPSHOT(reader, "count");
}

Test(disturbances, clients_notice_nothing_of_resizes_stalls_and_saves_but_the_time)
{
    const char *seed = getenv("SNAPBUS_TEST_SEED");
    random_state = seed ? strtoull(seed, NULL, 10) : 1;
    shared = shared_memory(sizeof *shared);
    configure("size = 2M\n");
    start_daemon();
    pid_t leader = start(lead);
    open_followers();
    pid_t standby = start(stand_by);
    counter = CONNECT();
    slot = DECLARE(counter, "count", "bytes", .depth = 4 * BURST_MAX);
    for (int step = 0; step < STEPS; step++)
        take_step(step);
    shared->is_over = true;
    join(leader);
    join(standby);
    EQ(get(follower.reader, "leader/beat"), ABSENT);
}
