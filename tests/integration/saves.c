/* Saves that append to the state file, and its compaction. */
#include <fcntl.h>
#include <sys/stat.h>

#include "stream/contents.h"
#include "stream/saves.h"
#include "support/ledger.h"
#include "support/suite.h"

SUITE(saves);

static struct stat state_file(void)
{
    struct stat file;
    OK(stat(scratch_file("state"), &file));
    return file;
}

static void put_durably(snapbus_writer *writer, const char *key, size_t size, uint64_t seed)
{
    OK(stage(writer, key, size, seed));
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
}

static void add_keys(snapbus_writer *writer, int count)
{
    for (int i = 0; i < count; i++)
        OK(stage(writer, text("other/%d", i), 64, (uint64_t)i));
    OK(snapbus_commit(writer));
}

Test(saves, a_durable_put_among_many_keys_appends_one_sector)
{
    pid_t daemon = DAEMON("--state", scratch_file("state"));
    add_keys(CONNECT(), 20000);
    stop_daemon(daemon);
    DAEMON("--state", scratch_file("state"));
    snapbus_writer *writer = CONNECT();
    put_durably(writer, "k", 8, 0);
    struct stat before = state_file();
    for (uint64_t seed = 1; seed <= 80; seed++)
        put_durably(writer, "k", 8, seed);
    EQ(state_file().st_ino, before.st_ino);
    CHECK(llabs(state_file().st_size - before.st_size - 80LL * SB_SECTOR) <= 4096);
}

static void check_file_equals_bus(snapbus_snapshot *snapshot)
{
    struct sb_contents file;
    OK(sb_contents_read(&file, scratch_file("state")));
    OK(snapbus_snapshot_refresh(snapshot));
    EQ(file.mark.generation, snapbus_snapshot_bus_generation(snapshot));
    EQ(file.keys.count, snapbus_snapshot_count(snapshot));
    for (size_t i = 0; i < file.keys.count; i++) {
        const struct snapbus_item *item = snapbus_snapshot_item(snapshot, i);
        const struct sb_kept *kept = sb_keys_find(&file.keys, item->key);
        CHECK(kept);
        TEXT_EQ(kept->item.type, item->type);
        EQ(kept->item.info.version, item->info.version);
        EQ(kept->item.info.size, item->info.size);
        EQ(memcmp(kept->item.value, item->value, item->info.size), 0);
        TEXT_EQ(kept->item.writer->name, item->writer->name);
    }
    sb_contents_deinit(&file);
}

static void change_at_random(snapbus_writer *writer, uint64_t *random)
{
    char key[16];
    snprintf(key, sizeof key, "k/%u", random_below(random, 120));
    uint32_t choice = random_below(random, 100);
    if (choice < 25) {
        OK(snapbus_delete(writer, key));
    } else if (choice < 26) {
        OK(snapbus_delete(writer, text("k/%u*", random_below(random, 10))));
    } else if (choice < 36) {
        snapbus_slot *slot = DECLARE(writer, key, choice % 2 ? "u8[]" : "bytes");
        OK(stage_payload(slot, 16, random_next(random)));
        release(slot);
    } else {
        OK(stage(writer, key, choice < 96 ? 32 : 9000, random_next(random)));
    }
    if (random_below(random, 3))
        OK(snapbus_commit(writer));
}

/* Long bursts lap the log, and the large values make the file outgrow the state. */
Test(saves, the_file_equals_the_bus_after_each_durable_flush_through_laps_compactions_and_resizes)
{
    pid_t daemon = DAEMON("--config", configure("size = 32M\n"), "--state", scratch_file("state"),
                          "--log-size", "16K", "--save-interval", "1ms");
    snapbus_writer *writers[] = {CONNECT(.name = "one"), CONNECT(.name = "other")};
    snapbus_snapshot *snapshot = SNAPSHOT(READER(SNAPBUS_FOLLOW), "*");
    uint64_t random = 33;
    off_t last_size = 0;
    int compactions = 0;
    for (int round = 1; round <= 600; round++) {
        snapbus_writer *writer = writers[random_below(&random, 2)];
        for (uint32_t left = 1 + random_below(&random, round % 10 ? 8 : 800); left; left--)
            change_at_random(writer, &random);
        OK(snapbus_commit(writer));
        OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
        check_file_equals_bus(snapshot);
        compactions += state_file().st_size < last_size;
        last_size = state_file().st_size;
        if (round % 250 == 0)
            resize_bus(daemon, text("size = %dM\n", 32 + round));
    }
    CHECK(compactions > 4);
    CHECK(last_size < 2 << 20);
}

