/* Time in which the machine was suspended counts toward ages, and not toward leases. */
#include "support/clocks.h"
#include "support/suite.h"

SUITE(suspend);

#define HOUR_NS (3600 * SB_SECOND)
#define NIGHT_NS (8 * HOUR_NS)

static void mock_suspend(void)
{
    mock("MOCK_SUSPEND", scratch_file("suspend"));
}

/* A real suspend takes longer than the stretch over which a writer extrapolates its clock. */
static void sleep_a_night(void)
{
    suspended_seconds += NIGHT_NS / SB_SECOND;
    time_t seconds = suspended_seconds;
    poke(scratch_file("suspend"), 0, &seconds, sizeof seconds);
    int64_t awake_ns = sb_now_ns() + 10 * SB_MILLISECOND;
    AWAIT(sb_now_ns() > awake_ns);
}

static void check_age(const struct snapbus_info *info, int64_t age_ns, uint32_t flags)
{
    int64_t error_ns = sb_now_ns() - info->time_ns - age_ns;
    CHECK(error_ns > -SB_MILLISECOND);
    CHECK(error_ns < PATIENCE_NS);
    EQ(info->flags, flags);
}

static void put_for_an_hour(snapbus_writer *writer)
{
    OK(stage_payload(DECLARE(writer, "k", NULL, .max_age_ns = HOUR_NS), 64, 1));
    OK(snapbus_commit(writer));
}

Test(suspend, every_kind_of_read_finds_a_value_stale_after_a_night_without_a_writer)
{
    snapbus_writer *writer = OWN();
    put_for_an_hour(writer);
    release(writer);
    char value[64];
    struct snapbus_info info;
    snapbus_key *key = open_key(READER(), "k");
    struct snapbus_reading reading = {open_key(READER(), "k"), value, sizeof value};
    snapbus_snapshot *snapshot = SNAPSHOT(READER(), "k");
    snapbus_feed *feed = FEED(READER(), "k", .from = SNAPBUS_FROM_OLDEST);
    for (int64_t age_ns = 0; age_ns <= NIGHT_NS; age_ns += NIGHT_NS) {
        uint32_t flags = age_ns ? SNAPBUS_STALE : 0;
        read_seed(key, &info);
        check_age(&info, age_ns, flags);
        EQ(snapbus_read_many(&reading, 1, NULL), !age_ns);
        check_age(&reading.info, age_ns, flags);
        OK(snapbus_snapshot_refresh(snapshot));
        check_age(&snapbus_snapshot_item(snapshot, 0)->info, age_ns, flags);
        sleep_a_night();
    }
    const struct snapbus_event *event;
    EQ(snapbus_feed_next(feed, &event, 0), 1);
    check_age(&event->info, 2 * NIGHT_NS, SNAPBUS_STALE);
}

Test(suspend, values_from_after_a_night_have_their_true_times_and_dates)
{
    snapbus_writer *writer = OWN();
    snapbus_reader *reader = READER();
    snapbus_key *before = open_key(reader, "before");
    struct snapbus_info info;
    put(writer, "before", 1);
    read_seed(before, &info);
    int64_t date_ns = info.time_ns + status_of(reader).wall_offset_ns;
    sleep_a_night();
    put(writer, "after", 1);
    read_seed(open_key(reader, "after"), &info);
    check_age(&info, 0, 0);
    read_seed(before, &info);
    check_age(&info, NIGHT_NS, 0);
    EQ(info.time_ns + status_of(reader).wall_offset_ns, date_ns);
    OK(snapbus_set_time(writer, 12345));
    put(writer, "given", 1);
    read_seed(open_key(reader, "given"), &info);
    EQ(info.time_ns, 12345);
}

Test(suspend, a_watch_reports_a_value_that_a_night_has_made_stale)
{
    put_for_an_hour(OWN());
    snapbus_watch *watch = WATCH(READER(), "k", SNAPBUS_NOTICE_STALE);
    sleep_a_night();
    EQ(snapbus_watch_wait(watch, PATIENCE_NS), SNAPBUS_KEYS_STALE);
}

Test(suspend, a_night_ends_a_time_to_live_and_no_lease)
{
    before_daemon = mock_suspend;
    DAEMON();
    snapbus_writer *writer = CONNECT();
    snapbus_reader *reader = READER();
    OK(snapbus_claim_with(writer, "*", OPTIONS(claim, .lease_ns = HOUR_NS)));
    OK(stage_payload(DECLARE(writer, "k", NULL, .ttl_ns = HOUR_NS), 8, 1));
    OK(snapbus_commit(writer));
    /* Twice, because a lease gets a second chance after a daemon that was held up. */
    for (int night = 0; night < 2; night++) {
        sleep_a_night();
        AWAIT(get(reader, "k") == ABSENT);
        snapbus_writer *rival = CONNECT();
        OK(snapbus_claim(rival, "k", 0));
        FAILS(snapbus_commit(rival), EBUSY, "claimed by another");
    }
    OK(snapbus_set_time(writer, 12345));
    put(writer, "given", 1);
    struct snapbus_info info;
    read_seed(open_key(reader, "given"), &info);
    EQ(info.time_ns, 12345);
}

Test(suspend, a_restore_counts_a_night_since_the_save)
{
    const char *state = strdupa(scratch_file("state"));
    before_daemon = mock_suspend;
    sleep_a_night();
    pid_t daemon = DAEMON("--state", state);
    snapbus_writer *writer = CONNECT();
    put_for_an_hour(writer);
    release(writer);
    stop_daemon(daemon);
    OK(snapbus_remove(NULL));
    sleep_a_night();
    DAEMON("--state", state);
    struct snapbus_info info;
    read_seed(open_key(READER(), "k"), &info);
    check_age(&info, NIGHT_NS, SNAPBUS_STALE);
}
