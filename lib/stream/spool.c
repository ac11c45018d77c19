#include "stream/spool.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#define SYNC_DELAY_NS (SB_SECOND / 2)

enum { SPARE_BYTES_MAX = 16 << 20 };

struct sb_spool_job {
    struct sb_spool_job *next;
    struct sb_buffer bytes;
    bool ends_part;
};

/* `job` may be NULL. */
static int work(struct sb_parts *parts, const struct sb_spool_job *job, int64_t *sync_at_ns)
{
    if (job) {
        int64_t due_ns = sb_now_ns() + SYNC_DELAY_NS;
        *sync_at_ns = SB_MIN(*sync_at_ns, due_ns);
        int r = sb_parts_write(parts, &job->bytes);
        if (r < 0)
            return r;
    }
    bool ends_part = job && job->ends_part;
    if (!ends_part && sb_now_ns() < *sync_at_ns)
        return 0;
    *sync_at_ns = INT64_MAX;
    return ends_part ? sb_parts_end_part(parts) : sb_parts_sync(parts);
}

static void drop_first_job(struct sb_spool *spool)
{
    struct sb_spool_job *job = spool->first;
    spool->first = job->next;
    spool->queued_bytes -= job->bytes.size;
    if (spool->spare.data || job->bytes.capacity > SPARE_BYTES_MAX)
        sb_buffer_free(&job->bytes);
    else
        spool->spare = job->bytes;
    spool->spare.size = 0;
    free(job);
}

static void await_change(struct sb_spool *spool, int64_t until_ns)
{
    struct timespec until = sb_timespec(until_ns);
    if (until_ns == INT64_MAX)
        pthread_cond_wait(&spool->change, &spool->mutex);
    else
        pthread_cond_timedwait(&spool->change, &spool->mutex, &until);
}

static void *run(void *context)
{
    struct sb_spool *spool = context;
    int64_t sync_at_ns = INT64_MAX;
    pthread_mutex_lock(&spool->mutex);
    while (spool->result == 0 && (spool->first || !spool->is_ending)) {
        const struct sb_spool_job *job = spool->first;
        if (!job && sb_now_ns() < sync_at_ns) {
            await_change(spool, sync_at_ns);
            continue;
        }
        pthread_mutex_unlock(&spool->mutex);
        int r = work(&spool->parts, job, &sync_at_ns);
        pthread_mutex_lock(&spool->mutex);
        spool->result = r;
        if (r < 0)
            snprintf(spool->cause, sizeof spool->cause, "%s", snapbus_error());
        if (job)
            drop_first_job(spool);
        pthread_cond_broadcast(&spool->change);
    }
    pthread_mutex_unlock(&spool->mutex);
    return NULL;
}

int sb_spool_start(struct sb_spool *spool)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&spool->change, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&spool->mutex, NULL);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&spool->thread, NULL, run, spool);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return sb_fail(error, "cannot start a thread");
    spool->has_thread = true;
    return 0;
}

static int outcome(const struct sb_spool *spool)
{
    if (spool->result < 0)
        return sb_fail(-spool->result, "%s", spool->cause);
    return 0;
}

static int add_job(struct sb_spool *spool, struct sb_buffer *bytes, bool ends_part)
{
    while (spool->result == 0 && spool->queued_bytes >= SB_SPOOL_BYTES_MAX) {
        spool->was_full = true;
        await_change(spool, INT64_MAX);
    }
    if (spool->result < 0 || !bytes->size)
        return outcome(spool);
    struct sb_spool_job *job = malloc(sizeof *job);
    if (!job)
        return sb_fail_memory();
    *job = (struct sb_spool_job){NULL, *bytes, ends_part};
    *(spool->first ? &spool->last->next : &spool->first) = job;
    spool->last = job;
    spool->queued_bytes += bytes->size;
    *bytes = spool->spare;
    spool->spare = (struct sb_buffer){0};
    pthread_cond_broadcast(&spool->change);
    return 0;
}

int sb_spool_write(struct sb_spool *spool, struct sb_buffer *bytes, bool ends_part)
{
    pthread_mutex_lock(&spool->mutex);
    int r = add_job(spool, bytes, ends_part);
    pthread_mutex_unlock(&spool->mutex);
    return r;
}

static void end_thread(struct sb_spool *spool)
{
    pthread_mutex_lock(&spool->mutex);
    spool->is_ending = true;
    pthread_cond_broadcast(&spool->change);
    pthread_mutex_unlock(&spool->mutex);
    pthread_join(spool->thread, NULL);
    spool->has_thread = false;
}

int sb_spool_finish(struct sb_spool *spool)
{
    end_thread(spool);
    return outcome(spool);
}

void sb_spool_deinit(struct sb_spool *spool)
{
    if (spool->has_thread)
        end_thread(spool);
    while (spool->first)
        drop_first_job(spool);
    sb_buffer_free(&spool->spare);
    sb_parts_deinit(&spool->parts);
}
