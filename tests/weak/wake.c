/* A watch that goes to sleep while its writer commits, deletes or ends, or while it is interrupted;
 * a feed that does so among the commits of other keys; and the table of watches, replaced while a
 * commit uses it. The model has no timeouts, so a wake that is lost is a failure. */
#include "feed/feed.h"
#include "owner/commit.h"
#include "reader/watch.h"
#include "scenario.h"

static snapbus_writer *writer;
static snapbus_slot *slot;
static snapbus_reader *reader;
static snapbus_key *key;
static snapbus_watch *watch;
static uint64_t last_value;
static enum { COMMIT, COME_AND_GO, INTERRUPT, END } event;
static uint64_t note; /* written before an interrupt, and read after it */

static void open_once(void)
{
    if (writer)
        return;
    writer = open_small_bus("bells");
    OK(snapbus_declare(writer, "k", "u64", OPTIONS(slot, .depth = 2), &slot));
    reader = read_small_bus("bells");
    OK(snapbus_key_open(reader, "k", NULL, &key));
    OK(snapbus_watch_open(reader, (const char *[]){"k"}, 1, NULL, &watch));
}

/* The region, and the bell of the one watch of "k". */
static void share_bus(const struct sb_store *owner, const snapbus_watch *watcher)
{
    const struct sb_row *row = sb_waker_find(&owner->waker, sb_pattern_of_key("k", 1));
    const struct sb_listener *listener;
    sb_atomic32 *bell = watcher->connection.bell;
    memcpy(&listener, &row->listeners, sizeof row->listeners);
    share_region(&owner->region, 768);
    weak_alias(watcher->reader->region.header, owner->region.header,
               watcher->reader->region.length);
    weak_share((const void *)bell, 8, 4);
    weak_share((const void *)sb_bell_note(bell, SB_BELL_GENERATION), 24, 8);
    weak_alias((const void *)listener->bell->word, (const void *)bell, 32);
}

static void set_up_bells(void)
{
    open_once();
    struct sb_host *host = writer->host;
    if (!host->announced)
        sb_host_announce(host);
    event = weak_random(16) ? weak_random(END) : END;
    if (event == COME_AND_GO)
        erase(writer, "k");
    else
        OK(snapbus_publish(slot, &last_value, sizeof last_value));
    while (snapbus_watch_wait(watch, 0) || !snapbus_watch_connected(watch))
        sb_host_dispatch(host);
    *watch->connection.bell = SB_BELL_IDLE;
    share_bus(&writer->store, watch);
    weak_share(&watch->interrupted, 1, 1);
    weak_share_exclusively(&note, sizeof note);
    last_value += 2;
}

static void cause_event(void)
{
    if (event == INTERRUPT) {
        weak_write(&note, sizeof note);
        snapbus_watch_interrupt(watch);
    } else if (event == END) {
        sb_host_withdraw(writer->host);
        sb_registry_wake_all(&writer->host->registry, (struct sb_ringing){0});
    } else {
        OK(snapbus_publish(slot, &(uint64_t){last_value - 1}, sizeof last_value));
        if (event == COMMIT)
            OK(snapbus_publish(slot, &last_value, sizeof last_value));
        else
            erase(writer, "k");
    }
}

