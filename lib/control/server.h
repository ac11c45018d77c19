/* The writer's end of its socket: it accepts clients, and passes each request to a service.
 *
 * One thread owns all of this and calls sb_server_dispatch(): the service thread of a process that
 * owns a bus, or the daemon's loop. Nothing here waits for a client. A client is gone when its
 * connection closes, and not before.
 */
#pragma once

#include "base/buffer.h"
#include "control/message.h"
#include "control/quota.h"
#include "region/region.h"

struct sb_client {
    struct sb_client *next;
    struct sb_client **place; /* the pointer that leads to it */
    int fd;                   /* -1 once it is gone */
    uid_t uid;
    gid_t gid;
    pid_t pid;
    uint64_t number;

    /* The services' own state for it. At most one is set. */
    void *watch;
    void *producer;
};

struct sb_service {
    void *context;
    /* Handles a request, and replies if it has a reply. A failure ends the connection. */
    int (*receive)(void *context, struct sb_client *client, const struct sb_packet *request);
    /* Called when a client for which the service has state is gone. */
    void (*leave)(void *context, struct sb_client *client);
    /* Fills in what it knows of such a client. */
    void (*describe)(void *context, const struct sb_client *client, struct sb_client_row *row);
    /* For producers. Called when one has hung up or was refused. If it returns true, the service
     * has work of that client left, and drops it afterwards. */
    bool (*lingers)(void *context, struct sb_client *client);
};

struct sb_server {
    int epoll; /* readable when there is something to dispatch */
    int listener;
    ino_t socket_inode;
    const struct sb_region *region;
    struct sb_service watches;   /* SB_WATCH and SB_VIEWERS */
    struct sb_service producers; /* the other requests; only the daemon has this service */
    struct sb_quotas quotas;
    struct sb_client *clients;
    uint64_t admitted;
    struct sb_client *gone; /* not freed yet, because a batch of events may still name them */
    char *text;             /* room for that of a request */
    int64_t listen_at_ns;   /* 0, or when to accept again after running out of descriptors */
};

void sb_server_init(struct sb_server *server, const struct sb_region *region);
void sb_server_take_producers(struct sb_server *server, struct sb_service service);
int sb_server_listen(struct sb_server *server, const struct sb_paths *paths, mode_t mode,
                     gid_t group);

/* For a socket whose file was deleted. After a failure the old one stays. */
void sb_server_listen_again(struct sb_server *server, const struct sb_paths *paths, mode_t mode,
                            gid_t group);

/* Handles what is ready. Returns the time by which it must be called again. */
int64_t sb_server_dispatch(struct sb_server *server);

/* Answers a request that has succeeded. */
int sb_client_reply(const struct sb_client *client, const struct sb_packet *request,
                    int32_t result);

/* The same, with a memfd of rows. Their number is the result. */
int sb_client_reply_with_rows(const struct sb_client *client, const struct sb_packet *request,
                              const struct sb_buffer *rows, size_t row_size);

/* Tells the client snapbus_error(), before its connection is ended. */
void sb_client_refuse(const struct sb_client *client, int error);
int sb_fail_out_of_place(const struct sb_packet *request);

/* Ends a connection. With an error, it tells the client snapbus_error() first. */
void sb_server_drop(struct sb_server *server, struct sb_client *client, int error);

void sb_server_refuse_new(struct sb_server *server);

/* Ends every connection, and refuses new ones. */
void sb_server_stop(struct sb_server *server);

/* After sb_server_stop(). */
void sb_server_deinit(struct sb_server *server);

/* The part of that which is safe in a forked child. The clients' descriptors close at its exec. */
void sb_server_abandon(struct sb_server *server);
