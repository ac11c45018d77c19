/* Producers that take turns as the leader, while they and the daemon are suspended, killed,
 * restarted and restored at random.
 *
 * A term is one grant of the claim. Each of its commits writes the term's ephemeral key, a key with
 * a time to live, and a new key of a log. So the bus shows who wrote when.
 */
#include <signal.h>

#include "support/suite.h"

SUITE(leaders);

#define LEASE_NS (30 * SB_MILLISECOND)
#define TTL_NS (20 * SB_MILLISECOND)

enum { WORKERS = 3, STEPS = 60, TERMS_MAX = 20000 };

static struct shared {
    _Atomic uint64_t terms;
    _Atomic uint64_t fences;
    _Atomic uint64_t flushed[TERMS_MAX]; /* the commits that a flush has vouched for */
    _Atomic uint64_t sent[TERMS_MAX];    /* those that may have been sent */
} * shared;

static uint64_t random_state;
static pid_t daemon_pid;
static pid_t workers[WORKERS];
static snapbus_reader *reader;
static snapbus_snapshot *feed;
static snapbus_snapshot *beats;
static int64_t beat_ns[TERMS_MAX]; /* the newest time that was seen */
static int expiries;

static int commit(snapbus_writer *writer, uint64_t term)
{
    snapbus_slot *beat;
    uint64_t count = ++shared->sent[term];
    OK(snapbus_declare(writer, text("beat/%" PRIu64, term), NULL, OPTIONS(slot, .ttl_ns = TTL_NS),
                       &beat));
    OK(stage_payload(beat, 8, term));
    snapbus_slot_close(beat);
    OK(stage(writer, text("feed/%" PRIu64, term), 8, term));
    OK(stage(writer, text("log/%" PRIu64 "/%" PRIu64, term, count), 8, term << 32 | count));
    int r = snapbus_commit(writer);
    shared->sent[term] -= r == -EKEYREVOKED;
    return r;
}

static int serve_term(snapbus_writer *writer)
{
    uint64_t term = ++shared->terms;
    CHECK(term < TERMS_MAX);
    OK(snapbus_claim_with(writer, "feed/*",
                          OPTIONS(claim, SNAPBUS_WAIT | SNAPBUS_EPHEMERAL, LEASE_NS)));
    int r = commit(writer, term);
    for (uint32_t left = random_below(&random_state, 40); r == 0 && left; left--, usleep(1000)) {
        r = commit(writer, term);
        if (r == 0 && left % 4 == 0)
            r = snapbus_flush(writer, 0, NULL);
        if (r == 0 && left % 4 == 0)
            shared->flushed[term] = shared->sent[term];
    }
    if (r < 0)
        return r;
    snapbus_release(writer, "feed/*");
    return snapbus_commit(writer);
}

static void work(void)
{
    for (;;) {
        snapbus_writer *writer = CONNECT(.flags = SNAPBUS_LAZY, .timeout_ns = PATIENCE_NS);
        int r = 0;
        while (r == 0)
            r = serve_term(writer);
        EQ(r, -EKEYREVOKED);
        shared->fences++;
        release(writer);
    }
}

static void observe(void)
{
    OK(snapbus_snapshot_refresh(feed));
    CHECK(snapbus_snapshot_count(feed) <= 1);
    OK(snapbus_snapshot_refresh(beats));
    const struct snapbus_item *item;
    for (size_t i = 0; (item = snapbus_snapshot_change(beats, i)); i++) {
        int64_t *seen_ns = &beat_ns[strtoul(item->key + strlen("beat/"), NULL, 10)];
        if (item->info.flags & SNAPBUS_DELETED) {
            CHECK(sb_now_ns() - *seen_ns >= TTL_NS);
            expiries++;
        } else {
            *seen_ns = item->info.time_ns;
        }
    }
}

static void observe_for(int64_t span_ns)
{
    for (int64_t end_ns = sb_now_ns() + span_ns; sb_now_ns() < end_ns; usleep(500))
        observe();
}

static void start_daemon(void)
{
    daemon_pid = DAEMON("--state", scratch_file("state"), "--size", "64M");
    OK(snapbus_reader_reopen(reader));
}

static void pause_process(pid_t process)
{
    suspend(process);
    observe_for(random_below(&random_state, 3 * LEASE_NS));
    OK(kill(process, SIGCONT));
}

static void disturb(void)
{
    pid_t *worker = &workers[random_below(&random_state, WORKERS)];
    uint32_t choice = random_below(&random_state, 10);
    if (choice < 4) {
        pause_process(*worker);
    } else if (choice < 6) {
        crash(*worker);
        *worker = start(work);
    } else if (choice == 6) {
        pause_process(daemon_pid);
    } else {
        choice == 7 ? crash(daemon_pid) : stop_daemon(daemon_pid);
        if (choice == 9)
            OK(snapbus_remove(NULL));
        start_daemon();
    }
}

static int by_generation(const void *left, const void *right)
{
    uint64_t a = (*(const struct snapbus_item *const *)left)->info.generation;
    uint64_t b = (*(const struct snapbus_item *const *)right)->info.generation;
    return (a > b) - (a < b);
}

/* Each term's commits are in one run, without a gap. It has all that a flush vouched for, and none
 * that its producer was told was fenced. */
static void check_log(void)
{
    static uint64_t counts[TERMS_MAX];
    snapbus_snapshot *log = SNAPSHOT(reader, "log/*");
    size_t size = (size_t)OK(snapbus_snapshot_refresh(log));
    const struct snapbus_item **items = calloc(size, sizeof(void *));
    for (size_t i = 0; i < size; i++)
        items[i] = snapbus_snapshot_item(log, i);
    qsort(items, size, sizeof(void *), by_generation);
    uint64_t leader = 0;
    for (size_t i = 0; i < size; i++) {
        uint64_t seed = payload_seed(items[i]->value);
        uint64_t term = seed >> 32;
        CHECK(term == leader || !counts[term]);
        EQ((uint32_t)seed, ++counts[term]);
        leader = term;
    }
    free(items);
    for (uint64_t term = 1; term <= shared->terms; term++) {
        CHECK(counts[term] >= shared->flushed[term]);
        CHECK(counts[term] <= shared->sent[term]);
    }
}

Test(leaders, there_are_never_two_leaders_and_a_fenced_leader_writes_nothing)
{
    const char *seed = getenv("SNAPBUS_TEST_SEED");
    random_state = seed ? strtoull(seed, NULL, 10) : 1;
    shared = shared_memory(sizeof *shared);
    reader = READER(SNAPBUS_LAZY);
    feed = SNAPSHOT(reader, "feed/*");
    beats = SNAPSHOT(reader, "beat/*");
    start_daemon();
    for (int i = 0; i < WORKERS; i++, random_next(&random_state))
        workers[i] = start(work);
    for (int step = 0; step < STEPS || !shared->fences; step++) {
        CHECK(step < 20 * STEPS);
        disturb();
        observe_for(random_below(&random_state, LEASE_NS));
    }
    for (int i = 0; i < WORKERS; i++)
        crash(workers[i]);
    AWAIT((observe(), !snapbus_snapshot_count(feed) && !snapbus_snapshot_count(beats)));
    check_log();
    CHECK(expiries);
}