static void await_event(void)
{
    uint64_t value = 0;
    if (event == INTERRUPT) {
        EQ(snapbus_watch_wait(watch, SNAPBUS_FOREVER), -EINTR);
        weak_read(&note, sizeof note);
    } else if (event == END) {
        EQ(snapbus_watch_wait(watch, SNAPBUS_FOREVER), SNAPBUS_WRITER_CHANGED);
    } else if (event == COMMIT) {
        while (OK(snapbus_read(key, &value, sizeof value, NULL)) == 0 && value != last_value)
            OK(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
    } else {
        for (unsigned looks = weak_random(8); looks && !value; looks--)
            snapbus_read(key, &value, sizeof value, NULL);
        while (snapbus_read(key, &value, sizeof value, NULL) == 0)
            OK(snapbus_watch_wait(watch, SNAPBUS_FOREVER));
    }
}

const struct scenario bells_scenario = {"bells", set_up_bells, {cause_event, await_event}};

enum { PUTS = 3 };

static struct {
    snapbus_writer *writer;
    snapbus_slot *own, *other;
    snapbus_feed *feed;
    uint64_t value; /* of "k", before the run */
} sleeper;

static void open_sleeper(void)
{
    sleeper.writer = open_small_bus("sleep");
    OK(snapbus_declare(sleeper.writer, "k", "u64", OPTIONS(slot, .depth = 2), &sleeper.own));
    OK(snapbus_declare(sleeper.writer, "o", "u64", OPTIONS(slot, .depth = 2), &sleeper.other));
    OK(snapbus_feed_open(read_small_bus("sleep"), (const char *[]){"k"}, 1,
                         OPTIONS(feed, SNAPBUS_POLLABLE), &sleeper.feed));
}

static void set_up_sleep(void)
{
    if (!sleeper.writer)
        open_sleeper();
    const struct snapbus_event *given;
    sleeper.value += PUTS;
    OK(snapbus_publish(sleeper.other, &sleeper.value, sizeof sleeper.value));
    OK(snapbus_publish(sleeper.own, &sleeper.value, sizeof sleeper.value));
    while (OK(snapbus_feed_next(sleeper.feed, &given, 0)) || !snapbus_feed_connected(sleeper.feed))
        sb_host_dispatch(sleeper.writer->host);
    share_bus(&sleeper.writer->store, sleeper.feed->watch);
}

/* Too few commits to lap the feed. */
static void put_among_others(void)
{
    for (uint64_t value = sleeper.value + 1; value <= sleeper.value + PUTS; value++) {
        for (unsigned others = weak_random(4); others; others--)
            OK(snapbus_publish(sleeper.other, &value, sizeof value));
        OK(snapbus_publish(sleeper.own, &value, sizeof value));
    }
}

/* A poll leaves the bell armed, and the next call passes over what the bell rules out. */
static void sleep_for_puts(void)
{
    for (uint64_t value = sleeper.value + 1; value <= sleeper.value + PUTS; value++) {
        const struct snapbus_event *given = NULL;
        for (unsigned polls = weak_random(4); polls && !given; polls--)
            OK(snapbus_feed_next(sleeper.feed, &given, 0));
        if (!given)
            EQ(snapbus_feed_next(sleeper.feed, &given, SNAPBUS_FOREVER), 1);
        EQ(given->kind, SNAPBUS_EVENT_PUT);
        EQ(*(const uint64_t *)given->value, value);
    }
}

const struct scenario sleep_scenario = {"sleep", set_up_sleep, {put_among_others, sleep_for_puts}};

static struct sb_store store;
static struct sb_waker *const waker = &store.waker;
static sb_atomic64 generation;
static uint32_t first_serial;
static bool commit_saw_table;
static bool watch_saw_commit;
static int threads_ended;

/* The first leaves during a run. The second joins its row, and the third brings a row. */
static const struct sb_pattern patterns[] = {{"k", 1, false}, {"k", 1, false}, {"k", 1, true}};
static struct {
    struct sb_listener listener;
    struct sb_bell bell;
    _Alignas(8) sb_atomic32 words[8];
    uint64_t memory; /* stands for all that a commit reads of the watch */
} watches[SB_COUNT(patterns)];

static void add_watch(size_t i)
{
    weak_write(&watches[i].memory, 8);
    watches[i].bell = (struct sb_bell){watches[i].words, -1};
    OK(sb_waker_add(&waker->rows, &watches[i].listener, patterns[i], &watches[i].bell, true));
}

static void set_up_tables(void)
{
    prepare_process();
    for (size_t i = 1; waker->serial && i < SB_COUNT(watches); i++)
        sb_waker_remove(waker, &watches[i].listener);
    add_watch(0);
    waker->sharing = SB_NOT_SHARED;
    sb_waker_publish(waker);
    waker->sharing = weak_random(2) ? SB_SHARED_BY_MEMBARRIER : SB_SHARED_BY_FENCES;
    first_serial = (uint32_t)waker->serial;
    generation = 0;
    threads_ended = 0;
    weak_share(waker, sizeof *waker, 8);
    weak_share(&watches[0].listener.row->listeners, 8, 8);
    weak_share(&generation, sizeof generation, 8);
    for (size_t i = 0; i < SB_COUNT(watches); i++)
        weak_share_exclusively(&watches[i].memory, 8);
}

static void end_thread(void)
{
    if (++threads_ended == WEAK_THREADS)
        CHECK(commit_saw_table || watch_saw_commit);
}

/* Returns whether it woke the second watch. */
static bool use_table(void)
{
    for (size_t i = 0; i < SB_COUNT(watches); i++)
        watches[i].words[0] = SB_BELL_EVENTFD;
    sb_waker_enter(waker);
    sb_row_wake(sb_waker_find(waker, patterns[0]), (struct sb_ringing){0});
    for (size_t i = 0; i < SB_COUNT(watches); i++)
        if (watches[i].words[0] == SB_BELL_IDLE)
            weak_read(&watches[i].memory, 8);
    sb_waker_leave(waker);
    return watches[1].words[0] == SB_BELL_IDLE;
}

static void commit_and_use_table(void)
{
    weak_store(&generation, 1, sizeof generation, NULL);
    commit_saw_table = false;
    if (sb_commit_may_be_watched(&store, first_serial)) {
        sb_commit_fence();
        commit_saw_table = use_table();
    }
    for (int i = 0; i < 3; i++)
        use_table();
    end_thread();
}

static void change_table(void)
{
    add_watch(1);
    sb_waker_publish(waker);
    /* The new watch has had its answer, and arms. */
    weak_fence(&(struct weak_site){"", 0, memory_order_seq_cst});
    watch_saw_commit = weak_load(&generation, sizeof generation, NULL);

    sb_waker_remove(waker, &watches[0].listener);
    sb_waker_publish(waker);
    weak_write(&watches[0].memory, 8);
    add_watch(2);
    end_thread();
}

const struct scenario tables_scenario = {
    "tables", set_up_tables, {commit_and_use_table, change_table}};
