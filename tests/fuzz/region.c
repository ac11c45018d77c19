/* Damage to a real region, which is then read, followed by feeds, and taken over. The input's first
 * byte picks the region. The rest is a list of patches, each an index into the region's words that
 * are not zero, a distance from that, and a new byte. */
#include "fuzz.h"

#include <fcntl.h>

#include "support/inspect.h"
#include "writer/writer.h"

enum { MOST_BYTES = 264 << 10, MOST_EVENTS = 10000 };

enum kind {
    YOUNG,      /* its log has descriptions of each kind, a marker and a value that is only named */
    WRAPPED,    /* its log has the same after a lap, with a commit across the log's end */
    UNFINISHED, /* its writer has died just after the commit point of one small put */
    OLD,        /* format 1 */
    KINDS,
};

static struct original {
    uint64_t words[MOST_BYTES / 8];
    size_t size;
    uint32_t places[MOST_BYTES / 8];
    size_t place_count;
} originals[KINDS];

/* A snapshot takes a second to give up on some kinds of damage. So a reader's clock runs fast. */
static bool is_reading;
static time_t skipped_seconds;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    int r = __real_clock_gettime(clock, now);
    if (is_reading && clock == CLOCK_MONOTONIC)
        now->tv_sec += ++skipped_seconds;
    return r;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void load(struct original *original, int fd)
{
    original->size = (size_t)OK(pread(fd, original->words, sizeof original->words, 0));
    for (uint32_t i = 0; i < original->size / 8; i++)
        if (original->words[i])
            original->places[original->place_count++] = 8 * i;
}

static void put_sized(snapbus_writer *writer, const char *key, size_t size)
{
    OK(stage(writer, key, size, size));
    OK(snapbus_commit(writer));
}

static void commit_each_kind(snapbus_writer *writer)
{
    for (int i = 0; i < 8; i++)
        OK(stage(writer, text("marked/%080d", i), 8, 1));
    OK(snapbus_commit(writer));
    for (size_t i = 0; i < 7; i++)
        put_sized(writer, text("k%zu", i % 5), 24 + 16 * i);
    put_sized(writer, "k0", 600);
    erase(writer, "k1");
    snapbus_slot *slot = DECLARE(writer, "k4", "u64");
    OK(stage_payload(slot, 8, 1));
    OK(snapbus_commit(writer));
    release(slot);
    slot = DECLARE(writer, "k4", "u64", .max_age_ns = SB_SECOND);
    OK(stage_payload(slot, 8, 2));
    put_sized(writer, "k3", 24);
    release(slot);
}

static void log_without_showing(struct sb_store *store)
{
    struct sb_key_state *state = sb_store_find(store, sb_pattern_of_key("k2", 2));
    struct sb_change_head head = {sb_store_entry(store, state) << 8 | SB_CHANGE_HAS_VALUE, 8,
                                  state->version + 1, 1};
    sb_log_begin(&store->log, &store->region, SB_ONE_PUT_HEADS + head.size);
    sb_log_add(&store->log, &store->region, &head, sizeof head);
    sb_log_add(&store->log, &store->region, "8 bytes", head.size);
    sb_log_finish(&store->log, &store->region,
                  (struct sb_commit_head){store->generation + 1, .time_ns = 1});
}

static void make_original(enum kind kind)
{
    snapbus_writer *writer;
    OK(sb_writer_open_unserved(
        NULL, OPTIONS(writer, .size = 32 << 10, .max_slots = 16, .log_size = SB_LOG_LEAST),
        &writer));
    while (kind == WRAPPED && writer->store.log.end < SB_LOG_LEAST - SB_LINE)
        put_sized(writer, "k2", 8);
    if (kind == WRAPPED)
        put_sized(writer, "k2", 200);
    commit_each_kind(writer);
    if (kind == UNFINISHED)
        log_without_showing(&writer->store);
    OK(sb_host_listen(writer->host));
    load(&originals[kind], writer->host->fd);
    finish_bus(writer);
}

static void make_originals(void)
{
    for (enum kind kind = YOUNG; kind < OLD; kind++)
        make_original(kind);
    int fd = OK(open(FORMAT_1, O_RDONLY | O_CLOEXEC));
    load(&originals[OLD], fd);
    close(fd);
}

