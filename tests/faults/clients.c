/* Clients that come and go, stall, or misbehave, beside steady ones that must notice nothing. */
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "reader/reader.h"
#include "support/suite.h"
#include "wake/bell.h"
#include "writer/writer.h"

SUITE(clients);

static pid_t server;
static snapbus_writer *producer;
static snapbus_reader *reader;
static snapbus_watch *steady;

static void begin(void)
{
    server = DAEMON();
    producer = CONNECT();
    reader = READER();
    steady = WATCH(reader, "k", .flags = SNAPBUS_POLLABLE);
}

/* The steady watch is armed, and one more commit wakes it. */
static void check_steady(void)
{
    static uint64_t seed;
    while (OK(snapbus_watch_wait(steady, 0)))
        continue;
    put(producer, "k", ++seed);
    EQ(poll(&(struct pollfd){snapbus_watch_fd(steady), POLLIN, 0}, 1, 0), 1);
    EQ(snapbus_watch_wait(steady, 0), SNAPBUS_KEYS_CHANGED);
    EQ(get(reader, "k"), seed);
    CHECK(snapbus_watch_connected(steady));
}

static void come_and_go(void)
{
    for (;;) {
        snapbus_reader *own = READER();
        snapbus_watch_wait(WATCH(own, "*", getpid() % 2 ? SNAPBUS_POLLABLE : 0), SB_MILLISECOND);
        release(own);
    }
}

Test(clients, thousands_of_readers_attach_detach_and_are_killed)
{
    pid_t readers[16] = {0};
    begin();
    check_steady();
    int descriptors = count_descriptors(server);
    for (size_t i = 0; i < 3000 + SB_COUNT(readers); i++) {
        pid_t *place = &readers[i % SB_COUNT(readers)];
        if (*place)
            crash(*place);
        *place = i < 3000 ? start(come_and_go) : 0;
        check_steady();
    }
    AWAIT(status_of(reader).watches == 1 && count_descriptors(server) <= descriptors);
}

Test(clients, a_reader_that_never_drains_its_descriptor_blocks_nobody)
{
    begin();
    snapbus_watch *idle = WATCH(reader, "k", .flags = SNAPBUS_POLLABLE);
    for (int i = 0; i < 3000; i++)
        check_steady();
    EQ(snapbus_watch_wait(idle, 0), SNAPBUS_KEYS_CHANGED);
}

Test(clients, a_client_that_reconnects_at_once_finds_its_claim_free)
{
    begin();
    for (uint64_t i = 0; i < 500; i++) {
        snapbus_writer *brief = CONNECT();
        OK(snapbus_claim(brief, "mine", 0));
        put(brief, "mine", i);
        release(brief);
    }
    EQ(get(reader, "mine"), 499);
}

static int connect_raw(void)
{
    return OK(sb_connect(&reader->paths, &reader->region));
}

Test(clients, a_reader_that_scribbles_on_its_bell_harms_nobody)
{
    begin();
    int socket = connect_raw();
    int fds[2];
    OK(sb_request(socket, &reader->region,
                  &(struct sb_packet){{.kind = SB_WATCH, .value = SNAPBUS_POLLABLE}, "k", 2}));
    OK(sb_await_reply(socket, 0, PATIENCE_NS, fds, 2));
    CHECK(ftruncate(fds[0], 0) < 0);
    CHECK(write(fds[1], &(uint64_t){UINT64_MAX - 1}, 8) < 0);
    uint32_t *bell = mmap(NULL, SB_BELL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fds[0], 0);
    for (uint64_t i = 0; i < 2000; i++) {
        payload_fill(bell, SB_BELL_SIZE, i % 8 < 4 ? i % 8 : i * 0x01010101);
        check_steady();
    }
    munmap(bell, SB_BELL_SIZE);
    close(fds[0]);
    close(fds[1]);
    sb_hang_up(&socket);
}

Test(clients, locks_and_silent_connections_keep_no_writer_from_restarting)
{
    begin();
    int silent[100];
    for (size_t i = 0; i < SB_COUNT(silent); i++)
        silent[i] = connect_raw();
    check_steady();
    int fd = OK(open(bus_file(""), O_RDONLY | O_CLOEXEC));
    OK(flock(fd, LOCK_EX));
    OK(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}));
    crash(server);
    DAEMON();
    AWAIT(snapbus_watch_wait(steady, SB_MILLISECOND) == 0 && snapbus_watch_connected(steady));
    check_steady();
    close(fd);
    for (size_t i = 0; i < SB_COUNT(silent); i++)
        sb_hang_up(&silent[i]);
}

static int send_raw(const void *bytes, size_t size)
{
    int socket = connect_raw();
    EQ(send(socket, bytes, size, 0), size);
    int r = sb_await_reply(socket, 0, PATIENCE_NS, NULL, 0);
    sb_hang_up(&socket);
    return r;
}

