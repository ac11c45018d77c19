/* Producers against a daemon that is suspended, stopped, killed, resized and restored at random.
 *
 * Each commit creates a key of its own, so the bus and the state file show which commits they have,
 * how often, and in which order. That must always agree with what each producer was told.
 */
#include "stream/contents.h"
#include "support/suite.h"

SUITE(sessions);

enum { PRODUCERS = 3, STEPS = 500, COMMITS_MAX = 20000, RING_SIZE = 4096 };
enum certainty { NO, MAYBE, YES };
enum kind { PLAIN, SWAP, FREE_CLAIM, TAKE_OVER, CLAIMED_WRITE };

static struct commit {
    int session;
    enum kind kind;
    enum certainty told; /* that it is on the bus */
    bool durable;
    uint64_t replaces; /* for a swap: the value that it expected */
} commits[COMMITS_MAX];
static uint64_t commit_count;

static struct producer {
    snapbus_writer *writer;
    int session;
    uint64_t excused; /* commits that a flush has said may be gone, and which are not marked yet */
    enum certainty holds;
    enum certainty fenced;
    uint64_t seen_version; /* of the key that is swapped */
    uint64_t seen_value;
} producers[PRODUCERS];

static uint64_t random_state;
static pid_t daemon_pid;
static bool suspended;
static bool claims_are_saved;
static snapbus_reader *reader;
static snapbus_snapshot *snapshot;
static struct {
    int timeouts, refusals, losses, conflicts, fences;
} met;

static uint32_t below(uint32_t limit)
{
    return random_below(&random_state, limit);
}

static const char *key_of(uint64_t number)
{
    return text("log/%" PRIu64, number);
}

static void wake_daemon(void)
{
    if (suspended)
        OK(kill(daemon_pid, SIGCONT));
    suspended = false;
    if (!daemon_pid)
        daemon_pid = DAEMON("--state", scratch_file("state"), "--save-interval", "forever",
                            "--config", scratch_file("conf"));
    OK(snapbus_reader_reopen(reader));
}

static const struct snapbus_item *on_bus(uint64_t number)
{
    return snapbus_snapshot_find(snapshot, key_of(number));
}

/* None is doubled or out of order, none that failed is there, and no durable one is missing. */
static void check_bus(void)
{
    OK(snapbus_snapshot_refresh(snapshot));
    uint64_t last_generation[STEPS + PRODUCERS] = {0};
    for (uint64_t number = 1; number <= commit_count; number++) {
        const struct commit *commit = &commits[number];
        const struct snapbus_item *item = on_bus(number);
        if (commit->durable)
            CHECK(item);
        if (!item)
            continue;
        CHECK(commit->told != NO);
        EQ(item->info.version, item->info.first_version);
        CHECK(item->info.generation > last_generation[commit->session]);
        last_generation[commit->session] = item->info.generation;
    }
}

/* Each swap on the bus has replaced the value of the swap before it. */
static void check_swaps(void)
{
    uint64_t value = 0;
    for (uint64_t number = 1; number <= commit_count; number++) {
        if (commits[number].kind != SWAP || !on_bus(number))
            continue;
        EQ(commits[number].replaces, value);
        value = number;
    }
}

static void check_file(const struct producer *producer)
{
    struct sb_contents contents;
    OK(sb_contents_read(&contents, scratch_file("state")));
    for (uint64_t number = 1; number <= commit_count; number++) {
        if (commits[number].session != producer->session || commits[number].told != YES)
            continue;
        CHECK(sb_keys_find(&contents.keys, key_of(number)));
        commits[number].durable = true;
    }
    sb_contents_deinit(&contents);
}

static void mark_refused(const struct producer *producer, uint64_t lost)
{
    for (uint64_t number = commit_count; lost; number--) {
        CHECK(number);
        if (commits[number].session == producer->session && commits[number].told != NO) {
            commits[number].told = NO;
            lost--;
        }
    }
}

/* The producer has been told everything. So each missing commit must have been reported, and a
 * report must have had a reason. */
