/* A writer and a reader on a small region: values, frames, growth, new types, deletion, aborts, the
 * writer's death, and a log that laps a snapshot or a feed. */
#include <setjmp.h>
#include <sys/mman.h>

#include "reader/reader.h"
#include "scenario.h"

enum { KEYS = 4, GENERATIONS = 32, WORDS = 5, HEAP_BYTES = 3072 };

static const char *const names[KEYS] = {"k/a", "k/b", "k/c", "k/d"};
static struct sb_region region;
static int region_fd;
static snapbus_writer *writer;
static snapbus_slot *open_slot;
static snapbus_reader reader;

/* For each generation and key: the generation that wrote its value, or 0 if it is absent. */
static uint64_t written_by[GENERATIONS][KEYS];

static void take_over(void)
{
    if (writer)
        writer->store.region.header = NULL;
    snapbus_writer_close(writer);
    writer = calloc(1, sizeof *writer);
    writer->store.region = region;
    OK(sb_store_init(&writer->store, region_fd, "the region"));
}

static uint64_t word_of(uint64_t generation, unsigned key)
{
    return generation << 8 | key;
}

/* `puts` and `deletes` have a bit for each key. A `varied` frame can change types and sizes, or
 * abort. */
static void write_frame(unsigned puts, unsigned deletes, bool varied)
{
    uint64_t generation = writer->store.generation + 1;
    uint64_t *keys = memcpy(written_by[generation], written_by[generation - 1], sizeof *written_by);
    for (unsigned key = 0; key < KEYS; key++) {
        if (deletes >> key & 1) {
            keys[key] = 0;
            OK(snapbus_delete(writer, names[key]));
        }
        if (!(puts >> key & 1))
            continue;
        uint64_t value[WORDS];
        for (int i = 0; i < WORDS; i++)
            value[i] = word_of(generation, key);
        keys[key] = generation;
        const char *type = varied && !weak_random(4) ? "text" : "bytes";
        size_t size = varied && !weak_random(4) ? sizeof value : 16U << weak_random(2);
        OK(snapbus_declare(writer, names[key], type, OPTIONS(slot, .depth = 2), &open_slot));
        if (puts == 1U << key && !deletes)
            OK(snapbus_publish(open_slot, value, size));
        else
            OK(snapbus_stage(open_slot, value, size));
        snapbus_slot_close(open_slot);
        open_slot = NULL;
    }
    if (varied && !weak_random(8))
        snapbus_abort(writer);
    else
        OK(snapbus_commit(writer));
}

static void set_up(unsigned keys, uint64_t log_size)
{
    static void *new_region;
    struct sb_measures measures = {sb_geometry(KEYS).heap_offset + 4096, KEYS, SB_LOG_LEAST};
    uint64_t size = measures.size + sb_size_on_top(measures.log_size);
    if (!new_region) {
        prepare_process();
        region_fd = OK(memfd_create("region", 0));
        OK(sb_region_create(&region, region_fd, measures, 0));
        OK(sb_region_back(&region, region_fd, size));
        new_region = memcpy(malloc(size), region.header, size);
    }
    memcpy(region.header, new_region, size);
    region.log_size = log_size;
    take_over();
    write_frame(keys, 0, false);
    reader = (snapbus_reader){.mapping = 1, .region = region};
    share_region(&region, HEAP_BYTES);
}

static jmp_buf death;

static void die(void)
{
    longjmp(death, 1);
}

static void write_and_perhaps_die(int frames, void (*write_one)(void))
{
    static int written;
    written = 0;
    weak_set_fuse(weak_random(2) ? 1 + weak_random(30 * (unsigned)frames) : 0, die);
    if (setjmp(death)) {
        free(open_slot);
        open_slot = NULL;
        /* The kernel puts the end of one process before the lock of the next. */
        weak_fence(&(struct weak_site){"", 0, memory_order_seq_cst});
        take_over();
    }
    while (written++ < frames)
        write_one();
    weak_set_fuse(0, NULL);
}

/* What the reader has seen. It must never go back. */
static struct {
    snapbus_key *keys[KEYS];
    uint64_t versions[KEYS];
    uint64_t generation;
} seen;

static uint64_t latest_generation(void)
{
    return *(const volatile uint64_t *)&region.header->generation;
}

