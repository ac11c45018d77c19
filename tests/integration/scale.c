/* Cost follows the work. Instructions are counted, beside few unrelated things and beside many. */
#include <stdio.h>
#include <sys/syscall.h>

#include "control/client.h"
#include "reader/watch.h"
#include "support/suite.h"
#include "support/trace.h"
#include "writer/writer.h"

SUITE(scale);

static int unrelated;

static int count_instructions(void (*body)(void), int things)
{
    unrelated = things;
    snapbus_remove(NULL);
    pid_t child = trace_start(body);
    int count = 0;
    while (trace_step(child))
        count++;
    trace_finish(child);
    return count;
}

static void check_cost(void (*body)(void))
{
    int few = count_instructions(body, 100);
    int many = count_instructions(body, 10000);
    if (many > few + few / 2)
        fail(__FILE__, __LINE__, "%d instructions beside many, and %d beside few", many, few);
}

static void put_unrelated_keys(snapbus_writer *writer)
{
    for (int i = 0; i < unrelated; i++)
        put(writer, text("other/%d", i), 1);
}

static void delete_a_prefix(void)
{
    snapbus_writer *writer = OWN();
    put(writer, "mine/a", 1);
    put_unrelated_keys(writer);
    trace_begin();
    erase(writer, "mine/*");
    trace_end();
    EQ(status_of(READER()).slots, unrelated);
}

Test(scale, deleting_a_prefix_costs_what_matches)
{
    check_cost(delete_a_prefix);
}

static bool with_change;

static void look_after_a_sleep(void)
{
    snapbus_writer *writer = OWN();
    put(writer, "mine/a", 1);
    snapbus_watch *watch = WATCH(READER(), "mine/*", .flags = SNAPBUS_POLLABLE);
    EQ(snapbus_watch_wait(watch, 0), 0);
    put_unrelated_keys(writer);
    if (with_change)
        put(writer, "mine/b", 1);
    put(writer, "last", 1);
    watch->check_at_ns = INT64_MAX;
    trace_begin();
    int events = snapbus_watch_wait(watch, 0);
    trace_end();
    EQ(events, with_change ? SNAPBUS_KEYS_CHANGED : 0);
}

Test(scale, a_sleeping_watch_does_not_look_at_other_keys)
{
    check_cost(look_after_a_sleep);
    with_change = true;
    check_cost(look_after_a_sleep);
}

static int ask_to_watch(snapbus_writer *writer, const char *prefix, int count)
{
    static char patterns[SB_TEXT_MAX];
    struct sb_packet request = {.message.kind = SB_WATCH, .text = patterns};
    for (int i = 0; i < count; i++)
        request.text_size += (size_t)sprintf(patterns + request.text_size, "%s%d", prefix, i) + 1;
    int socket = OK(sb_connect(&writer->host->paths, &writer->store.region));
    OK(sb_request(socket, &writer->store.region, &request));
    sb_host_dispatch(writer->host);
    return socket;
}

static void open_and_close_a_watch(void)
{
    snapbus_writer *writer;
    OK(sb_writer_open_unserved(NULL, NULL, &writer));
    OK(sb_host_listen(writer->host));
    ask_to_watch(writer, "other/", unrelated);
    sb_host_dispatch(writer->host);
    int socket = ask_to_watch(writer, "mine/", 1);
    trace_begin();
    sb_host_dispatch(writer->host);
    uint64_t watches = writer->store.region.header->watches;
    sb_hang_up(&socket);
    sb_host_dispatch(writer->host);
    trace_end();
    EQ(watches, 2);
    EQ(writer->store.region.header->watches, 1);
}

Test(scale, a_watch_costs_the_writer_its_own_patterns)
{
    check_cost(open_and_close_a_watch);
}

Test(scale, a_watch_on_a_prefix_takes_no_memory_for_other_keys)
{
    snapbus_writer *writer = OWN();
    unrelated = 10000;
    put_unrelated_keys(writer);
    put(writer, "mine/a", 1);
    snapbus_watch *watch = WATCH(READER(), "mine/*");
    int pages = 0;
    for (uint32_t i = 0; i < watch->snapshot->map.page_count; i++)
        pages += watch->snapshot->map.pages[i] != NULL;
    EQ(pages, 1);
    CHECK(watch->snapshot->order.capacity + watch->snapshot->dirty.capacity < 1000);
}

static size_t count_parked(snapbus_writer *const *writers, size_t count)
{
    size_t parked = 0;
    for (size_t i = 0; i < count; i++)
        parked += writers[i]->producer->session.channel.ring->asleep;
    return parked;
}

Test(scale, idle_producers_are_parked_and_come_back)
{
    snapbus_writer *writers[40];
    DAEMON("--spin", "forever");
    for (size_t i = 0; i < SB_COUNT(writers); i++)
        writers[i] = CONNECT(.ring_size = 4096);
    AWAIT(count_parked(writers, SB_COUNT(writers)) >= SB_COUNT(writers) - 16);
    snapbus_reader *reader = READER();
    for (size_t i = 0; i < SB_COUNT(writers); i++) {
        put(writers[i], "k", i);
        EQ(get(reader, "k"), i);
    }
}