static void read_keys(snapbus_reader *reader)
{
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    snapbus_key *key = open_key(reader, "k2");
    struct snapbus_info info = {0};
    char value[256];
    snapbus_reader_status(reader, &(struct snapbus_status){sizeof(struct snapbus_status)});
    bool is_intact = inspect_integrity(reader) >= 0;
    if (snapbus_snapshot_refresh(snapshot) >= 0 && is_intact)
        for (size_t i = 0; i < snapbus_snapshot_count(snapshot); i++)
            check_printing(snapbus_snapshot_item(snapshot, i));
    if (snapbus_read(key, value, sizeof value, &info) == 0) {
        snapbus_read_version(key, info.version - 1, value, sizeof value, NULL);
        snapbus_read_at(key, info.time_ns, value, sizeof value, NULL);
        snapbus_read_newer(key, info.version - 1, value, sizeof value, NULL);
    }
    release(key);
    release(snapshot);
}

/* Touches all that an event points to. */
static void check_event(const struct snapbus_event *event)
{
    if (event->key) {
        CHECK(strlen(event->key) <= SNAPBUS_KEY_MAX);
        CHECK(strlen(event->type) <= SNAPBUS_TYPE_MAX);
    }
    if (event->kind == SNAPBUS_EVENT_PUT)
        CHECK(memchr(event->value, 0, (size_t)event->info.size + 1));
}

/* Returns 0 at the log's end, or the failure. */
static int follow(snapbus_reader *reader, const char *pattern, uint32_t from, uint64_t generation)
{
    snapbus_feed *feed;
    const struct snapbus_event *event;
    int r = snapbus_feed_open(reader, &pattern, 1,
                              OPTIONS(feed, .from = from, .generation = generation), &feed);
    if (r < 0)
        return r;
    for (int events = 0; (r = snapbus_feed_next(feed, &event, 0)) > 0; events++) {
        CHECK(events < MOST_EVENTS);
        check_event(event);
    }
    snapbus_feed_close(feed);
    return r;
}

/* -EAGAIN is for a feed that is ahead of snapshots, as it is after an unfinished commit. */
static void check_outcome(int r, bool is_damaged)
{
    if (!is_damaged || (r != -EBADMSG && r != -EAGAIN))
        OK(r);
}

static void follow_from_each_start(snapbus_reader *reader, bool is_damaged)
{
    struct snapbus_status status = {.struct_size = sizeof status};
    snapbus_reader_status(reader, &status);
    uint64_t generations[] = {0, status.generation - 6, status.generation + 1};
    check_outcome(follow(reader, "*", SNAPBUS_FROM_STATE, 0), is_damaged);
    check_outcome(follow(reader, "k2", SNAPBUS_FROM_NOW, 0), is_damaged);
    check_outcome(follow(reader, "*", SNAPBUS_FROM_OLDEST, 0), is_damaged);
    for (size_t i = 0; i < SB_COUNT(generations); i++)
        check_outcome(follow(reader, "k*", SNAPBUS_FROM_GENERATION, generations[i]), is_damaged);
}

static void read_everything(bool is_damaged)
{
    snapbus_reader *reader;
    if (snapbus_reader_open(NULL, NULL, &reader) < 0)
        return;
    is_reading = true;
    skipped_seconds = 0;
    read_keys(reader);
    follow_from_each_start(reader, is_damaged);
    is_reading = false;
    snapbus_reader_close(reader);
}

static int take_over(void)
{
    snapbus_writer *writer;
    int r = sb_writer_open_unserved(NULL, OPTIONS(writer, .log_size = SB_LOG_LEAST), &writer);
    if (r < 0)
        return r;
    stage(writer, "k2", 512, 1);
    stage(writer, "new", 24, 1);
    snapbus_delete(writer, "k3");
    snapbus_commit(writer);
    stage(writer, "new", 24, 2);
    snapbus_commit(writer);
    snapbus_writer_close(writer);
    return 0;
}

static void write_damaged(const struct original *original, const uint8_t *data, size_t size)
{
    int fd = OK(open(bus_file(""), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    EQ(write(fd, original->words, original->size), original->size);
    for (; size >= 4; data += 4, size -= 4) {
        uint32_t place = original->places[(data[0] | data[1] << 8) % original->place_count];
        EQ(pwrite(fd, data + 3, 1, place + data[2] % 32), 1);
    }
    if (size == 3)
        OK(ftruncate(fd, data[0] << 8 | data[1]));
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!originals[0].size)
        make_originals();
    if (!size)
        return 0;
    bool is_damaged = size > 3;
    write_damaged(&originals[data[0] % KINDS], data + 1, size - 1);
    read_everything(is_damaged);
    int r = take_over();
    /* Damage can also spell a newer format, another size of the log, or a writer that lives. */
    if (!is_damaged || (r != -EBADMSG && r != -EPROTONOSUPPORT && r != -EEXIST && r != -EBUSY))
        OK(r);
    if (r == 0)
        read_everything(is_damaged);
    unlink(bus_file(""));
    return 0;
}