static void put_distinct_keys(void)
{
    snapbus_writer *writer = CONNECT();
    for (int i = 0; i < 20000; i++) {
        char key[32];
        snprintf(key, sizeof key, "single/%d", i);
        OK(stage(writer, key, 8, 1));
        OK(snapbus_commit(writer));
        if (i % 20 == 0)
            usleep(100);
    }
    OK(snapbus_flush(writer, 0, NULL));
}

Test(saves, puts_that_come_while_a_long_save_copies_are_in_the_next)
{
    DAEMON("--state", scratch_file("state"), "--size", "256M", "--max-slots", "65536");
    snapbus_writer *writer = CONNECT();
    put_durably(writer, "keeps compaction away", 12 << 20, 1);
    pid_t other = start(put_distinct_keys);
    for (int round = 0; round < 5; round++) {
        add_keys(writer, 10000);
        OK(snapbus_flush(writer, SNAPBUS_DURABLE, NULL));
    }
    join(other);
    put_durably(writer, "k", 8, 1);
    check_file_equals_bus(SNAPSHOT(READER(), "*"));
}

enum { SAVES = 4, LARGE = 1500 };

/* A file as it was after each of some saves, of which number n has the seed n. */
static struct {
    uint8_t bytes[16 << 10];
    size_t ends[SAVES + 1];
} saved;

static size_t find_seal(void)
{
    int fd = OK(open(scratch_file("state"), O_RDONLY | O_CLOEXEC));
    size_t size = (size_t)OK(read(fd, saved.bytes, sizeof saved.bytes));
    close(fd);
    for (size_t at = 0; at < size; at += SB_SECTOR)
        if (memcmp(saved.bytes + at, "Seal", 4) == 0)
            return at;
    return 0;
}

static void make_saves(void)
{
    pid_t daemon = DAEMON("--state", scratch_file("state"));
    snapbus_writer *writer = CONNECT();
    saved.ends[0] = find_seal();
    for (uint64_t seed = 1; seed <= SAVES; seed++) {
        OK(stage(writer, "twin", 8, seed));
        put_durably(writer, "k", seed % 2 ? 8 : LARGE, seed);
        AWAIT(find_seal() > saved.ends[seed - 1]);
        saved.ends[seed] = find_seal();
    }
    release(writer);
    crash(daemon);
    OK(snapbus_remove(NULL));
}

static void lay_out(const uint8_t *bytes, size_t size)
{
    OK(truncate(scratch_file("state"), 0));
    poke(scratch_file("state"), 0, bytes, size);
}

/* The seed that the file has, or 0. */
static uint64_t read_back(void)
{
    struct sb_contents file;
    OK(sb_contents_read(&file, scratch_file("state")));
    const struct sb_kept *kept = sb_keys_find(&file.keys, "k");
    uint64_t seed = kept ? payload_check(kept->item.value, kept->item.info.size) : 0;
    EQ(kept ? payload_seed(sb_keys_find(&file.keys, "twin")->item.value) : file.keys.count, seed);
    sb_contents_deinit(&file);
    return seed;
}

static void check_restore(uint64_t seed)
{
    pid_t daemon = DAEMON("--state", scratch_file("state"));
    snapbus_reader *reader = READER();
    EQ(get(reader, "k"), seed ? seed : ABSENT);
    release(reader);
    crash(daemon);
    OK(snapbus_remove(NULL));
}

Test(saves, a_file_that_is_cut_at_any_byte_of_its_appends_has_each_whole_save)
{
    make_saves();
    uint64_t whole = 0;
    for (size_t size = saved.ends[0]; size <= saved.ends[SAVES] + 32; size++) {
        whole += whole < SAVES && size == saved.ends[whole + 1];
        lay_out(saved.bytes, size);
        uint64_t seed = read_back();
        /* The zeros that fill a save's last sector may be missing. */
        CHECK(seed == whole || (seed == whole + 1 && saved.ends[seed] - size < SB_SECTOR));
        if (size % 331 == 0)
            check_restore(seed);
    }
}

Test(saves, any_sectors_of_an_append_that_was_not_synced_may_be_zeros)
{
    make_saves();
    size_t start = saved.ends[SAVES - 1];
    size_t sectors = (saved.ends[SAVES] - start) / SB_SECTOR;
    CHECK(sectors >= 4);
    for (unsigned lost = 0; lost < 1U << sectors; lost++) {
        static uint8_t bytes[sizeof saved.bytes];
        memcpy(bytes, saved.bytes, saved.ends[SAVES]);
        for (size_t i = 0; i < sectors; i++)
            if (lost >> i & 1)
                memset(bytes + start + i * SB_SECTOR, 0, SB_SECTOR);
        lay_out(bytes, sizeof bytes);
        check_restore(lost ? SAVES - 1 : SAVES);
    }
}

