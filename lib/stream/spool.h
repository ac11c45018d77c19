/* A thread that writes a recording's parts and syncs them, so that its maker never waits for the
 * disk. While that thread runs, it alone uses `parts`. `mutex` guards the fields after it. */
#pragma once

#include <pthread.h>

#include "stream/parts.h"

#define SB_SPOOL_BYTES_MAX (256 << 20)

struct sb_spool {
    struct sb_parts parts; /* the caller begins it */
    pthread_t thread;
    bool has_thread;
    bool was_full; /* the caller has had to wait */

    pthread_mutex_t mutex;
    pthread_cond_t change;
    struct sb_spool_job *first;
    struct sb_spool_job *last;
    size_t queued_bytes;
    struct sb_buffer spare;
    bool is_ending;
    int result;
    char cause[SB_MESSAGE_MAX];
};

int sb_spool_start(struct sb_spool *spool);

/* Takes the bytes, and leaves an empty buffer. It waits only while SB_SPOOL_BYTES_MAX are queued.
 * Returns the thread's failure, if it has had one. */
int sb_spool_write(struct sb_spool *spool, struct sb_buffer *bytes, bool ends_part);

/* Waits until all is on disk, and ends the thread. */
int sb_spool_finish(struct sb_spool *spool);

/* The same without a result, and also for a spool that has not started or has finished. */
void sb_spool_deinit(struct sb_spool *spool);