/* The first committed generation, from the one seen on, at which the key had that value. */
static uint64_t find_generation(unsigned key, uint64_t writing)
{
    uint64_t generation = seen.generation;
    while (generation <= latest_generation() && written_by[generation][key] != writing)
        generation++;
    CHECK(generation <= latest_generation());
    return generation;
}

static void check_value(unsigned key, const uint64_t *value, const struct snapbus_info *info)
{
    CHECK(info->size >= 16);
    CHECK(info->generation <= latest_generation());
    EQ(written_by[info->generation][key], info->generation);
    for (unsigned i = 0; i < info->size / 8; i++)
        EQ(value[i], word_of(info->generation, key));
    CHECK(info->version >= seen.versions[key]);
    seen.versions[key] = info->version;
}

static int borrow(snapbus_key *key, uint64_t version, uint64_t *value, struct snapbus_info *info)
{
    const void *borrowed;
    int r = snapbus_borrow(key, version, &borrowed, info);
    if (r <= 0)
        return r;
    memcpy(value, borrowed, info->size);
    return snapbus_borrow_check(key) == 0;
}

static void read_key(unsigned key)
{
    snapbus_key *handle = seen.keys[key];
    uint64_t value[2 * WORDS + 2];
    struct snapbus_info info;
    unsigned way = weak_random(5);
    int r;
    if (way < 2)
        r = snapbus_read(handle, value, way ? 32 : sizeof value, &info);
    else if (way < 4)
        r = snapbus_read_newer(handle, seen.versions[key], value, sizeof value, &info);
    else
        r = borrow(handle, seen.versions[key], value, &info);
    if (r == -ENOENT)
        find_generation(key, 0);
    /* The key was deleted during the copy. */
    if (r == -EAGAIN && (way == 2 || way == 3))
        return;
    if (r == -ENOENT || r == -EMSGSIZE || (OK(r) == 0 && way >= 2))
        return;
    check_value(key, value, &info);
    seen.generation = find_generation(key, info.generation);
}

static void check_one_generation(const uint64_t writing[KEYS])
{
    while (seen.generation <= latest_generation() &&
           memcmp(writing, written_by[seen.generation], sizeof *written_by) != 0)
        seen.generation++;
    CHECK(seen.generation <= latest_generation());
}

static void refresh(snapbus_snapshot *snapshot)
{
    uint64_t writing[KEYS] = {0};
    OK(snapbus_snapshot_refresh(snapshot));
    for (unsigned key = 0; key < KEYS; key++) {
        const struct snapbus_item *item = snapbus_snapshot_find(snapshot, names[key]);
        if (!item)
            continue;
        check_value(key, item->value, &item->info);
        writing[key] = item->info.generation;
    }
    check_one_generation(writing);
}

static void read_many(struct snapbus_reading readings[KEYS])
{
    uint64_t writing[KEYS] = {0};
    uint64_t generation;
    OK(snapbus_read_many(readings, KEYS, &generation));
    for (unsigned key = 0; key < KEYS; key++) {
        if (readings[key].info.flags & SNAPBUS_DELETED)
            continue;
        check_value(key, readings[key].buffer, &readings[key].info);
        writing[key] = readings[key].info.generation;
    }
    check_one_generation(writing);
    CHECK(memcmp(writing, written_by[generation], sizeof writing) == 0);
}

/* Each turn reads one of the first `keys` keys, or with these odds in 4 all keys. */
static void read_in_turns(int turns, unsigned keys, unsigned odds_of_all)
{
    memset(&seen, 0, sizeof seen);
    seen.generation = 1;
    uint64_t values[KEYS][WORDS];
    struct snapbus_reading readings[KEYS];
    for (unsigned key = 0; key < KEYS; key++) {
        OK(snapbus_key_open(&reader, names[key], NULL, &seen.keys[key]));
        readings[key] = (struct snapbus_reading){
            .key = seen.keys[key], .buffer = values[key], .size = sizeof values[key]};
    }
    snapbus_snapshot *snapshots[2];
    OK(snapbus_snapshot_open(&reader, NULL, 0, NULL, &snapshots[0]));
    OK(snapbus_snapshot_open(&reader, names, KEYS, NULL, &snapshots[1]));
    for (int i = 0; i < turns; i++) {
        if (weak_random(4) >= odds_of_all)
            read_key(weak_random(keys));
        else if (weak_random(3))
            refresh(snapshots[weak_random(2)]);
        else
            read_many(readings);
    }
    for (unsigned key = 0; key < KEYS; key++)
        snapbus_key_close(seen.keys[key]);
    snapbus_snapshot_close(snapshots[0]);
    snapbus_snapshot_close(snapshots[1]);
}