Test(saves, damage_to_any_save_that_was_synced_is_refused_by_name)
{
    make_saves();
    for (size_t at = saved.ends[0]; at < saved.ends[SAVES]; at += SB_SECTOR) {
        static const uint8_t zeros[SB_SECTOR];
        const uint8_t flipped = saved.bytes[at + 9] ^ 1;
        struct sb_contents file;
        for (int is_flip = 0; is_flip < 2; is_flip++) {
            lay_out(saved.bytes, saved.ends[SAVES] + 32);
            poke(scratch_file("state"), at + (is_flip ? 9 : 0), is_flip ? &flipped : zeros,
                 is_flip ? 1 : sizeof zeros);
            FAILS(sb_contents_read(&file, scratch_file("state")), EBADMSG, "state is damaged");
            sb_contents_deinit(&file);
        }
    }
    DAEMON_FAILS(scratch_file("state is damaged"), "--state", scratch_file("state"));
}

Test(saves, a_file_that_is_removed_or_overwritten_is_written_anew)
{
    make_saves();
    DAEMON("--state", scratch_file("state"));
    snapbus_writer *writer = CONNECT();
    snapbus_snapshot *snapshot = SNAPSHOT(READER(), "*");
    put_durably(writer, "k", 8, 5);
    OK(unlink(scratch_file("state")));
    put_durably(writer, "k", 8, 6);
    check_file_equals_bus(snapshot);
    lay_out(saved.bytes, saved.ends[SAVES] + 32);
    put_durably(writer, "k", 8, 7);
    check_file_equals_bus(snapshot);
}

static _Atomic uint64_t *synced;

/* Each save has a large value, so that one compaction follows another. */
static void outgrow_the_state(void)
{
    static struct ledger ledger;
    snapbus_writer *writer = CONNECT(.timeout_ns = SNAPBUS_FOREVER);
    int r = ledger_init(&ledger, writer, "l/", 500, LEDGER_CHURN);
    for (uint64_t mark = *synced + 1; r == 0; mark++) {
        OK(stage(writer, "mark", 200000, mark));
        for (int i = 0; r == 0 && i < 5; i++)
            r = ledger_step(&ledger);
        if (r == 0)
            r = snapbus_flush(writer, SNAPBUS_DURABLE, NULL);
        if (r == 0)
            *synced = mark;
    }
    pause();
}

Test(saves, a_kill_at_any_moment_of_a_compaction_loses_no_durable_commit)
{
    static struct audit audit;
    uint64_t random = 5;
    synced = shared_memory(sizeof *synced);
    for (int round = 0; round < 40; round++) {
        pid_t daemon = DAEMON("--state", scratch_file("state"));
        snapbus_reader *reader = READER();
        audit = (struct audit){SNAPSHOT(reader, "l/*")};
        if (round) {
            CHECK(audit_step(&audit) > 100);
            CHECK(get(reader, "mark") - *synced <= 1);
        }
        release(reader);
        uint64_t before = *synced;
        pid_t producer = start(outgrow_the_state);
        AWAIT(*synced > before && access(scratch_file("state.tmp"), F_OK) == 0);
        usleep(random_below(&random, 100U << round % 6));
        crash(daemon);
        crash(producer);
        OK(snapbus_remove(NULL));
    }
}

static void flush_durably(void)
{
    put_durably(CONNECT(), text("k/%d", getpid()), 8, 1);
}

Test(saves, producers_that_wait_at_the_same_time_share_one_save)
{
    before_daemon = mock_a_slow_disk;
    DAEMON("--state", scratch_file("state"));
    size_t start_at = find_seal();
    stall_disk(true);
    pid_t producers[12];
    for (size_t i = 0; i < SB_COUNT(producers); i++)
        producers[i] = start(flush_durably);
    snapbus_reader *reader = READER();
    AWAIT(status_of(reader).generation == SB_COUNT(producers));
    stall_disk(false);
    for (size_t i = 0; i < SB_COUNT(producers); i++)
        join(producers[i]);
    AWAIT(find_seal());
    int saves = 0;
    for (size_t at = start_at; at < sizeof saved.bytes; at += SB_SECTOR)
        saves += memcmp(saved.bytes + at, "Save", 4) == 0;
    CHECK(saves == 1 || saves == 2);
}
