#include "owner/host.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/memory.h"
#include "owner/access.h"
#include "owner/logging.h"
#include "owner/migrate.h"

#define DEFAULT_SIZE (UINT64_C(1) << 30)

enum { DEFAULT_SLOTS = 65536, BYTES_A_DEFAULT_SLOT = 256 };

/* A process that locks its memory, or a small file system, has little to spare. */
static uint64_t choose_log_size(const struct sb_host *host, uint64_t size)
{
    if (host->options.log_size)
        return host->options.log_size;
    struct statvfs system;
    bool is_small = fstatvfs(host->fd, &system) == 0 && system.f_blocks &&
                    (uint64_t)system.f_bavail * system.f_frsize < 256 << 20;
    uint64_t most = is_small || sb_memory_is_locked() ? 1 << 20 : 16 << 20;
    uint64_t wanted = sb_power_of_two(SB_MAX(size / 64, 256U << 10));
    return SB_MIN(wanted, most);
}

static int create(struct sb_host *host)
{
    uint64_t size = host->options.size ? host->options.size : DEFAULT_SIZE;
    uint32_t slots = host->options.max_slots;
    if (!slots)
        slots = (uint32_t)SB_MIN(size / BYTES_A_DEFAULT_SLOT + 1, DEFAULT_SLOTS);
    host->unpublished = true;
    if (ftruncate(host->fd, 0) < 0)
        return sb_fail_errno("cannot empty %s", host->paths.region);
    return sb_region_create(&host->store->region, host->fd,
                            (struct sb_measures){size, slots, choose_log_size(host, size)}, 0);
}

static int fail_measures(const struct sb_host *host)
{
    const struct sb_region *region = &host->store->region;
    return sb_fail(EEXIST,
                   "bus '%s' exists with a size of %" PRIu64
                   " bytes and %u slots, and a log of %" PRIu64
                   " bytes: ask for those, or start snapbusd once to change them; or "
                   "remove it with 'snapbus rm', which keeps only what is in a state file",
                   host->paths.name, region->size, region->max_slots, region->log_size);
}

static int check_measures(const struct sb_host *host, struct sb_measures measures)
{
    const struct snapbus_writer_options *options = &host->options;
    if (host->is_daemon || ((!options->size || options->size == measures.size) &&
                            (!options->max_slots || options->max_slots == measures.max_slots) &&
                            (!options->log_size || options->log_size == measures.log_size)))
        return 0;
    return fail_measures(host);
}

/* A larger size is taken at once, for a bus that is too full to be converted in its own. */
static int migrate(struct sb_host *host)
{
    struct sb_region *region = &host->store->region;
    uint64_t size = SB_MAX(host->options.size, region->size);
    struct sb_measures measures = {size, region->max_slots, choose_log_size(host, size)};
    int r = check_measures(host, measures);
    if (r < 0)
        return r;
    r = sb_region_migrate(region, &host->paths, &host->options, measures);
    if (r < 0)
        return r;
    sb_region_unmap(region);
    sb_close(&host->fd);
    host->fd = sb_open_region_for_writing(&host->paths, 0);
    if (host->fd < 0)
        return host->fd;
    return sb_region_map(region, host->fd, host->paths.region, true);
}

static int take_over(struct sb_host *host)
{
    const struct sb_region *region = &host->store->region;
    int r = sb_check_vacant(&host->lock, region, &host->paths);
    if (r < 0)
        return r;
    if (region->format < SB_REGION_FORMAT)
        return migrate(host);
    return check_measures(host, sb_region_measures(region));
}

/* Finishes a removal that was cut short. Readers may still map that file, so it is not reused. */
static int replace_removed(struct sb_host *host)
{
    sb_region_mark_removed(&host->store->region);
    sb_region_unmap(&host->store->region);
    sb_close(&host->fd);
    unlink(host->paths.region);
    host->fd = sb_open_region_for_writing(&host->paths, O_CREAT | O_EXCL);
    if (host->fd < 0)
        return host->fd;
    return create(host);
}

static int map_region(struct sb_host *host)
{
    struct sb_region *region = &host->store->region;
    host->fd = sb_open_region_for_writing(&host->paths, O_CREAT);
    if (host->fd < 0)
        return host->fd;
    int r = sb_region_map(region, host->fd, host->paths.region, true);
    if (r == -ENOENT)
        return create(host);
    if (r < 0)
        return r;
    if (sb_region_is_removed(region))
        return replace_removed(host);
    return take_over(host);
}

static int read_options(struct sb_host *host, const struct snapbus_writer_options *options)
{
    struct snapbus_writer_options *given = &host->options;
    int r = sb_options_copy(given, sizeof *given, options);
    if (r < 0)
        return r;
    r = sb_flags_check(given->flags, SNAPBUS_NO_TIME | SNAPBUS_SET_GROUP | SNAPBUS_SET_CPU);
    if (r < 0)
        return r;
    if (given->reserved)
        return sb_fail(EINVAL, "a reserved option is not zero");
    if (given->log_size > SB_LOG_MOST || (given->log_size && given->log_size < SB_LOG_LEAST))
        return sb_fail(EINVAL, "a log has 4 KiB to 1 GiB, not %" PRIu64 " bytes", given->log_size);
    if (given->log_size)
        given->log_size = sb_power_of_two(given->log_size);
    int64_t interval_ns = given->wake_interval_ns;
    if (interval_ns && (interval_ns < 100 * SB_MICROSECOND || interval_ns > SB_SECOND))
        return sb_fail(EINVAL, "a wake interval is 100 us to 1 s, not %" PRId64 " ns", interval_ns);
    given->mode = given->mode ? given->mode : 0600;
    if ((given->mode & ~0044U) != 0600)
        return sb_fail(EINVAL,
                       "the mode is 0600, 0640, 0604 or 0644, not 0%o: others may only read",
                       given->mode);
    if (!(given->flags & SNAPBUS_SET_GROUP))
        given->group = (gid_t)-1;
    return 0;
}

