/* The rules for keys, against a second user. tests/tools/test_rules.py has the rest. */
#include <sys/stat.h>

#include "support/suite.h"
#include "writer/writer.h"

SUITE(rules);

enum { DESK = 60002, RISK = 60003 };

#define SETTINGS "mode = 0644\nwriters-group = 60002\n"
#define RULES SETTINGS "[keys limit/*]\nwriters-group = 60003\n[keys limit/fx/*]\ndepth = 8\n"

static _Atomic uint64_t *shared;

static pid_t start_daemon(const char *settings)
{
    need_root();
    OK(chmod(sb_bus_directory(), 01777));
    shared = shared_memory(sizeof *shared);
    return DAEMON("--config", configure(settings));
}

/* It shares its session, as the list of locks in /proc would. */
static void hold_limits(void)
{
    become(NOBODY - 1, RISK);
    snapbus_writer *writer = CONNECT();
    put(writer, "limit/fx/eur", 1);
    OK(CLAIM(writer, "limit/live/*", SNAPBUS_EPHEMERAL));
    put(writer, "limit/live/k", 1);
    OK(stage(writer, "quote", 8, 1));
    OK(snapbus_commit(writer));
    FAILS(snapbus_flush(writer, 0, NULL), EACCES, "only under the rules of its groups");
    *shared = writer->producer->session.id;
    pause();
}

static void be_refused(snapbus_writer *writer)
{
    OK(snapbus_commit(writer));
    FAILS(snapbus_flush(writer, 0, NULL), EACCES, "the rule [keys limit/*]");
}

static void try_every_way(void)
{
    become(NOBODY, DESK);
    snapbus_writer *writer = CONNECT();
    put(writer, "limits", 1);
    OK(stage(writer, "limit/fx/eur", 8, 2));
    be_refused(writer);
    OK(stage_payload(DECLARE(writer, "limit/fx/eur", NULL, .ttl_ns = 1), 8, 2));
    be_refused(writer);
    for (const char **each = (const char *[]){"limit/fx/eur", "limit/fx/*", "lim*", "*", NULL};
         *each; each++) {
        OK(snapbus_delete(writer, *each));
        be_refused(writer);
        FAILS(CLAIM(writer, *each, SNAPBUS_EPHEMERAL | SNAPBUS_TAKE_OVER), EACCES, "limit/*");
    }
    snapbus_writer *impostor = CONNECT(.flags = SNAPBUS_NO_RECONNECT);
    struct sb_session *session = &impostor->producer->session;
    struct sb_channel channel;
    FAILS(sb_channel_open(&channel, &session->paths, &session->options, *shared,
                          &(struct sb_place){0}),
          EACCES, "may not hold");
}

Test(rules, a_second_user_cannot_put_delete_claim_or_expire_a_ruled_key)
{
    start_daemon(RULES);
    pid_t holder = start(hold_limits);
    AWAIT(*shared);
    join(start(try_every_way));
    snapbus_reader *reader = READER();
    EQ(get(reader, "limit/fx/eur"), 1);
    EQ(get(reader, "limit/live/k"), 1);
    EQ(status_of(reader).fencings, 0);
    CHECK(daemon_has_logged("uid 65534 may not delete 'lim*'"));
    crash(holder);
}

static void hold_both(void)
{
    become(NOBODY - 1, RISK);
    snapbus_writer *writer = CONNECT();
    OK(CLAIM(writer, "both/*"));
    OK(CLAIM(writer, "limit/*", SNAPBUS_EPHEMERAL));
    put(writer, "limit/k", 1);
    *shared = 1;
    pause();
}

static void take_over_the_other_claim(void)
{
    become(NOBODY, DESK);
    FAILS(CLAIM(CONNECT(), "both/*", SNAPBUS_TAKE_OVER), EACCES, "fence the holder of 'limit/*'");
}

Test(rules, a_second_user_cannot_fence_the_holder_of_a_ruled_key)
{
    pid_t daemon = start_daemon("mode = 0644\nwriters-group = 60002\n[keys both/*]\n"
                                "writers-group = 60003\n[keys limit/*]\nwriters-group = 60003\n");
    pid_t holder = start(hold_both);
    AWAIT(*shared);
    suspend(holder);
    stop_daemon(daemon);
    DAEMON("--config", configure(RULES));
    join(start(take_over_the_other_claim));
    EQ(get(READER(), "limit/k"), 1);
    crash(holder);
}

static void lose_the_right(void)
{
    become(NOBODY, DESK);
    snapbus_writer *holder = CONNECT();
    snapbus_writer *writer = CONNECT();
    snapbus_slot *slot = DECLARE(writer, "limit/b", "u8[8]");
    OK(CLAIM(holder, "limit/a"));
    for (uint64_t seed = 1; seed < 3; seed++) {
        OK(stage_payload(slot, 8, seed));
        OK(snapbus_commit(writer));
    }
    OK(snapbus_flush(writer, 0, NULL));
    *shared = 1;
    AWAIT(*shared == 2);
    OK(stage_payload(slot, 8, 3));
    be_refused(writer);
    FAILS(CLAIM(holder, "other"), EKEYREVOKED, "");
}

Test(rules, a_reload_takes_the_right_from_open_slots_and_claims)
{
    pid_t daemon = start_daemon(SETTINGS);
    pid_t producer = start(lose_the_right);
    AWAIT(*shared);
    reload(daemon, RULES);
    snapbus_reader *reader = READER();
    AWAIT(status_of(reader).fencings == 1);
    *shared = 2;
    join(producer);
    EQ(get(reader, "limit/b"), 2);
}

static void return_without_the_right(void)
{
    become(NOBODY, DESK);
    snapbus_writer *writer = CONNECT();
    OK(CLAIM(writer, "limit/*"));
    *shared = 1;
    AWAIT(*shared == 2);
    FAILS(CLAIM(writer, "other"), EKEYREVOKED, "a rule forbids it");
    *shared = 3;
    pause();
}

static void put_a_limit(void)
{
    become(NOBODY - 1, RISK);
    put(CONNECT(), "limit/k", 1);
}

Test(rules, a_holder_that_returns_to_a_daemon_whose_rules_forbid_its_claim_is_fenced)
{
    pid_t daemon = start_daemon(SETTINGS);
    pid_t holder = start(return_without_the_right);
    AWAIT(*shared);
    stop_daemon(daemon);
    DAEMON("--config", configure(RULES));
    *shared = 2;
    AWAIT(*shared == 3);
    join(start(put_a_limit));
    crash(holder);
}
