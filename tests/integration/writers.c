/* Who has written each version. */
#include "support/suite.h"

SUITE(writers);

static const char *writer_of(snapbus_reader *reader, const char *name, uint64_t version)
{
    snapbus_key *key = open_key(reader, name);
    uint64_t value[8];
    struct snapbus_info info;
    struct snapbus_identity identity;
    OK(version ? snapbus_read_version(key, version, value, sizeof value, &info)
               : snapbus_read(key, value, sizeof value, &info));
    release(key);
    OK(snapbus_identify(reader, info.writer, &identity));
    EQ(identity.user, geteuid());
    return text("%s", identity.name);
}

static const char *next_writer(snapbus_feed *feed, enum snapbus_event_kind kind)
{
    const struct snapbus_event *event;
    EQ(snapbus_feed_next(feed, &event, PATIENCE_NS), 1);
    EQ(event->kind, kind);
    return event->writer ? event->writer->name : "";
}

Test(writers, a_name_defaults_to_the_programs_and_must_be_short_utf8)
{
    snapbus_writer *writer;
    FAILS(snapbus_writer_open(NULL, OPTIONS(writer, .name = "\xff"), &writer), EINVAL, "UTF-8");
    FAILS(snapbus_writer_connect(NULL, OPTIONS(connect, .name = text("%56s", "")), &writer), EINVAL,
          "55 bytes");
    put(OWN(), "k", 1);
    TEXT_EQ(writer_of(READER(), "k", 0), program_invocation_short_name);
}

Test(writers, reads_snapshots_and_feeds_name_the_writer_of_each_version)
{
    DAEMON();
    snapbus_writer *first = CONNECT(.name = "first");
    snapbus_writer *second = CONNECT(.name = "zweiter größer");
    snapbus_slot *slots[] = {DECLARE(first, "k", "u8[8]"), DECLARE(second, "k", "u8[8]")};
    snapbus_reader *reader = READER();
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "*");
    for (uint64_t version = 1; version <= 6; version++) {
        const char *name = version % 3 ? "first" : "zweiter größer";
        OK(snapbus_publish(slots[version % 3 == 0], &version, sizeof version));
        TEXT_EQ(next_writer(feed, SNAPBUS_EVENT_PUT), name);
        AWAIT(OK(snapbus_snapshot_refresh(snapshot)));
        TEXT_EQ(snapbus_snapshot_find(snapshot, "k")->writer->name, name);
    }
    TEXT_EQ(writer_of(reader, "k", 3), "zweiter größer");
    TEXT_EQ(writer_of(reader, "k", 4), "first");
    erase(first, "k");
    TEXT_EQ(next_writer(feed, SNAPBUS_EVENT_DELETE), "first");
}

Test(writers, the_daemon_is_the_writer_of_an_expiry)
{
    DAEMON();
    snapbus_writer *writer = CONNECT(.name = "beater");
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_NOW);
    OK(snapbus_publish(DECLARE(writer, "k", "u8", .ttl_ns = SB_MILLISECOND), "x", 1));
    TEXT_EQ(next_writer(feed, SNAPBUS_EVENT_PUT), "beater");
    TEXT_EQ(next_writer(feed, SNAPBUS_EVENT_DELETE), "snapbusd");
}

Test(writers, a_writer_is_known_after_a_growth_a_resize_a_takeover_and_a_restore)
{
    const char *settings = configure("size = 4M\n");
    pid_t daemon = DAEMON("--config", settings, "--state", scratch_file("state"));
    snapbus_reader *reader = READER(SNAPBUS_FOLLOW);
    snapbus_writer *later = CONNECT(.name = "later");
    put(CONNECT(.name = "early"), "k", 1);
    OK(stage(later, "k", 64, 2));
    put(later, "other", 1);
    resize_bus(daemon, "size = 5M\n");
    put(later, "moved", 1);
    crash(daemon);
    daemon = DAEMON("--state", scratch_file("state"));
    TEXT_EQ(writer_of(reader, "k", 1), "early");
    TEXT_EQ(writer_of(reader, "moved", 0), "later");
    TEXT_EQ(next_writer(FEED(reader, "k", .from = SNAPBUS_FROM_OLDEST), SNAPBUS_EVENT_PUT),
            "early");
    snapbus_snapshot *snapshot = SNAPSHOT(reader, "k");
    OK(snapbus_snapshot_refresh(snapshot));
    TEXT_EQ(snapbus_snapshot_item(snapshot, 0)->writer->name, "later");
    stop_daemon(daemon);
    OK(snapbus_remove(NULL));
    DAEMON("--state", scratch_file("state"));
    put(CONNECT(.name = "new"), "new", 1);
    OK(snapbus_snapshot_refresh(snapshot));
    TEXT_EQ(snapbus_snapshot_item(snapshot, 0)->writer->name, "later");
}

static void put_as(int number, const char *key)
{
    char name[32];
    snprintf(name, sizeof name, "job %d", number);
    snapbus_writer *writer = CONNECT(.name = name, .ring_size = 4096);
    put(writer, key, 1);
    release(writer);
}

Test(writers, a_full_table_gives_up_only_the_names_that_nothing_refers_to)
{
    DAEMON("--log-size", "4K");
    snapbus_reader *reader = READER();
    snapbus_writer *idle = CONNECT(.name = "idle");
    put_as(0, "old");
    snapbus_feed *feed = FEED(reader, "k", .from = SNAPBUS_FROM_NOW);
    for (int number = 1; number < SB_WRITERS + 200; number++) {
        put_as(number, "k");
        TEXT_EQ(next_writer(feed, SNAPBUS_EVENT_PUT), text("job %d", number));
    }
    put(idle, "late", 1);
    TEXT_EQ(writer_of(reader, "old", 0), "job 0");
    TEXT_EQ(writer_of(reader, "late", 0), "idle");
}

Test(writers, the_user_is_known_when_every_name_is_in_use)
{
    DAEMON();
    for (int number = 0; number < SB_WRITERS; number++)
        put_as(number, text("k/%d", number));
    snapbus_reader *reader = READER();
    TEXT_EQ(writer_of(reader, "k/900", 0), "job 900");
    TEXT_EQ(writer_of(reader, "k/1000", 0), "");
}
