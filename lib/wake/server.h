/* The writer's socket: it accepts clients, holds them to quotas, and keeps the table of watches.
 *
 * One thread owns all of this and calls sb_server_dispatch(): the service thread of a process that
 * owns a bus, or the daemon's loop. Nothing here waits for a client. A client is gone when its
 * connection closes, and not before.
 */
#pragma once

#include "base/buffer.h"
#include "wake/message.h"
#include "wake/waker.h"

#define SB_PATTERNS_PER_USER 262144

struct sb_client {
    struct sb_client *next;
    int fd; /* -1 once it is gone; it is freed with the next table */
    uid_t uid;
    gid_t gid;
    pid_t pid;
    struct sb_filter filter; /* empty unless it is a watch */
    struct sb_bell bell;
    struct sb_packet reply; /* a watch's answer, held back until the table has it */
    void *guest;            /* the daemon's state for a producer */
};

/* What the daemon adds: producers. */
struct sb_guests {
    void *context;
    /* Handles SB_PRODUCE, SB_RING and SB_KNOCK. A failure ends the connection. */
    int (*receive)(void *context, struct sb_client *client, const struct sb_packet *packet);
    void (*leave)(void *context, struct sb_client *client);
};

struct sb_quotas {
    uint32_t clients;
    uint32_t clients_per_user;
};

struct sb_server {
    int epoll; /* readable when there is something to dispatch */
    int listener;
    ino_t socket_inode;
    struct sb_region *region;
    struct sb_waker *waker;
    struct sb_guests guests;
    struct sb_quotas quotas;
    struct sb_client *clients;
    struct sb_buffer users; /* what each one holds */
    char *text;
    int64_t namespace_offset_ns;
    int64_t listen_at_ns;  /* 0, or when to accept again after running out of descriptors */
    int64_t publish_at_ns; /* the next table comes no sooner */
    bool changed;          /* the table is out of date */
};

void sb_server_init(struct sb_server *server, struct sb_region *region, struct sb_waker *waker);
int sb_server_listen(struct sb_server *server, const struct sb_paths *paths, mode_t mode,
                     gid_t group);

/* Zeros mean the defaults. Clients that are already over a quota stay. */
void sb_server_set_quotas(struct sb_server *server, uint32_t clients, uint32_t clients_per_user);

/* Handles what is ready. Returns the time by which it must be called again. */
int64_t sb_server_dispatch(struct sb_server *server);

/* Ends a connection. With an error, it tells the client snapbus_error() first. */
void sb_server_drop(struct sb_server *server, struct sb_client *client, int error);

/* Wakes every watch and ends every connection. */
void sb_server_stop(struct sb_server *server);

void sb_server_deinit(struct sb_server *server);

/* The part of that which is safe in a forked child. The clients' descriptors close at its exec. */
void sb_server_abandon(struct sb_server *server);