static void stall_pages(void)
{
    mock("MOCK_PAGE_STALL", scratch_file("stall"));
}

/* Returns once the daemon waits for the pages of a large frame of this producer. */
static void stall_frame(snapbus_writer *writer)
{
    FILE *stall = fopen(scratch_file("stall"), "we");
    CHECK(stall);
    fclose(stall);
    OK(stage(writer, "large", 2 << 20, 1));
    OK(snapbus_commit(writer));
    struct stat file = {0};
    AWAIT(stat(scratch_file("stall"), &file) == 0 && file.st_size);
}

Test(scale, others_go_on_while_the_pages_of_a_large_value_are_prepared)
{
    before_daemon = stall_pages;
    DAEMON();
    snapbus_writer *heavy = CONNECT();
    snapbus_writer *other = CONNECT();
    snapbus_reader *reader = READER();
    stall_frame(heavy);
    OK(stage(heavy, "after", 8, 2));
    OK(snapbus_commit(heavy));
    for (int i = 0; i < 1000; i++)
        put(other, text("new/%d", i), 3);
    EQ(status_of(reader).slots, 1000);
    OK(unlink(scratch_file("stall")));
    OK(snapbus_flush(heavy, 0, NULL));
    EQ(status_of(reader).generation, 1002);
    EQ(get(reader, "after"), 2);
}

Test(scale, a_frame_that_waits_for_pages_is_sent_again_after_a_crash)
{
    before_daemon = stall_pages;
    pid_t daemon = DAEMON();
    snapbus_writer *writer = CONNECT();
    stall_frame(writer);
    OK(stage(writer, "after", 8, 2));
    OK(snapbus_commit(writer));
    crash(daemon);
    OK(unlink(scratch_file("stall")));
    DAEMON();
    OK(snapbus_flush(writer, 0, NULL));
    EQ(status_of(READER()).generation, 2);
}

static void send_two_large_frames(void)
{
    snapbus_writer *writer = CONNECT();
    stall_frame(writer);
    OK(stage(writer, "second", 2 << 20, 2));
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, 0, NULL));
}

Test(scale, two_large_frames_that_wait_for_pages_are_sent_again_after_a_crash)
{
    before_daemon = stall_pages;
    pid_t daemon = DAEMON();
    pid_t child = start(send_two_large_frames);
    struct stat file = {0};
    AWAIT(stat(scratch_file("stall"), &file) == 0 && file.st_size);
    /* The second frame waits for room. */
    AWAIT(present_call(child) == SYS_futex);
    crash(daemon);
    OK(unlink(scratch_file("stall")));
    DAEMON();
    join(child);
    struct snapbus_status status = status_of(READER());
    EQ(status.generation, 2);
    EQ(status.slots, 2);
}

Test(scale, a_take_over_comes_after_the_commits_of_a_holder_that_has_closed)
{
    before_daemon = stall_pages;
    DAEMON();
    snapbus_writer *successor = CONNECT();
    snapbus_writer *holder = CONNECT();
    OK(snapbus_claim(holder, "k", 0));
    OK(snapbus_commit(holder));
    stall_frame(holder);
    OK(stage(holder, "k", 8, 1));
    OK(snapbus_commit(holder));
    abandon(holder);
    OK(snapbus_claim(successor, "k", SNAPBUS_TAKE_OVER));
    OK(snapbus_commit(successor));
    EQ(get(READER(), "k"), 1);
    OK(unlink(scratch_file("stall")));
}

Test(scale, a_producer_that_has_left_holds_up_only_those_that_come_after_it)
{
    before_daemon = stall_pages;
    DAEMON();
    snapbus_writer *other = CONNECT();
    snapbus_writer *leaving = CONNECT();
    snapbus_reader *reader = READER();
    stall_frame(leaving);
    OK(stage(leaving, "k", 8, 1));
    OK(snapbus_commit(leaving));
    abandon(leaving);
    snapbus_writer *later = CONNECT();
    OK(stage(later, "k", 8, 2));
    OK(snapbus_commit(later));
    put(other, "other", 3);
    EQ(status_of(reader).generation, 1);
    OK(unlink(scratch_file("stall")));
    OK(snapbus_flush(later, 0, NULL));
    EQ(get(reader, "k"), 2);
    AWAIT(status_of(reader).producers == 2);
}

Test(scale, a_frame_is_refused_as_soon_as_it_is_too_large_for_the_bus)
{
    DAEMON("--size", "1M");
    snapbus_writer *writer = CONNECT();
    snapbus_slot *slot = DECLARE(writer, "k", "bytes");
    int puts = 0;
    while (puts < 100 && stage_payload(slot, 1 << 20, 1) == 0)
        puts++;
    EQ(puts, 16);
    FAILS(snapbus_commit(writer), EMSGSIZE, "too large for a bus");
    put(writer, "k", 2);
}
