/* soak SECONDS LEAST_KILLS: ends writers, daemons, producers and readers at random.
 *
 * Four buses: one has an owner, one a daemon that is killed or stopped, one a daemon whose bus is
 * then removed and restored from its file, and one a daemon that is spared, so that its leaks would
 * show. Each also has readers that are spared, and must keep advancing. The daemons that keep their
 * bus are resized, and the producer of the restored bus makes durable flushes.
 */
#include "support/ledger.h"
#include "support/process.h"

enum { OWNED, SERVED, RESTORED, STEADY, BUSES, GROUPS = 60, LEAK_KIB = 1024 };

static const char *const bus_names[BUSES] = {"owned", "served", "restored", "steady"};
static _Atomic uint64_t *progress; /* of each bus's snapshots, and then of its feed */
static struct {
    _Atomic uint64_t generation; /* that the last of them has vouched for */
    _Atomic uint64_t count;
} * durable_flushes;
static int bus;
static int clean_restarts;
static int restores;
static int resizes;

static void flush_durably(snapbus_writer *writer, snapbus_key *total)
{
    struct snapbus_info info;
    OK(snapbus_flush(writer, 0, NULL));
    CHECK(read_seed(total, &info) != ABSENT);
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    durable_flushes->generation = info.generation;
    durable_flushes->count++;
}

static void write_ledger(void)
{
    static struct ledger ledger;
    snapbus_writer *writer = bus == OWNED ? OWN() : CONNECT(SNAPBUS_LAZY, .ring_size = 8192);
    OK(ledger_init(&ledger, writer, "l/", GROUPS, LEDGER_CHURN));
    snapbus_key *total = bus == RESTORED ? open_key(READER(), "l/total") : NULL;
    for (unsigned i = 0;; i++) {
        OK(ledger_step(&ledger));
        if (total && i % 1024 == 100)
            flush_durably(writer, total);
        if (i % 256 == 0)
            usleep(200);
    }
}

static void follow(bool spared)
{
    static struct audit audit;
    snapbus_reader *reader = READER(SNAPBUS_FOLLOW);
    snapbus_watch *watch = WATCH(reader, "l/*", getpid() % 2 ? SNAPBUS_POLLABLE : 0,
                                 .interval_ns = 300 * SB_MICROSECOND);
    snapbus_key *key = open_key(reader, "l/0/0");
    audit.snapshot = SNAPSHOT(reader, "l/*");
    for (uint64_t version = 0;;) {
        struct snapbus_info info;
        CHECK(snapbus_watch_wait(watch, PATIENCE_NS) > 0);
        if (audit_step(&audit) && spared)
            progress[bus]++;
        const struct snapbus_item *item = snapbus_snapshot_find(audit.snapshot, "l/0/0");
        CHECK(!item || item->info.version >= version);
        if (read_seed(key, &info) != ABSENT) {
            CHECK(info.version >= SB_MAX(version, audit.versions[0][0]));
            version = info.version;
        }
    }
}

static void follow_by_feed(void)
{
    static struct feed_audit audit;
    audit.feed = FEED(READER(SNAPBUS_FOLLOW), "l/*", bus == SERVED ? SNAPBUS_POLLABLE : 0);
    for (;; progress[BUSES + bus]++)
        feed_audit_step(&audit, GROUPS);
}

/* Through any restore, a key's version never falls, and never names another value. */
static void follow_restores(void)
{
    snapbus_reader *reader = READER();
    snapbus_key *key = open_key(reader, "l/total");
    uint64_t version = 0;
    for (uint64_t seed = 0;; usleep(500)) {
        char value[16];
        struct snapbus_info info;
        int r = snapbus_read(key, value, sizeof value, &info);
        if (r == -ESTALE)
            snapbus_reader_reopen(reader);
        if (r == -ESTALE || r == -ENOENT || r == -EAGAIN)
            continue;
        OK(r);
        uint64_t found = payload_check(value, info.size);
        CHECK(info.version >= version);
        CHECK(info.version > version || found == seed);
        progress[bus] += info.version > version;
        version = info.version;
        seed = found;
    }
}

static void follow_briefly(void)
{
    follow(false);
}

static void follow_steadily(void)
{
    follow(true);
}

static struct role {
    int bus;
    void (*body)(void); /* NULL for the daemon */
    bool spared;
    pid_t pid;
    int descriptors;
    int64_t memory_kib;
} roles[] = {
    {STEADY, NULL, true},
    {SERVED, NULL},
    {RESTORED, NULL},
    {OWNED, write_ledger},
    {RESTORED, write_ledger},
    {SERVED, write_ledger},
    {STEADY, write_ledger},
    {OWNED, follow_briefly},
    {SERVED, follow_briefly},
    {STEADY, follow_briefly},
    {OWNED, follow_steadily, true},
    {SERVED, follow_steadily, true},
    {STEADY, follow_steadily, true},
    {OWNED, follow_by_feed, true},
    {SERVED, follow_by_feed, true},
    {RESTORED, follow_restores, true},
};

static void start_role(struct role *role)
{
    bus = role->bus;
    OK(setenv("SNAPBUS_BUS", bus_names[bus], 1));
    if (role->body)
        role->pid = start(role->body);
    else if (bus == RESTORED)
        role->pid = DAEMON("--state", scratch_file("state"), "--save-interval", "20ms");
    else
        role->pid = LAUNCH("--config", scratch_file("conf"));
}

