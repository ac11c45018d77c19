#include "system/worker.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>

void worker_init(struct worker *worker, int event)
{
    *worker = (struct worker){.event = event};
    sched_getaffinity(0, sizeof worker->cpus, &worker->cpus);
    sem_init(&worker->has_job, 0, 0);
    sem_init(&worker->has_ended, 0, 0);
}

static void end_job(struct worker *worker, int result)
{
    worker->result = result;
    if (result < 0)
        snprintf(worker->cause, sizeof worker->cause, "%s", snapbus_error());
    sem_post(&worker->has_ended);
    eventfd_write(worker->event, 1);
}

static void *work(void *context)
{
    struct worker *worker = context;
    sched_setaffinity(0, sizeof worker->cpus, &worker->cpus);
    for (;;) {
        if (sem_wait(&worker->has_job) < 0)
            continue;
        struct job job = worker->job;
        int r = job.run(job.context);
        end_job(worker, r);
        if (r == 0 && job.follow_up)
            job.follow_up(job.context);
    }
    return NULL;
}

void worker_start(struct worker *worker, struct job job)
{
    worker->job = job;
    worker->is_busy = true;
    pthread_t thread;
    int error = worker->has_thread ? 0 : pthread_create(&thread, NULL, work, worker);
    worker->has_thread = !error;
    if (error)
        end_job(worker, sb_fail(error, "cannot start a thread"));
    else
        sem_post(&worker->has_job);
}

void worker_fail(struct worker *worker, int result)
{
    worker->is_busy = true;
    end_job(worker, result);
}

bool worker_take(struct worker *worker, int *result)
{
    if (!worker->is_busy || sem_trywait(&worker->has_ended) < 0)
        return false;
    worker->is_busy = false;
    *result = worker->result < 0 ? sb_fail(-worker->result, "%s", worker->cause) : 0;
    return true;
}