static void check_told(struct producer *producer)
{
    check_bus();
    uint64_t missing = 0;
    for (uint64_t number = 1; number <= commit_count; number++) {
        struct commit *commit = &commits[number];
        if (commit->session != producer->session || commit->told == NO)
            continue;
        missing += !on_bus(number);
        commit->told = on_bus(number) ? YES : NO;
    }
    CHECK(missing <= producer->excused);
    EQ(missing != 0, producer->excused != 0);
    producer->excused = 0;
}

/* Flushes until there is nothing more to hear. Returns false if the daemon did not answer. */
static bool flush(struct producer *producer, bool durable)
{
    for (;;) {
        uint64_t lost;
        int r = snapbus_flush(producer->writer, durable ? SNAPBUS_DURABLE : 0, &lost);
        if (r == -ETIMEDOUT || r == -ENOTCONN) {
            met.timeouts++;
            return false;
        }
        if (r == -ECONNRESET) {
            producer->excused += lost;
            met.losses++;
            continue;
        }
        mark_refused(producer, lost);
        met.refusals += lost != 0;
        if (r == -ENOSPC || r == -ECANCELED || r == -EBUSY || r == -EPERM)
            continue;
        if (r == -EKEYREVOKED)
            CHECK(producer->fenced != NO);
        else
            OK(r);
        check_told(producer);
        if (r == 0 && durable)
            check_file(producer);
        return true;
    }
}

static void settle(struct producer *producer)
{
    wake_daemon();
    AWAIT(flush(producer, false));
}

static void start_session(struct producer *producer)
{
    static int sessions;
    *producer = (struct producer){.session = sessions++};
    AWAIT(snapbus_writer_connect(
              NULL, OPTIONS(connect, .timeout_ns = 10 * SB_MILLISECOND, .ring_size = RING_SIZE),
              &producer->writer) == 0);
}

static void replace_session(struct producer *producer)
{
    settle(producer);
    snapbus_writer_close(producer->writer);
    start_session(producer);
}

/* Ends the open frame with the commit's own key. */
static int commit(struct producer *producer, enum kind kind, size_t size)
{
    uint64_t number = ++commit_count;
    CHECK(number < COMMITS_MAX);
    OK(stage(producer->writer, key_of(number), size, number));
    int r = snapbus_commit(producer->writer);
    commits[number] = (struct commit){producer->session, kind, r == 0 ? YES : NO,
                                      .replaces = producer->seen_value};
    if (r == -EKEYREVOKED)
        CHECK(producer->fenced != NO);
    if (r != -ECONNRESET)
        return r;
    commits[number].told = MAYBE;
    settle(producer);
    return commits[number].told == YES ? 0 : r;
}

static void commit_a_burst(struct producer *producer)
{
    int r = 0;
    for (uint32_t left = 1 + below(40); r == 0 && left; left--) {
        /* Now and then a value that fits in no bus, or in no ring. */
        if (below(400) == 0)
            OK(stage(producer->writer, "huge", 9 << 20, 1));
        r = commit(producer, PLAIN, below(20) ? 16 : 3 * RING_SIZE);
    }
}

static void read_swapped(struct producer *producer)
{
    snapbus_key *key = open_key(reader, "swapped");
    struct snapbus_info info = {0};
    uint64_t value = read_seed(key, &info);
    producer->seen_version = info.version;
    producer->seen_value = value == ABSENT ? 0 : value;
    release(key);
}

static void swap(struct producer *producer)
{
    if (below(2))
        read_swapped(producer);
    OK(snapbus_expect(producer->writer, "swapped", producer->seen_version));
    OK(stage(producer->writer, "swapped", 16, commit_count + 1));
    met.conflicts += commit(producer, SWAP, 16) == -ECANCELED;
}

static enum certainty another_holds(const struct producer *producer)
{
    enum certainty most = NO;
    for (struct producer *other = producers; other < producers + PRODUCERS; other++)
        if (other != producer)
            most = SB_MAX(most, other->holds);
    return most;
}

static void note_grant(struct producer *producer)
{
    for (struct producer *other = producers; other < producers + PRODUCERS; other++) {
        if (other == producer)
            continue;
        met.fences += other->holds == YES;
        other->fenced = SB_MAX(other->fenced, other->holds);
        if (other->holds == YES)
            other->holds = NO;
    }
    producer->holds = YES;
    claims_are_saved = false;
}

