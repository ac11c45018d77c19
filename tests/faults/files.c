/* What a writer or a reader may find in place of a bus, and a file system that is full. */
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "support/ledger.h"
#include "support/suite.h"

SUITE(files);

static void fill_up(void)
{
    static const char page[4096];
    int fd = OK(open(scratch_file("filler"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    while (write(fd, page, sizeof page) > 0)
        continue;
    close(fd);
}

static void run_out_of_space(void)
{
    snapbus_writer *writer;
    snapbus_slot *slot;
    mount_tmpfs(sb_bus_directory(), "size=2m");
    FAILS(snapbus_writer_open(NULL, NULL, &writer), ENOSPC, "No space left");
    CHECK(access(bus_file(""), F_OK) < 0);

    writer = OWN(.max_slots = 1000);
    snapbus_reader *reader = READER();
    put(writer, "k", 1);
    fill_up();
    FAILS(snapbus_declare(writer, "new", "u8[200000]", NULL, &slot), ENOSPC, sb_bus_directory());
    FAILS(stage(writer, "k", 200000, 2), ENOSPC, "No space left");
    FAILS(snapbus_commit(writer), ENOSPC, "no room for 'k'");
    EQ(snapbus_snapshot_refresh(SNAPSHOT(reader, "*")), 1);
    EQ(get(reader, "k"), 1);
    release(writer);
    writer = OWN();
    put(writer, "k", 3);

    OK(unlink(scratch_file("filler")));
    OK(stage(writer, "k", 200000, 4));
    OK(snapbus_commit(writer));
    EQ(get(reader, "k"), 4);
}

Test(files, a_full_file_system_is_an_error_at_start_declare_and_growth)
{
    need_namespaces(CLONE_NEWNS);
    join(start(run_out_of_space));
}

static void own_and_idle(void)
{
    put(OWN(), "k", 1);
    pause();
}

Test(files, a_writer_starts_with_any_subset_of_the_files_left_over)
{
    const char *const suffixes[] = {"", ".sock", ".lock"};
    for (int removed = 0; removed < 8; removed++) {
        pid_t first = await_writer(start(own_and_idle));
        AWAIT(get(READER(), "k") == 1);
        crash(first);
        for (int i = 0; i < 3; i++)
            if (removed >> i & 1)
                OK(unlink(bus_file(suffixes[i])));
        pid_t daemon = DAEMON();
        snapbus_reader *reader = READER();
        EQ(get(reader, "k"), removed & 1 ? ABSENT : 1);
        CHECK(snapbus_watch_connected(WATCH(reader, "k")));
        release_all();
        stop_daemon(daemon);
        OK(snapbus_remove(NULL));
    }
}

Test(files, an_empty_or_half_made_region_is_no_bus_and_is_created_again)
{
    for (off_t size = 0; size <= 8192; size += 4096) {
        snapbus_reader *reader;
        poke(bus_file(""), 0, "", 0);
        OK(truncate(bus_file(""), size));
        FAILS(snapbus_reader_open(NULL, NULL, &reader), ENOENT, "no bus");
        put(OWN(), "k", 1);
        EQ(get(READER(), "k"), 1);
        release_all();
        OK(snapbus_remove(NULL));
    }
}

Test(files, another_geometry_is_refused_and_loses_nothing)
{
    snapbus_writer *writer = OWN(.size = 1 << 20, .max_slots = 10);
    put(writer, "k", 1);
    release(writer);
    FAILS(snapbus_writer_open(NULL, OPTIONS(writer, .max_slots = 11), &writer), EEXIST, "10 slots");
    OWN();
    EQ(get(READER(), "k"), 1);
}

static void both_refuse(int error, const char *words)
{
    snapbus_reader *reader;
    snapbus_writer *writer;
    FAILS(snapbus_reader_open(NULL, NULL, &reader), error, words);
    FAILS(snapbus_writer_open(NULL, NULL, &writer), error, words);
    OK(snapbus_remove(NULL));
    put(OWN(), "k", 1);
    release_all();
}

Test(files, a_foreign_damaged_or_newer_region_is_refused_by_name)
{
    poke(bus_file(""), 0, "somebody else's file", 20);
    both_refuse(EBADMSG, "not a snapbus region");
    OK(truncate(bus_file(""), 10000));
    both_refuse(EBADMSG, "truncated");
    poke(bus_file(""), offsetof(struct sb_header, max_slots), "\xff\xff\xff\xff", 4);
    both_refuse(EBADMSG, "impossible");
    poke(bus_file(""), offsetof(struct sb_header, format), "\7", 1);
    both_refuse(EPROTONOSUPPORT, "has format 7, and this snapbus reads format 2");
    OK(unlink(bus_file("")));
    OK(mkfifo(bus_file(""), 0600));
    both_refuse(EBADMSG, "not a regular file");
}

static struct race {
    atomic_int ready;
    atomic_int won;
    atomic_int lost;
} * race;

static void race_to_own(void)
{
    snapbus_writer *writer;
    for (race->ready++; race->ready < 2;)
        sched_yield();
    int r = snapbus_writer_open(NULL, NULL, &writer);
    if (r < 0)
        FAILS(r, EBUSY, "already has a writer");
    ++*(r < 0 ? &race->lost : &race->won);
    pause();
}

Test(files, of_two_writers_that_start_at_once_one_wins)
{
    race = shared_memory(sizeof *race);
    for (int round = 0; round < 100; round++) {
        *race = (struct race){0};
        pid_t writers[] = {start(race_to_own), start(race_to_own)};
        AWAIT(race->won + race->lost == 2);
        EQ(race->won, 1);
        crash(writers[0]);
        crash(writers[1]);
        if (round % 2)
            OK(snapbus_remove(NULL));
    }
}

Test(files, removing_the_lock_does_not_let_a_second_writer_in)
{
    snapbus_writer *second;
    OWN();
    FAILS(snapbus_writer_open(NULL, NULL, &second), EBUSY, "already has a writer");
    DAEMON_FAILS(text("already has a writer: pid %d", getpid()));
    OK(unlink(bus_file(".lock")));
    DAEMON_FAILS("whose lock file was removed");
}

Test(files, counters_pass_2_to_the_31_and_32)
{
    static struct ledger ledger;
    static struct audit audit;
    for (int bits = 31; bits <= 32; bits++) {
        uint64_t start = (UINT64_C(1) << bits) - 50;
        release(OWN());
        poke(bus_file(""), offsetof(struct sb_header, generation), &start, sizeof start);
        uint64_t position = start + 50 - 4096;
        poke(bus_file(""), offsetof(struct sb_header, log_newest), &position, sizeof position);
        poke(bus_file(""), offsetof(struct sb_header, log_floor), &position, sizeof position);
        poke(bus_file(""), offsetof(struct sb_header, retired_version), &start, sizeof start);
        poke(bus_file(""), offsetof(struct sb_header, epoch), &start, sizeof start);
        snapbus_reader *reader = READER();
        ledger = (struct ledger){0};
        audit = (struct audit){SNAPSHOT(reader, "l/*")};
        OK(ledger_init(&ledger, OWN(), "l/", 20, LEDGER_CHURN));
        snapbus_watch *watch = WATCH(reader, "l/*");
        for (int i = 0; i < 2000; i++) {
            OK(ledger_step(&ledger));
            EQ(snapbus_watch_wait(watch, 0), SNAPBUS_KEYS_CHANGED);
            CHECK(audit_step(&audit) > 0);
        }
        EQ(snapbus_snapshot_find(audit.snapshot, "l/total")->info.version, start + 2001);
        EQ(snapbus_snapshot_generation(audit.snapshot), start + 2001);
        release_all();
        OK(snapbus_remove(NULL));
    }
}

Test(files, a_writer_that_has_lost_its_lock_still_keeps_others_out)
{
    OWN();
    close(OK(open(bus_file(".lock"), O_RDONLY | O_CLOEXEC)));
    DAEMON_FAILS("already has a writer", NULL);
}

Test(files, a_liveness_word_that_a_power_cut_left_set_keeps_nobody_out)
{
    snapbus_writer *writer = OWN();
    put(writer, "k", 1);
    release(writer);
    poke(bus_file(""), offsetof(struct sb_header, liveness), &(uint32_t){12345}, sizeof(uint32_t));
    put(OWN(), "other", 2);
    EQ(get(READER(), "k"), 1);
}
