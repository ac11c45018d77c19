/* What an owner holds besides its store: the lock, the region's file, the socket and liveness.
 *
 * Starting has three steps, so that the daemon can restore its state between the first two, and
 * serve on its own loop. snapbus_writer_open() serves on a thread.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "region/lock.h"
#include "wake/server.h"
#include "writer/writer.h"

struct sb_host {
    struct snapbus_writer_options options;
    struct sb_paths paths;
    struct sb_lock lock;
    struct sb_server server;
    struct sb_liveness liveness;
    struct sb_store *store;
    int fd;
    bool unpublished; /* the region is new, and readers do not see it yet */
    bool announced;

    /* The service thread, if there is one. */
    int stop;
    pthread_t thread;
    sem_t started;
};

/* Takes the lock, and creates or takes over the region. */
int sb_host_open(const char *bus, const struct snapbus_writer_options *options,
                 snapbus_writer **writer);

/* Opens the socket, and lets readers in. */
int sb_host_listen(struct sb_host *host, bool is_daemon);

/* Shows readers that the writer lives, for as long as the calling thread does. That thread must be
 * the one to close the writer, unless it is the service thread. */
void sb_host_announce(struct sb_host *host);

/* In a forked child, `owned` is false: the bus is left alone. */
void sb_host_free(struct sb_host *host, bool owned);
