/* snapbusd: owns a bus, and commits the frames of its producers.
 *
 * One loop owns all state. It takes turns on the rings while they have work, spins for a moment
 * when they have none, and then sleeps until a producer knocks.
 */
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "cli/log.h"
#include "cli/options.h"
#include "cli/units.h"
#include "connections.h"
#include "handover.h"
#include "leases.h"
#include "lineage.h"
#include "logger.h"
#include "loop.h"
#include "notify.h"
#include "pager.h"
#include "resize.h"
#include "restore.h"
#include "saver.h"
#include "standbys.h"
#include "syncs.h"
#include "turns.h"

enum { HOLDERS_A_TICK = 64 };

enum ending { GO_ON, STOP, PUBLISH_AGAIN, RESIZE };

struct daemon {
    struct config config;
    int argc;
    char **argv;
    int signals;
    snapbus_writer *writer;
    struct claims claims;
    struct producers producers;
    struct saver saver;
    struct pager pager;
    struct loop loop;
    int64_t dispatch_at_ns;
    int64_t tick_at_ns;
};

static int open_bus(struct daemon *daemon)
{
    const struct config *config = &daemon->config;
    uint64_t group = config->group == UNSET ? config->writers_group : config->group;
    uint64_t mode = config->mode || group == UNSET ? config->mode : 0640;
    struct snapbus_writer_options options = {
        .struct_size = sizeof options,
        .flags = group == UNSET ? 0 : SNAPBUS_SET_GROUP,
        .size = config->size,
        .max_slots = (uint32_t)config->max_slots,
        .mode = (uint32_t)mode,
        .group = (uint32_t)group,
        .max_clients = (uint32_t)config->max_clients,
        .max_clients_per_user = (uint32_t)config->max_clients_per_user,
    };
    return sb_writer_open_unserved(*config->bus ? config->bus : NULL, &options, &daemon->writer);
}

static void keep_size(struct daemon *daemon)
{
    const struct sb_region *region = &daemon->writer->store.region;
    sb_log("the bus keeps its size and its slots: %s", snapbus_error());
    daemon->config.size = region->size;
    daemon->config.max_slots = region->max_slots;
}

/* A setting that is absent keeps what the bus has. */
static uint64_t wanted_size(const struct daemon *daemon)
{
    return daemon->config.size ? daemon->config.size : daemon->writer->store.region.size;
}

static uint32_t wanted_slots(const struct daemon *daemon)
{
    uint32_t max_slots = (uint32_t)daemon->config.max_slots;
    return max_slots ? max_slots : daemon->writer->store.region.max_slots;
}

static enum ending on_hangup(struct daemon *daemon)
{
    struct config *config = &daemon->config;
    if (config_reload(config, daemon->argc, daemon->argv) < 0) {
        sb_log("%s; the settings stay as they were", snapbus_error());
        return GO_ON;
    }
    sb_quotas_set(&daemon->writer->host->server.quotas, (uint32_t)config->max_clients,
                  (uint32_t)config->max_clients_per_user);
    const struct sb_store *store = &daemon->writer->store;
    if (wanted_size(daemon) != store->region.size ||
        wanted_slots(daemon) != store->region.max_slots) {
        if (resize_check(store, wanted_size(daemon), wanted_slots(daemon)) == 0)
            return RESIZE;
        keep_size(daemon);
    }
    sb_log("the configuration is reloaded");
    return GO_ON;
}

static enum ending on_signals(struct daemon *daemon)
{
    enum ending ending = GO_ON;
    struct signalfd_siginfo signal;
    while (ending == GO_ON && read(daemon->signals, &signal, sizeof signal) > 0)
        ending = signal.ssi_signo == SIGHUP ? on_hangup(daemon) : STOP;
    return ending;
}

static bool is_in_place(const char *path, uint64_t inode)
{
    struct stat file;
    return lstat(path, &file) == 0 ? file.st_ino == inode : errno != ENOENT;
}

static bool files_are_in_place(const struct sb_host *host)
{
    return is_in_place(host->paths.region, host->store->region.inode) &&
           is_in_place(host->paths.lock, host->lock.inode) &&
           is_in_place(host->paths.socket, host->server.socket_inode);
}

/* Returns when it wants to be called again. */
static int64_t drive_saver(struct daemon *daemon, bool finished, int64_t now_ns)
{
    struct saver *saver = &daemon->saver;
    struct producers *producers = &daemon->producers;
    if (finished && saver->running) {
        struct state_version answered;
        int r = saver_finish(saver, &answered);
        syncs_answer(producers, answered, -r);
    }
    if (!*saver->path || saver_is_current(saver)) {
        if (producers->wants_save)
            syncs_answer(producers, state_version_now(&daemon->claims), *saver->path ? 0 : ENOTSUP);
        return INT64_MAX;
    }
    int64_t due_ns = saver_due_ns(saver, daemon->config.save_interval_ns);
    if (!saver->running && (producers->wants_save || now_ns >= due_ns))
        saver_start(saver);
    if (producers->wants_save) {
        saver_beat(saver);
        return now_ns + SAVE_HEARTBEAT_NS;
    }
    return saver->running ? INT64_MAX : due_ns;
}

