#include "service.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "claims/leases.h"
#include "cli/log.h"
#include "cli/units.h"
#include "producers/connections.h"
#include "producers/horizon.h"
#include "producers/rights.h"
#include "producers/syncs.h"
#include "producers/turns.h"
#include "system/logger.h"
#include "system/notify.h"

static struct sb_host *host_of(const struct service *service)
{
    return sb_writer_host(service->bus->writer);
}

static void reload(struct service *service)
{
    struct config *config = service->bus->config;
    if (config_reload(config, service->argc, service->argv) < 0) {
        sb_log("%s; the settings stay as they were", snapbus_error());
        return;
    }
    sb_quotas_set(&host_of(service)->server.quotas, (uint32_t)config->max_clients,
                  (uint32_t)config->max_clients_per_user);
    rights_follow_rules(&service->producers);
    service->bus->saver.is_paused = false;
    resize_cancel(&service->resize);
    service->reloaded_at_ns = sb_writer_now(service->bus->writer);
    service->was_reloaded = true;
}

static enum ending on_signals(struct service *service)
{
    struct signalfd_siginfo signal;
    while (read(service->signals, &signal, sizeof signal) > 0) {
        if (signal.ssi_signo != SIGHUP)
            return STOP;
        reload(service);
    }
    return GO_ON;
}

static void tick(struct service *service)
{
    struct sb_header *header = producers_header(&service->producers);
    turns_tick(&service->producers);
    sb_count(&header->dropped_log_lines, (int64_t)logger_take_drops());
}

static enum ending handle(struct service *service, int ready, int64_t now_ns)
{
    if ((ready & 1 << SOURCE_SERVER) || now_ns >= service->dispatch_at_ns)
        service->dispatch_at_ns = sb_host_dispatch(host_of(service));
    if (now_ns >= service->tick_at_ns) {
        service->tick_at_ns = now_ns + SB_SECOND;
        tick(service);
        if (!bus_files_are_in_place(service->bus))
            return PUBLISH_AGAIN;
    }
    if (ready & 1 << SOURCE_SIGNALS)
        return on_signals(service);
    return GO_ON;
}

static void drive_pager(struct service *service, bool has_ended)
{
    struct pager *pager = &service->pager;
    struct producers *producers = &service->producers;
    if (has_ended && pager->running)
        turns_resume(producers, !pager_finish(pager));
    else if (producers->pages_needed && !pager->running)
        pager_start(pager, sb_writer_region(producers->writer), host_of(service)->fd,
                    producers->pages_needed, producers->pages_wanted);
}

/* The keys that were over at the reload go first, since the bus may fit its new size without them.
 */
static void begin_resize(struct service *service)
{
    if (!service->reloaded_at_ns ||
        expiry_next_ns(&service->producers.expiry) <= service->reloaded_at_ns)
        return;
    service->reloaded_at_ns = 0;
    if (!resize_begin(&service->resize, service->bus) && service->was_reloaded)
        sb_log("the configuration is reloaded");
}

/* A save reads the old region, so the copy waits until that has ended. Returns 1 after the copy. */
static int drive_resize(struct service *service, bool has_event)
{
    struct resize *resize = &service->resize;
    struct saver *saver = &service->bus->saver;
    begin_resize(service);
    if (has_event && pager_has_ended(&resize->pager)) {
        pager_finish(&resize->pager);
        saver->is_paused = true;
    }
    if (!saver->is_paused || saver_is_busy(saver))
        return 0;
    saver->is_paused = false;
    pager_cancel(&service->pager);
    turns_resume(&service->producers, false);
    int r = resize_finish(resize, service->bus, &service->producers);
    if (r < 0)
        return r;
    if (service->was_reloaded)
        sb_log("the configuration is reloaded");
    return 1;
}

/* Does what is due, and returns when the next thing is. */
static int64_t keep_time(struct service *service, int ready, int64_t now_ns)
{
    struct bus *bus = service->bus;
    int64_t absence_ns =
        absences_check(&service->absences, &bus->claims, ready & 1 << SOURCE_ABSENCES, now_ns);
    int64_t next_ns = turns_keep_time(&service->producers, now_ns);
    int64_t save_ns = syncs_drive_saver(&service->producers, &bus->saver, ready & 1 << SOURCE_SAVER,
                                        bus->config->save_interval_ns, now_ns);
    next_ns = SB_MIN(next_ns, absence_ns);
    next_ns = SB_MIN(next_ns, save_ns);
    next_ns = SB_MIN(next_ns, service->dispatch_at_ns);
    return SB_MIN(next_ns, service->tick_at_ns);
}