static void set_up_cells(void)
{
    set_up(1, SMALL_LOG);
}

static void write_one_value(void)
{
    write_frame(1, 0, false);
}

static void write_cells(void)
{
    write_and_perhaps_die(6, write_one_value);
}

static void read_cells(void)
{
    read_in_turns(16, 1, 0);
}

const struct scenario cells_scenario = {"cells", set_up_cells, {write_cells, read_cells}};

static void set_up_frames(void)
{
    set_up(3, 2 * SMALL_LOG);
}

static void write_any_frame(void)
{
    write_frame(weak_random(8), weak_random(2) ? 0 : weak_random(8), true);
}

static void write_frames(void)
{
    write_and_perhaps_die(6, write_any_frame);
}

static void read_frames(void)
{
    read_in_turns(14, 3, 2);
}

const struct scenario frames_scenario = {"frames", set_up_frames, {write_frames, read_frames}};

static void set_up_laps(void)
{
    set_up((1U << KEYS) - 1, SMALL_LOG >> weak_random(2));
}

static void write_laps(void)
{
    for (int i = 0; i < 8; i++)
        write_frame(weak_random(2) ? 1U << weak_random(KEYS) : 1 + weak_random(15), 0, false);
}

static void read_laps(void)
{
    read_in_turns(20, 0, 4);
}

const struct scenario laps_scenario = {"laps", set_up_laps, {write_laps, read_laps}};

static void set_up_feeds(void)
{
    set_up(3, SMALL_LOG << weak_random(2));
}

static void write_value_or_frame(void)
{
    if (weak_random(2))
        write_frame(1U << weak_random(2), 0, false);
    else
        write_any_frame();
}

static void write_feeds(void)
{
    write_and_perhaps_die(10, write_value_or_frame);
}

/* What a feed's caller has. The feed covers all keys, so it has every generation or a gap. */
struct mirror {
    uint64_t writing[KEYS];
    uint64_t generation;
    bool may_jump;
};

static void apply(struct mirror *mirror, const struct snapbus_event *event)
{
    if (event->kind == SNAPBUS_EVENT_STATE)
        memset(mirror->writing, 0, sizeof mirror->writing);
    if (event->kind == SNAPBUS_EVENT_STATE || event->kind == SNAPBUS_EVENT_GAP)
        mirror->may_jump = true;
    if (!event->key)
        return;
    unsigned key = (unsigned)(event->key[2] - 'a');
    CHECK(key < KEYS);
    mirror->writing[key] = event->kind == SNAPBUS_EVENT_DELETE ? 0 : event->info.generation;
    for (unsigned i = 0; event->kind == SNAPBUS_EVENT_PUT && i < event->info.size / 8; i++)
        EQ(((const uint64_t *)event->value)[i], word_of(event->info.generation, key));
}

static void end_commit(struct mirror *mirror, uint64_t generation)
{
    CHECK(generation >= mirror->generation);
    if (!mirror->may_jump)
        EQ(generation, mirror->generation + 1);
    CHECK(memcmp(mirror->writing, written_by[generation], sizeof mirror->writing) == 0);
    mirror->generation = generation;
    mirror->may_jump = false;
}

static void read_feeds(void)
{
    struct mirror mirror = {0};
    snapbus_feed *feed;
    uint32_t from = weak_random(2) ? SNAPBUS_FROM_STATE : SNAPBUS_FROM_GENERATION;
    OK(snapbus_feed_open(&reader, NULL, 0, OPTIONS(feed, .from = from), &feed));
    for (int i = 0; i < 8; i++) {
        uint64_t shown = sb_region_generation(&region);
        const struct snapbus_event *event;
        int r;
        while ((r = snapbus_feed_next(feed, &event, 0)) > 0) {
            apply(&mirror, event);
            if (event->flags & SNAPBUS_ENDS_COMMIT)
                end_commit(&mirror, event->generation);
        }
        /* A lapped feed waits for snapshots to show its last commit. */
        if (r == -EAGAIN)
            continue;
        OK(r);
        CHECK(mirror.generation >= shown);
    }
    snapbus_feed_close(feed);
}

const struct scenario feeds_scenario = {"feeds", set_up_feeds, {write_feeds, read_feeds}};