int sb_host_open(struct sb_host *host, struct sb_store *store, const char *bus,
                 const struct snapbus_writer_options *options, bool is_daemon)
{
    *host = (struct sb_host){.store = store, .fd = -1, .lock.fd = -1, .is_daemon = is_daemon};
    sb_server_init(&host->server, &store->region);
    int r = read_options(host, options);
    if (r < 0)
        return r;
    struct snapbus_identity identity;
    r = sb_identity_init(&identity, host->options.name);
    if (r < 0)
        return r;
    r = sb_paths_init(&host->paths, bus);
    if (r < 0)
        return r;
    r = sb_lock_take(&host->lock, &host->paths);
    if (r < 0)
        return r;
    r = map_region(host);
    if (r < 0)
        return r;
    store->timed = !(host->options.flags & SNAPBUS_NO_TIME);
    sb_quotas_set(&host->server.quotas, host->options.max_clients,
                  host->options.max_clients_per_user);
    r = sb_store_init(store, host->fd, host->paths.region);
    if (r < 0)
        return r;
    store->writer = sb_store_hold_writer(store, &identity);
    return 0;
}

static void note_wall_clock(struct sb_host *host)
{
    sb_atomic64 *shared = &host->store->region.header->wall_offset_ns;
    int64_t namespace_ns = host->store->clock.space.boot_ns;
    int64_t known_ns = (int64_t)sb_atomic_load(shared, relaxed);
    int64_t offset_ns =
        sb_wall_offset_on_ns(CLOCK_BOOTTIME, sb_time_subtract(known_ns, namespace_ns)) +
        namespace_ns;
    if (offset_ns != known_ns)
        sb_atomic_store(shared, (uint64_t)offset_ns, relaxed);
}

int64_t sb_host_dispatch(struct sb_host *host)
{
    int64_t server_ns = sb_server_dispatch(&host->server);
    int64_t now_ns = sb_now_ns();
    int64_t timer_ns = sb_wake_timer_run(&host->wake_timer, &host->registry, now_ns);
    sb_registry_publish(&host->registry);
    note_wall_clock(host);
    int64_t next_ns = SB_MIN(server_ns, timer_ns);
    return SB_MIN(next_ns, now_ns + SB_SECOND);
}

bool sb_host_check_files(struct sb_host *host)
{
    struct stat file;
    if (fstat(host->fd, &file) == 0 && !file.st_nlink)
        return false;
    bool lacks_socket = lstat(host->paths.socket, &file) < 0 && errno == ENOENT;
    if (lacks_socket && lstat(host->paths.region, &file) == 0 &&
        file.st_ino == host->store->region.inode)
        sb_server_listen_again(&host->server, &host->paths, host->options.mode,
                               host->options.group);
    return true;
}

int sb_host_listen(struct sb_host *host)
{
    struct sb_region *region = &host->store->region;
    int r = sb_set_access(&host->options, host->fd, host->paths.region);
    if (r < 0)
        return r;
    sb_sweep_temporary_files(&host->paths);
    r = sb_server_listen(&host->server, &host->paths, host->options.mode, host->options.group);
    if (r < 0)
        return r;
    sb_registry_init(&host->registry, &host->server, &host->store->waker, region->header);
    sb_store_await_feeds(host->store);
    sb_wake_timer_init(&host->wake_timer, region, host->options.wake_interval_ns);
    note_wall_clock(host);
    if (host->unpublished)
        sb_region_publish(region);
    host->unpublished = false;
    /* The release store in show_life() orders these. */
    sb_atomic_store(&region->header->writer_pid, (uint32_t)getpid(), relaxed);
    sb_atomic_store(&region->header->writer_release, sb_release_number(), relaxed);
    sb_atomic_store(&region->header->lock_inode, host->lock.inode, relaxed);
    sb_atomic_store(&region->header->is_daemon, host->is_daemon, relaxed);
    sb_atomic_store(&region->header->producers, 0, relaxed);
    sb_count(&region->header->epoch, 1);
    return 0;
}

void sb_host_announce(struct sb_host *host)
{
    sb_liveness_begin(&host->liveness, &host->store->region);
    host->announced = true;
}

void sb_host_withdraw(struct sb_host *host)
{
    if (host->announced)
        sb_liveness_end(&host->liveness);
    host->announced = false;
}

static void leave_bus(struct sb_host *host)
{
    sb_host_withdraw(host);
    sb_registry_wake_all(&host->registry, (struct sb_ringing){0});
    sb_server_stop(&host->server);
    sb_registry_publish(&host->registry);
    sb_server_deinit(&host->server);
    if (host->unpublished) {
        unlink(host->paths.region);
        unlink(host->paths.lock);
    }
}

void sb_host_close(struct sb_host *host, bool owned)
{
    /* A child cannot trust lists that the parent's service thread may have been changing. */
    if (owned)
        leave_bus(host);
    else
        sb_server_abandon(&host->server);
    sb_close(&host->fd);
    sb_lock_release(&host->lock);
}