/* Returns an ending or a failure. */
static int run_loop(struct service *service)
{
    struct producers *producers = &service->producers;
    int64_t worked_at_ns = 0;
    for (int ready = 0;;) {
        bool worked = turns_take(producers);
        worked |= connections_tidy(producers);
        drive_pager(service, ready & 1 << SOURCE_PAGER);
        int64_t now_ns = sb_now_ns();
        enum ending ending = handle(service, ready, now_ns);
        if (ending != GO_ON)
            return (int)ending;
        /* A producer that gets its answer now may be about to commit again. */
        worked |= (ready & 1 << SOURCE_SAVER) && syncs_are_waiting(producers);
        int64_t until_ns = keep_time(service, ready, now_ns);
        int resized = drive_resize(service, ready & 1 << SOURCE_RESIZE);
        if (resized < 0)
            return resized;
        worked |= resized;

        if (worked)
            worked_at_ns = now_ns;
        if (worked || now_ns < sb_deadline_ns(worked_at_ns, service->bus->config->spin_ns)) {
            ready = loop_peek(&service->loop, now_ns);
        } else {
            bool idle = !ready && turns_fall_asleep(producers);
            ready = loop_wait(&service->loop, idle ? until_ns - now_ns : 0);
            turns_wake_up(producers);
        }
        if (ready < 0)
            return ready;
    }
}

/* If the keys do not fit, it is tried again once those that are over have gone. */
static int resize_at_start(struct service *service)
{
    int64_t now_ns = sb_writer_now(service->bus->writer);
    if (resize_begin(&service->resize, service->bus))
        return resize_finish(&service->resize, service->bus, &service->producers);
    if (expiry_next_ns(&service->producers.expiry) <= now_ns)
        service->reloaded_at_ns = now_ns;
    return 0;
}

static int start(struct service *service)
{
    struct bus *bus = service->bus;
    int r = connections_init(&service->producers, &bus->claims, bus->config->writers_group,
                             &bus->config->rules);
    if (r < 0)
        return r;
    if (host_of(service)->unpublished)
        horizon_catch_up(&service->producers);
    r = sb_host_listen(host_of(service));
    if (r < 0)
        return r;
    r = resize_at_start(service);
    if (r < 0)
        return r;
    r = saver_save_first(&bus->saver);
    if (r < 0)
        return r;
    const int fds[SOURCE_COUNT] = {host_of(service)->server.epoll,
                                   service->signals,
                                   bus->saver.event,
                                   service->pager.event,
                                   service->resize.pager.event,
                                   service->absences.inotify};
    service->producers.has_pager = true;
    service->dispatch_at_ns = 0;
    service->tick_at_ns = 0;
    return loop_init(&service->loop, bus->config->io, fds);
}

static void announce(struct service *service)
{
    snapbus_writer *writer = service->bus->writer;
    const struct sb_region *region = sb_writer_region(writer);
    logger_flush();
    leases_start(&service->bus->claims);
    horizon_await_return(&service->producers);
    sb_host_announce(host_of(service));
    sb_log("serving bus '%s' on %s: %s, %u slots, generation %" PRIu64,
           host_of(service)->paths.name, service->loop.epoll < 0 ? "io_uring" : "epoll",
           sb_format_size((double)region->size).text, region->max_slots,
           sb_writer_generation(writer));
    notify_systemd("READY=1");
}

static int stop(struct service *service, int ending)
{
    if (ending == STOP)
        notify_systemd("STOPPING=1");
    loop_deinit(&service->loop);
    resize_cancel(&service->resize);
    service->bus->saver.is_paused = false;
    pager_cancel(&service->pager);
    connections_stop(&service->producers);
    int r = saver_save_now(&service->bus->saver);
    if (ending != STOP)
        return ending;
    if (r < 0)
        return r;
    saver_mark_final(&service->bus->saver);
    return STOP;
}

int service_run(struct service *service)
{
    int r = start(service);
    if (r < 0)
        return r;
    announce(service);
    return stop(service, run_loop(service));
}
