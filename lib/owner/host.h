/* What an owner holds besides its store: the lock, the region's file, the socket and liveness.
 *
 * Starting has three steps: open, listen and announce. The daemon restores its state between the
 * first two, and then serves on its own loop. Any other owner serves on a service thread.
 */
#pragma once

#include "owner/store.h"
#include "region/lock.h"
#include "wake/registry.h"
#include "wake/timer.h"

struct sb_host {
    struct snapbus_writer_options options;
    struct sb_paths paths;
    struct sb_lock lock;
    struct sb_server server;
    struct sb_registry registry;
    struct sb_wake_timer wake_timer;
    struct sb_liveness liveness;
    struct sb_store *store;
    int fd;
    bool unpublished; /* the region is new, and readers do not see it yet */
    bool announced;
    bool is_daemon;
};

/* Takes the lock, and starts `store` on a region that it creates or takes over. Close the host
 * after a failure too. The daemon takes over a region of any measures, since it can resize it. */
int sb_host_open(struct sb_host *host, struct sb_store *store, const char *bus,
                 const struct snapbus_writer_options *options, bool is_daemon);

/* Opens the socket, and lets readers in. */
int sb_host_listen(struct sb_host *host);

/* Shows readers that the writer lives, for as long as the calling thread does. The same thread
 * must withdraw that, by the next call or by closing the host. */
void sb_host_announce(struct sb_host *host);
void sb_host_withdraw(struct sb_host *host);

/* Serves the socket. Returns the time by which it must be called again. */
int64_t sb_host_dispatch(struct sb_host *host);

/* For a service thread. Puts the socket back if only that was deleted. Returns false if the region
 * was. */
bool sb_host_check_files(struct sb_host *host);

/* In a forked child, `owned` is false: the bus is left alone. */
void sb_host_close(struct sb_host *host, bool owned);