static void use_claimed_keys(struct producer *producer, enum kind kind)
{
    if (kind != CLAIMED_WRITE)
        OK(snapbus_claim(producer->writer, "arm/*", kind == TAKE_OVER ? SNAPBUS_TAKE_OVER : 0));
    /* The expectation only makes the commit wait for its outcome. */
    OK(snapbus_expect(producer->writer, "absent", 0));
    OK(stage(producer->writer, "arm/target", 16, 1));
    int r = commit(producer, kind, 16);
    if (r == -EBUSY || r == -EPERM)
        CHECK(another_holds(producer) != NO);
    if (r < 0)
        return;
    CHECK(producer->fenced != YES);
    if (kind != TAKE_OVER)
        CHECK(another_holds(producer) != YES);
    if (kind != CLAIMED_WRITE)
        note_grant(producer);
}

static void end_daemon(bool cleanly)
{
    if (!daemon_pid)
        return;
    if (cleanly)
        stop_daemon(daemon_pid);
    else
        crash(daemon_pid);
    daemon_pid = 0;
    suspended = false;
    claims_are_saved |= cleanly;
}

static void lose_bus(void)
{
    end_daemon(below(3) == 0);
    OK(snapbus_remove(NULL));
    /* Grants that were not saved count again only as their holders return. */
    for (struct producer *each = producers; !claims_are_saved && each < producers + PRODUCERS;
         each++) {
        if (each->holds != NO || each->fenced != NO) {
            each->holds = MAYBE;
            each->fenced = MAYBE;
        }
    }
    wake_daemon();
}

/* The daemon may end at any moment of it. */
static void begin_resize(void)
{
    const char *settings = text("size = %uK\n", (32 << 10) + 64 * below(16));
    if (daemon_pid)
        reload(daemon_pid, settings);
    else
        configure(settings);
}

static void disturb_daemon(void)
{
    uint32_t choice = below(8);
    if (below(2))
        begin_resize();
    if (choice < 2) {
        end_daemon(choice);
    } else if (choice < 4) {
        end_daemon(choice % 2);
        wake_daemon();
    } else if (choice < 6) {
        lose_bus();
    } else if (daemon_pid && !suspended) {
        suspend(daemon_pid);
        suspended = true;
    }
}

static void step(void)
{
    struct producer *producer = &producers[below(PRODUCERS)];
    uint32_t choice = below(100);
    if (choice < 30)
        commit_a_burst(producer);
    else if (choice < 45)
        swap(producer);
    else if (choice < 65)
        use_claimed_keys(producer, FREE_CLAIM + below(3));
    else if (choice < 85)
        flush(producer, choice < 70);
    else if (choice < 90 || producer->fenced == YES)
        replace_session(producer);
    else if (choice < 93)
        begin_resize();
    else
        wake_daemon();
    /* Straight after a burst, the daemon is often in the middle of it. */
    if (below(choice < 30 ? 3 : 12) == 0)
        disturb_daemon();
}

static void run(uint64_t seed)
{
    random_state = seed;
    configure("size = 32M\n");
    reader = READER(SNAPBUS_LAZY | SNAPBUS_FOLLOW);
    snapshot = SNAPSHOT(reader, "log/*");
    wake_daemon();
    for (int i = 0; i < PRODUCERS; i++)
        start_session(&producers[i]);
    for (int i = 0; i < STEPS; i++) {
        step();
        check_bus();
        check_swaps();
    }
    for (int i = 0; i < PRODUCERS; i++) {
        settle(&producers[i]);
        snapbus_writer_close(producers[i].writer);
    }
    CHECK(met.timeouts);
    CHECK(met.refusals);
    CHECK(met.losses);
    CHECK(met.conflicts);
    CHECK(met.fences);
}

/* $SNAPBUS_TEST_SEED moves both to other seeds. */
static uint64_t first_seed(void)
{
    const char *given = getenv("SNAPBUS_TEST_SEED");
    return given ? 2 * strtoull(given, NULL, 10) : 0;
}

Test(sessions, what_producers_are_told_agrees_with_the_bus_and_the_file)
{
    run(first_seed() + 1);
}

Test(sessions, what_producers_are_told_agrees_with_the_bus_and_the_file_for_a_second_seed)
{
    run(first_seed() + 2);
}