static enum ending handle(struct daemon *daemon, int ready, int64_t now_ns)
{
    if ((ready & 1 << SOURCE_SERVER) || now_ns >= daemon->dispatch_at_ns)
        daemon->dispatch_at_ns = sb_host_dispatch(daemon->writer->host);
    if (now_ns >= daemon->tick_at_ns) {
        daemon->tick_at_ns = now_ns + SB_SECOND;
        turns_tick(&daemon->producers);
        sb_count(&producers_header(&daemon->producers)->dropped_log_lines,
                 (int64_t)logger_take_drops());
        claims_end_absent(&daemon->claims, HOLDERS_A_TICK);
        claims_reap(&daemon->claims, false);
        if (!files_are_in_place(daemon->writer->host))
            return PUBLISH_AGAIN;
    }
    if (ready & 1 << SOURCE_SIGNALS)
        return on_signals(daemon);
    return GO_ON;
}

static void drive_pager(struct daemon *daemon, bool finished)
{
    struct pager *pager = &daemon->pager;
    struct producers *producers = &daemon->producers;
    if (finished && pager->running)
        turns_resume(producers, !pager_finish(pager));
    else if (producers->pages_needed && !pager->running)
        pager_start(pager, daemon->writer->host, producers->pages_needed, producers->pages_wanted);
}

/* Ends leases and keys, and lets standbys in. Returns when it wants to be called again. */
static int64_t keep_time(struct daemon *daemon, int64_t now_ns)
{
    struct producers *producers = &daemon->producers;
    int64_t offset_ns = daemon->writer->store.clock.namespace_offset_ns;
    int64_t bus_ns = now_ns - offset_ns;
    if (bus_ns >= deadlines_next_ns(&daemon->claims.lease_looks))
        leases_check(&daemon->claims, bus_ns);
    if (bus_ns >= expiry_next_ns(&producers->expiry))
        expiry_step(&producers->expiry, bus_ns);
    int64_t next_ns = standbys_check(producers, bus_ns);
    next_ns = SB_MIN(next_ns, deadlines_next_ns(&daemon->claims.lease_looks));
    next_ns = SB_MIN(next_ns, expiry_next_ns(&producers->expiry));
    return next_ns == INT64_MAX ? next_ns : next_ns + offset_ns;
}

/* Returns an ending or a failure. */
static int run_loop(struct daemon *daemon)
{
    struct producers *producers = &daemon->producers;
    int64_t sleep_at_ns = 0;
    for (int ready = 0;;) {
        bool worked = turns_take(producers);
        worked |= connections_tidy(producers);
        drive_pager(daemon, ready & 1 << SOURCE_PAGER);
        int64_t now_ns = sb_now_ns();
        enum ending ending = handle(daemon, ready, now_ns);
        if (ending != GO_ON)
            return (int)ending;
        int64_t timers_ns = keep_time(daemon, now_ns);
        int64_t saver_ns = drive_saver(daemon, ready & 1 << SOURCE_SAVER, now_ns);
        int64_t until_ns = SB_MIN(timers_ns, saver_ns);
        if (worked)
            sleep_at_ns = now_ns;
        if (worked || now_ns < sb_deadline_ns(sleep_at_ns, daemon->config.spin_ns)) {
            ready = loop_peek(&daemon->loop, now_ns);
        } else {
            until_ns = SB_MIN(until_ns, SB_MIN(daemon->dispatch_at_ns, daemon->tick_at_ns));
            bool idle = !ready && turns_fall_asleep(producers);
            ready = loop_wait(&daemon->loop, idle ? until_ns - now_ns : 0);
            turns_wake_up(producers);
        }
        if (ready < 0)
            return ready;
    }
}

/* A file that cannot be made is better reported now than at the first save. A full disk is no
 * reason not to serve what an existing file has brought back. */
static int save_first(struct saver *saver)
{
    if (!saver->must_save_first)
        return 0;
    int r = saver_save_now(saver);
    bool is_full = r == -ENOSPC || r == -EDQUOT;
    return is_full && access(saver->path, F_OK) == 0 ? 0 : r;
}

static int stop(struct daemon *daemon, int ending)
{
    if (ending == STOP)
        notify_systemd("STOPPING=1");
    loop_deinit(&daemon->loop);
    pager_cancel(&daemon->pager);
    connections_stop(&daemon->producers);
    int r = saver_save_now(&daemon->saver);
    if (ending != STOP)
        return ending;
    if (r < 0)
        return r;
    saver_mark_final(&daemon->saver);
    return STOP;
}

