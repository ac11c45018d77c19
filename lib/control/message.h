/* Control messages on the writer's socket. No call blocks. docs/formats.md has the exchanges. */
#pragma once

#include "base/paths.h"
#include "base/private_fd.h"
#include "codec/rows.h"

#define SB_MESSAGE_MAGIC 0x73756273U /* "sbus" */
#define SB_PROTOCOL 2
#define SB_TEXT_MAX (128 << 10)

enum sb_message_kind {
    SB_REPLY = 1, /* value: the result, or a negative errno value with the cause as text */
    SB_WATCH,     /* value: the watch's flags; text: patterns. The reply brings the bell. */
    SB_VIEWERS,   /* text: a key. The result is the number of watches that cover it. */
    SB_PRODUCE,   /* asks for the right to send SB_RING; text: the producer's name */
    SB_RING,      /* brings a producer's ring */
    SB_KNOCK,     /* there is work in the ring. No reply. */
    SB_CLAIMS,    /* the reply brings a memfd of struct sb_claim_row, and their number */
    SB_CLIENTS,   /* the same, of struct sb_client_row */
};

/* The flags of SB_WATCH, beside those of the public options. */
#define SB_WATCH_FEED (1U << 16)
#define SB_WATCH_AWAKE (1U << 17) /* it never arms its bell, so commits need not look at that */
#define SB_WATCH_FLAGS                                                                             \
    (SNAPBUS_POLLABLE | SNAPBUS_PASSIVE | SNAPBUS_VIEWERS | SB_WATCH_FEED | SB_WATCH_AWAKE)

/* Text may follow. The first three fields, and the whole of a reply that refuses, are the same in
 * every version of the protocol. So a peer of any version can be told why it is refused. */
struct sb_message {
    uint32_t magic;
    uint16_t protocol;
    uint16_t kind;
    int32_t value;
    uint32_t serial; /* a reply repeats it */
    uint64_t bus_id;
};

struct sb_packet {
    struct sb_message message;
    char *text; /* when received, a zero byte follows it */
    size_t text_size;
    int fds[2];
    int fd_count;
};

/* Returns a new socket, which is a private descriptor, or -1 with errno set. */
int sb_socket(void);

/* As bind() and connect(), for a file in the directory of buses. Its path can be of any length. */
int sb_socket_bind(int socket, const struct sb_paths *paths, const char *path);
int sb_socket_connect(int socket, const struct sb_paths *paths, const char *path);

/* Fills in the magic, and the protocol unless that is set. */
int sb_packet_send(int socket, struct sb_packet *packet);

/* Before the call, `text_size` and `fd_count` say how much may come.
 * -EAGAIN: nothing has. -ECONNRESET: nothing will. -EPROTO, -EPROTONOSUPPORT: it is not ours. */
int sb_packet_receive(int socket, struct sb_packet *packet);
void sb_packet_close_fds(struct sb_packet *packet);

/* Ends a connection and closes its socket, even if another process has a copy of that. */
void sb_hang_up(int *socket);
