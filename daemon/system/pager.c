#include "system/pager.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cli/log.h"

int pager_init(struct pager *pager)
{
    *pager = (struct pager){.event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (pager->event < 0)
        return sb_fail_errno("cannot make an eventfd");
    sched_getaffinity(0, sizeof pager->cpus, &pager->cpus);
    return 0;
}

/* In small steps, because each holds locks of the kernel that the loop needs too. */
static void *prepare_pages(void *context)
{
    struct pager *pager = context;
    const struct sb_region *region = pager->region;
    sched_setaffinity(0, sizeof pager->cpus, &pager->cpus);
    while (pager->reached < pager->wanted && !sb_atomic_load(&pager->cancelled, relaxed)) {
        uint64_t to = SB_MIN(pager->reached + SB_BACKING_STEP, pager->wanted);
        if (sb_region_prepare(region, pager->fd, pager->reached, to) < 0)
            break;
        pager->reached = to;
        /* The loop may be waiting for this processor. */
        sched_yield();
    }
    eventfd_write(pager->event, 1);
    return NULL;
}

void pager_start(struct pager *pager, struct sb_region *region, int fd, uint64_t needed,
                 uint64_t wanted)
{
    pager->region = region;
    pager->fd = fd;
    pager->needed = SB_MIN(sb_round_up(needed, 4096), region->length);
    pager->wanted = SB_MIN(sb_round_up(wanted, SB_BACKING_STEP), region->length);
    pager->reached = sb_atomic_load(&region->header->backed, relaxed);
    sb_atomic_store(&pager->cancelled, false, relaxed);
    pager->running = true;
    pager->has_thread = pthread_create(&pager->thread, NULL, prepare_pages, pager) == 0;
    if (!pager->has_thread)
        eventfd_write(pager->event, 1);
}

bool pager_has_ended(const struct pager *pager)
{
    return pager->running && poll(&(struct pollfd){pager->event, POLLIN, 0}, 1, 0) > 0;
}

bool pager_finish(struct pager *pager)
{
    if (pager->has_thread)
        pthread_join(pager->thread, NULL);
    pager->running = false;
    eventfd_read(pager->event, &(eventfd_t){0});

    sb_atomic64 *shared = &pager->region->header->backed;
    uint64_t backed = sb_atomic_load(shared, relaxed);
    bool has_all = pager->reached >= pager->wanted;
    bool has_enough = pager->reached >= pager->needed;
    if (has_enough)
        backed = SB_MAX(backed, has_all ? pager->wanted : pager->needed);
    sb_atomic_store(shared, backed, relaxed);
    /* The file system is full, so what is not needed goes back. No reader touches it. */
    if (!has_all && ftruncate(pager->fd, (off_t)backed) < 0)
        sb_log("cannot give pages back: %m");
    return has_enough;
}

void pager_cancel(struct pager *pager)
{
    if (!pager->running)
        return;
    sb_atomic_store(&pager->cancelled, true, relaxed);
    pager_finish(pager);
}
