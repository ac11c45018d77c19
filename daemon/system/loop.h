/* Waiting for the daemon's few descriptors, on io_uring or on epoll. */
#pragma once

#include <liburing.h>

#include "system/config.h"

enum source {
    SOURCE_SERVER,
    SOURCE_SIGNALS,
    SOURCE_SAVER,
    SOURCE_PAGER,
    SOURCE_RESIZE,
    SOURCE_ABSENCES,
    SOURCE_COUNT
};

struct loop {
    int fds[SOURCE_COUNT];
    int epoll; /* -1 on io_uring */
    int64_t peek_at_ns;
    struct io_uring uring;
    unsigned armed; /* a bit for each source */
};

/* A source whose descriptor is -1 is never ready. */
int loop_init(struct loop *loop, enum io io, const int fds[SOURCE_COUNT]);
void loop_deinit(struct loop *loop);

/* Returns a bit for each source that is readable, or a failure. */
int loop_wait(struct loop *loop, int64_t timeout_ns);

/* The same for a busy daemon. On io_uring it takes no system call, and on epoll few. */
int loop_peek(struct loop *loop, int64_t now_ns);