/* Returns an ending or a failure. */
static int serve(struct daemon *daemon)
{
    struct sb_host *host = daemon->writer->host;
    int r = connections_init(&daemon->producers, daemon->writer, &daemon->claims,
                             daemon->config.writers_group);
    if (r == 0)
        r = sb_host_listen(host, true);
    if (r == 0)
        r = save_first(&daemon->saver);
    const int fds[SOURCE_COUNT] = {host->server.epoll, daemon->signals, daemon->saver.event,
                                   daemon->pager.event};
    if (r == 0)
        r = loop_init(&daemon->loop, daemon->config.io, fds);
    if (r < 0)
        return r;
    daemon->producers.has_pager = true;
    logger_flush();
    leases_start(&daemon->claims);
    sb_host_announce(host);
    sb_log("serving bus '%s' on %s: %s, %u slots, generation %" PRIu64, host->paths.name,
           daemon->loop.epoll < 0 ? "io_uring" : "epoll",
           sb_format_size((double)host->store->region.size).text, host->store->region.max_slots,
           host->store->generation);
    notify_systemd("READY=1");
    daemon->dispatch_at_ns = 0;
    daemon->tick_at_ns = 0;
    return stop(daemon, run_loop(daemon));
}

/* Takes over from the last writer of the region, and from the daemon that wrote `notes`. */
static int inherit(struct daemon *daemon, const struct sb_buffer *notes)
{
    struct sb_host *host = daemon->writer->host;
    if (!host->unpublished)
        lineage_add(&host->store->region, lineage_present(&host->store->region));
    claims_init(&daemon->claims, host);
    return handover_import(&daemon->claims, notes);
}

static int start(struct daemon *daemon)
{
    struct sb_buffer notes = {0};
    int r = open_bus(daemon);
    if (r == 0)
        r = saver_attach(&daemon->saver, daemon->writer->host, &notes);
    if (r == 0)
        r = inherit(daemon, &notes);
    sb_buffer_free(&notes);
    return r;
}

/* Lets go of the bus, and takes up whatever has its name now. */
static int reopen_bus(struct daemon *daemon)
{
    claims_deinit(&daemon->claims);
    snapbus_writer_close(daemon->writer);
    daemon->saver.has_saved = false;
    daemon->saver.must_save_first = false;
    daemon->saver.started_at_ns = 0;
    return open_bus(daemon);
}

static int check_bus(const struct daemon *daemon, uint64_t bus_id)
{
    if (daemon->writer->store.region.bus_id != bus_id)
        return sb_fail(EEXIST, "another writer has made a new bus of that name");
    return 0;
}

static int resize(struct daemon *daemon)
{
    uint64_t bus_id = daemon->writer->store.region.bus_id;
    if (resize_bus(daemon->writer->host, wanted_size(daemon), wanted_slots(daemon), &bus_id) < 0)
        keep_size(daemon);
    int r = reopen_bus(daemon);
    if (r == 0)
        r = check_bus(daemon, bus_id);
    if (r == 0)
        r = inherit(daemon, &(struct sb_buffer){0});
    if (r == 0)
        sb_log("the configuration is reloaded");
    return r;
}

/* If the region is still there this is a takeover, and otherwise a new bus with the same values. */
static int publish_again(struct daemon *daemon)
{
    struct sb_host *host = daemon->writer->host;
    struct sb_region *region = &daemon->writer->store.region;
    uint64_t bus_id = region->bus_id;
    struct state state;
    sb_log("the files of bus '%s' were removed (by systemd's RemoveIPC?): publishing it again",
           host->paths.name);
    int r = state_begin(&state, &daemon->claims);
    if (r == 0)
        r = state_take(&state, host->fd);
    if (r == 0) {
        if (!is_in_place(host->paths.region, region->inode))
            sb_region_mark_removed(region);
        r = reopen_bus(daemon);
    }
    if (r == 0 && daemon->writer->host->unpublished)
        r = restore_from_memory(&state, daemon->writer->host);
    else if (r == 0)
        r = check_bus(daemon, bus_id);
    if (r == 0)
        r = inherit(daemon, &state.notes);
    state_deinit(&state);
    return r;
}

static int prepare_process(struct daemon *daemon)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    daemon->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (daemon->signals < 0)
        return sb_fail_errno("cannot take signals");
    int r = logger_start();
    if (r < 0 || daemon->config.cpu == UNSET)
        return r;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(daemon->config.cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        return sb_fail_errno("cannot run on processor %" PRIu64, daemon->config.cpu);
    return 0;
}

static int run(struct daemon *daemon)
{
    int r = config_load(&daemon->config, daemon->argc, daemon->argv);
    if (r == 0)
        r = saver_init(&daemon->saver, daemon->config.state, &daemon->claims);
    if (r == 0)
        r = pager_init(&daemon->pager);
    if (r == 0)
        r = prepare_process(daemon);
    if (r == 0)
        r = start(daemon);
    while (r == 0) {
        r = serve(daemon);
        if (r == PUBLISH_AGAIN)
            r = publish_again(daemon);
        else if (r == RESIZE)
            r = resize(daemon);
    }
    return r;
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    sb_fill_standard_streams();
    daemon.argc = argc;
    daemon.argv = argv;
    int r = run(&daemon);
    sb_log("%s", r < 0 ? snapbus_error() : "stopped; the last values stay readable");
    snapbus_writer_close(daemon.writer);
    logger_flush();
    return r < 0;
}