Test(clients, a_client_of_another_protocol_is_told_in_its_own_what_to_install)
{
    begin();
    const uint16_t protocols[] = {SB_PROTOCOL - 1, SB_PROTOCOL + 1};
    for (size_t i = 0; i < SB_COUNT(protocols); i++) {
        int socket = connect_raw();
        struct sb_packet request = {.message = {.protocol = protocols[i], .kind = SB_PRODUCE}};
        OK(sb_request(socket, &reader->region, &request));
        struct {
            struct sb_message message;
            char text[SB_MESSAGE_MAX];
        } reply = {0};
        AWAIT(recv(socket, &reply, sizeof reply - 1, 0) > 0);
        EQ(reply.message.protocol, protocols[i]);
        EQ(reply.message.value, -EPROTONOSUPPORT);
        CHECK(strstr(reply.text,
                     text("protocol 2, and the other side protocol %u: install", protocols[i])));
        sb_hang_up(&socket);
    }
    check_steady();
}

Test(clients, garbage_on_the_socket_is_refused_by_name)
{
    begin();
    FAILS(send_raw("GET / HTTP/1.1\r\n", 16), EPROTO, "does not speak");
    snapbus_writer *rogue = CONNECT();
    EQ(send(rogue->producer->session.channel.socket, "?", 1, 0), 1);
    AWAIT(status_of(reader).producers == 1);
    check_steady();
}

Test(clients, a_producer_that_writes_garbage_into_its_ring_is_disconnected)
{
    begin();
    for (uint64_t seed = 0; seed < 60; seed++) {
        snapbus_writer *rogue = CONNECT(.ring_size = 4096);
        struct sb_channel *channel = &rogue->producer->session.channel;
        payload_fill(sb_ring_data(channel->ring), 4096, seed % 3 ? 4080 : ~seed);
        sb_ring_data(channel->ring)[16] = (uint8_t)seed;
        channel->head = seed % 5 ? 4096 : UINT64_C(1) << 40;
        sb_channel_push(channel);
        AWAIT(status_of(reader).producers == 1);
        release(rogue);
        check_steady();
    }
    EQ(status_of(reader).slots, 1);
    AWAIT(daemon_has_logged("disconnected pid"));
}

static void send_large_frame(void)
{
    snapbus_writer *writer = CONNECT(.ring_size = 4096);
    raise(SIGSTOP);
    OK(stage(writer, "small", 8, 1));
    OK(stage(writer, "large", 100000, 1));
    OK(snapbus_commit(writer));
}

Test(clients, a_half_sent_frame_is_never_committed)
{
    begin();
    pid_t child = start(send_large_frame);
    OK(waitpid(child, NULL, WUNTRACED));
    suspend(server);
    int64_t sleeps = process_figure(child, "voluntary_ctxt_switches:");
    OK(kill(child, SIGCONT));
    AWAIT(process_figure(child, "voluntary_ctxt_switches:") > sleeps + 1);
    crash(child);
    OK(kill(server, SIGCONT));
    AWAIT(status_of(reader).producers == 1);
    EQ(status_of(reader).generation, 0);
}

Test(clients, a_ring_carries_more_than_2_to_the_32_bytes)
{
    begin();
    snapbus_slot *slot = DECLARE(producer, "large", NULL);
    for (uint64_t i = 0; i <= 1 << 14; i++) {
        OK(stage_payload(slot, 1 << 18, i));
        OK(snapbus_commit(producer));
    }
    check_steady();
    EQ(get(reader, "large"), 1 << 14);
}

static int gate[2];

static void claim_watch_and_fork(void)
{
    snapbus_writer *writer = CONNECT();
    OK(snapbus_claim(writer, "mine", 0));
    put(writer, "mine", 1);
    WATCH(READER(), "mine");
    if (!OK(fork())) {
        close(gate[1]);
        _exit(read(gate[0], &(char){0}, 1) != 0);
    }
    raise(SIGSTOP);
}

Test(clients, a_forked_child_keeps_no_claim_or_watch_of_its_dead_parent_alive)
{
    begin();
    OK(pipe(gate));
    pid_t parent = start(claim_watch_and_fork);
    OK(waitpid(parent, NULL, WUNTRACED));
    crash(parent);
    AWAIT(status_of(reader).watches == 1);
    OK(snapbus_claim(producer, "mine", 0));
    OK(snapbus_commit(producer));
    close(gate[0]);
    close(gate[1]);
}

Test(clients, a_frame_over_which_the_daemon_hangs_up_is_refused_and_not_sent_again)
{
    begin();
    snapbus_writer *writer = CONNECT();
    OK(snapbus_claim(writer, "mine", 0));
    put(writer, "mine", 1);
    suspend(server);
    CHECK(sb_record_add(&writer->producer->frame, 99, 0, 0));
    OK(snapbus_commit(writer));
    OK(stage(writer, "mine", 16, 2));
    OK(snapbus_commit(writer));
    OK(kill(server, SIGCONT));
    uint64_t lost;
    FAILS(snapbus_flush(writer, 0, &lost), EBADMSG, "has hung up");
    EQ(lost, 2);
    OK(snapbus_claim(producer, "mine", 0));
    FAILS(snapbus_commit(producer), EBUSY, "mine");
    put(writer, "mine", 3);
}