static uint64_t audit_once(void)
{
    static struct audit audit;
    snapbus_reader *reader = READER();
    audit = (struct audit){SNAPSHOT(reader, "l/*")};
    audit_step(&audit);
    uint64_t generation = snapbus_snapshot_generation(audit.snapshot);
    release_all();
    return generation;
}

/* As at a reboot, the producer ends too. After a clean stop, nothing is lost. */
static void restore(struct role *daemon, bool is_clean)
{
    struct role *producer = roles;
    while (producer->bus != RESTORED || producer->body != write_ledger)
        producer++;
    OK(setenv("SNAPBUS_BUS", bus_names[RESTORED], 1));
    if (is_clean)
        stop_daemon(daemon->pid);
    else
        crash(daemon->pid);
    crash(producer->pid);
    uint64_t before = audit_once();
    OK(snapbus_remove(NULL));
    start_role(daemon);
    uint64_t after = audit_once();
    CHECK(is_clean ? after == before : after <= before);
    CHECK(after >= durable_flushes->generation);
    start_role(producer);
    restores++;
}

static void replace(struct role *role, bool is_clean)
{
    if (role->bus == RESTORED && !role->body) {
        restore(role, is_clean);
        return;
    }
    OK(setenv("SNAPBUS_BUS", bus_names[role->bus], 1));
    if (is_clean && !role->body) {
        stop_daemon(await_writer(role->pid));
        clean_restarts++;
    } else {
        crash(role->pid);
    }
    start_role(role);
}

/* The daemons share one file of settings, so the next one to start resizes its bus too. */
static void resize(const struct role *daemon)
{
    static const char *const settings[] = {"size = 48M\nmax-slots = 4096\n",
                                           "size = 64M\nmax-slots = 1024\n"};
    OK(setenv("SNAPBUS_BUS", bus_names[daemon->bus], 1));
    await_writer(daemon->pid);
    bool is_small = status_of(READER(SNAPBUS_FOLLOW)).size == 48 << 20;
    release_all();
    resize_bus(daemon->pid, settings[is_small]);
    resizes++;
}

static void await_progress(void)
{
    for (int i = 0; i <= BUSES + SERVED; i++) {
        uint64_t before = progress[i];
        AWAIT(progress[i] > before + 20);
    }
}

static int kill_for(int64_t span_ns)
{
    static uint64_t random = 5;
    int kills = 0;
    for (int64_t end_ns = sb_now_ns() + span_ns; sb_now_ns() < end_ns;) {
        struct role *role = &roles[random_below(&random, SB_COUNT(roles))];
        if (role->spared)
            continue;
        usleep(random_below(&random, 1U << random_below(&random, 16)));
        replace(role, random_below(&random, 2));
        if (random_below(&random, 16) == 0)
            resize(&roles[random_below(&random, 2)]);
        if (++kills % 100 == 0)
            await_progress();
    }
    await_progress();
    return kills;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int64_t span_ns = strtol(argv[1], NULL, 10) * SB_SECOND;
    const char *directory = make_scratch("/dev/shm");
    progress = shared_memory((size_t)2 * BUSES * sizeof *progress);
    durable_flushes = shared_memory(sizeof *durable_flushes);
    configure("size = 32M\n");
    for (struct role *role = roles; role < roles + SB_COUNT(roles); role++) {
        start_role(role);
        if (role < roles + BUSES)
            await_writer(role->pid);
    }
    await_progress(); /* so the state file has something */
    OK(setenv("SNAPBUS_BUS", bus_names[RESTORED], 1));
    AWAIT(access(scratch_file("state"), F_OK) == 0);
    int kills = kill_for(span_ns / 4);
    for (struct role *role = roles; role < roles + SB_COUNT(roles); role++) {
        role->descriptors = count_descriptors(role->pid);
        role->memory_kib = process_figure(role->pid, "RssAnon:");
    }
    kills += kill_for(span_ns - span_ns / 4);
    for (struct role *role = roles + SB_COUNT(roles); role-- > roles;) {
        /* The watch of a brief reader takes the daemon one descriptor or two. */
        AWAIT(!role->spared || count_descriptors(role->pid) <= role->descriptors + 2);
        CHECK(!role->spared || process_figure(role->pid, "RssAnon:") < role->memory_kib + LEAK_KIB);
        crash(role->pid);
    }
    for (bus = 0; bus < BUSES; bus++) {
        OK(setenv("SNAPBUS_BUS", bus_names[bus], 1));
        erase(OWN(), "*");
        struct snapbus_status status = status_of(READER());
        EQ(status.used, sb_geometry((uint32_t)status.max_slots).heap_offset);
        printf("bus %s: %" PRIu64 " commits, %" PRIu64 " writers, %" PRIu64 " steady snapshots\n",
               bus_names[bus], status.generation, status.epoch, progress[bus]);
    }
    release_all();
    remove_tree(directory);
    printf("%d ends, with %d clean restarts and %d restores\n", kills, clean_restarts, restores);
    printf("%d resizes, %" PRIu64 " durable flushes\n", resizes, durable_flushes->count);
    CHECK(resizes > 0);
    CHECK(durable_flushes->count > 0);
    CHECK(kills >= strtol(argv[2], NULL, 10));
    return 0;
}
