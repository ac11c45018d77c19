#include "writer/host.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#define DEFAULT_SIZE (UINT64_C(1) << 30)

enum { DEFAULT_SLOTS = 65536, BYTES_A_DEFAULT_SLOT = 256 };

static int open_region(const struct sb_paths *paths, int flags)
{
    struct stat file;
    int r = lstat(paths->region, &file) == 0 ? sb_path_check_owner(paths->region, &file) : 0;
    if (r < 0)
        return r;
    int fd = open(paths->region, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | flags, 0600);
    r = fd < 0 || fstat(fd, &file) < 0 ? sb_fail_errno("cannot open %s", paths->region)
                                       : sb_path_check_owner(paths->region, &file);
    if (r < 0)
        sb_close(&fd);
    return r < 0 ? r : fd;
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
    return sb_region_create(&host->store->region, host->fd, size, slots);
}

/* The lock alone is no proof: its file can be unlinked, and a process loses it by closing any
 * descriptor of that file. Nor is the liveness word, which a power cut leaves set. */
static int check_vacant(const struct sb_lock *lock, const struct sb_region *region,
                        const struct sb_paths *paths)
{
    if (!sb_region_writer(region))
        return 0;
    bool unlinked = sb_atomic_load(&region->header->lock_inode, relaxed) != lock->inode;
    int socket = unlinked ? -1 : sb_connect(paths, region);
    bool answers = socket >= 0 || socket == -EAGAIN;
    sb_close(&socket);
    if (!unlinked && !answers)
        return 0;
    return sb_fail(EBUSY, "bus '%s' already has a writer: pid %u%s", paths->name,
                   sb_atomic_load(&region->header->writer_pid, relaxed),
                   unlinked ? ", whose lock file was removed" : "");
}

static int check_takeover(const struct sb_host *host)
{
    const struct sb_region *region = &host->store->region;
    const struct snapbus_writer_options *options = &host->options;
    int r = check_vacant(&host->lock, region, &host->paths);
    if (r == 0 && ((options->size && options->size != region->size) ||
                   (options->max_slots && options->max_slots != region->max_slots)))
        return sb_fail(EEXIST,
                       "bus '%s' exists with a size of %" PRIu64
                       " bytes and %u slots: ask for those, or remove it with 'snapbus rm', which "
                       "keeps only what is in a state file",
                       host->paths.name, region->size, region->max_slots);
    return r;
}

static int map_region(struct sb_host *host)
{
    struct sb_region *region = &host->store->region;
    if ((host->fd = open_region(&host->paths, O_CREAT)) < 0)
        return host->fd;
    int r = sb_region_map(region, host->fd, host->paths.region, true);
    if (r < 0 || !sb_atomic_load(&region->header->removed, relaxed))
        return r == -ENOENT ? create(host) : r < 0 ? r : check_takeover(host);

    /* A removal was cut short. Readers may still map that file, so it cannot be used again. */
    sb_region_mark_removed(region);
    sb_region_unmap(region);
    sb_close(&host->fd);
    unlink(host->paths.region);
    host->fd = open_region(&host->paths, O_CREAT | O_EXCL);
    return host->fd < 0 ? host->fd : create(host);
}

static int read_options(struct sb_host *host, const struct snapbus_writer_options *options)
{
    struct snapbus_writer_options *given = &host->options;
    int r = sb_options_copy(given, sizeof *given, options);
    if (r < 0 || (r = sb_flags_check(given->flags, SNAPBUS_NO_TIME | SNAPBUS_SET_GROUP)) < 0)
        return r;
    if (given->reserved)
        return sb_fail(EINVAL, "a reserved option is not zero");
    given->mode = given->mode ? given->mode : 0600;
    if ((given->mode & ~0044U) != 0600)
        return sb_fail(EINVAL,
                       "the mode is 0600, 0640, 0604 or 0644, not 0%o: only the owner writes",
                       given->mode);
    if (!(given->flags & SNAPBUS_SET_GROUP))
        given->group = (gid_t)-1;
    return 0;
}

static int start(snapbus_writer *writer, const char *bus,
                 const struct snapbus_writer_options *options)
{
    struct sb_host *host = writer->host = calloc(1, sizeof *host);
    if (!host)
        return sb_fail_memory();
    host->store = &writer->store;
    host->fd = host->stop = host->lock.fd = -1;
    sb_server_init(&host->server, &writer->store.region, &writer->store.waker);
    int r = read_options(host, options);
    if (r < 0 || (r = sb_paths_init(&host->paths, bus)) < 0 ||
        (r = sb_lock_take(&host->lock, &host->paths)) < 0 || (r = map_region(host)) < 0)
        return r;
    writer->store.timed = !(host->options.flags & SNAPBUS_NO_TIME);
    sb_server_set_quotas(&host->server, host->options.max_clients,
                         host->options.max_clients_per_user);
    return sb_store_init(&writer->store, host->fd, host->paths.region);
}

int sb_host_open(const char *bus, const struct snapbus_writer_options *options,
                 snapbus_writer **writer)
{
    int r = sb_writer_new(writer);
    return r < 0 ? r : sb_writer_hand_over(start(*writer, bus, options), writer);
}

int sb_host_listen(struct sb_host *host, bool is_daemon)
{
    struct sb_region *region = &host->store->region;
    if (fchown(host->fd, (uid_t)-1, host->options.group) < 0 ||
        fchmod(host->fd, host->options.mode) < 0)
        return sb_fail_errno("cannot set the group and mode of %s", host->paths.region);
    sb_paths_sweep(&host->paths);
    int r = sb_server_listen(&host->server, &host->paths, host->options.mode, host->options.group);
    if (r < 0)
        return r;
    if (host->unpublished)
        sb_region_publish(region);
    host->unpublished = false;
    /* The release store in sb_liveness_begin() orders these. */
    sb_atomic_store(&region->header->writer_pid, (uint32_t)getpid(), relaxed);
    sb_atomic_store(&region->header->lock_inode, host->lock.inode, relaxed);
    sb_atomic_store(&region->header->is_daemon, is_daemon, relaxed);
    sb_atomic_store(&region->header->producers, 0, relaxed);
    sb_count(&region->header->epoch, 1);
    return 0;
}

void sb_host_announce(struct sb_host *host)
{
    sb_liveness_begin(&host->liveness, &host->store->region);
    host->announced = true;
}

static void withdraw(struct sb_host *host)
{
    if (host->announced)
        sb_liveness_end(&host->liveness);
    host->announced = false;
}

static void *serve(void *context)
{
    struct sb_host *host = context;
    sb_host_announce(host);
    sem_post(&host->started);
    struct pollfd fds[] = {{host->server.epoll, POLLIN, 0}, {host->stop, POLLIN, 0}};
    while (!fds[1].revents) {
        int64_t left_ns = sb_server_dispatch(&host->server) - sb_now_ns();
        struct timespec timeout = sb_timespec(SB_MAX(left_ns, 0));
        if (ppoll(fds, SB_COUNT(fds), &timeout, NULL) < 0)
            nanosleep(&(struct timespec){.tv_nsec = SB_MILLISECOND}, NULL);
    }
    withdraw(host);
    return NULL;
}

static int start_thread(struct sb_host *host)
{
    sigset_t all;
    sigset_t before;
    if ((host->stop = eventfd(0, EFD_CLOEXEC)) < 0)
        return sb_fail_errno("cannot make an eventfd");
    sem_init(&host->started, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&host->thread, NULL, serve, host);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        sb_close(&host->stop);
        errno = error;
        return sb_fail_errno("cannot start the service thread");
    }
    pthread_setname_np(host->thread, "snapbus");
    while (sem_wait(&host->started) < 0)
        continue;
    return 0;
}

int snapbus_writer_open(const char *bus, const struct snapbus_writer_options *options,
                        snapbus_writer **writer)
{
    int r = sb_host_open(bus, options, writer);
    if (r == -EBUSY)
        return sb_fail(EBUSY, "%s; if that is snapbusd, connect to it instead", snapbus_error());
    if (r < 0)
        return r;
    r = sb_host_listen((*writer)->host, false);
    return sb_writer_hand_over(r < 0 ? r : start_thread((*writer)->host), writer);
}

void sb_host_free(struct sb_host *host, bool owned)
{
    if (owned && host->stop >= 0) {
        eventfd_write(host->stop, 1);
        pthread_join(host->thread, NULL);
    }
    if (owned) {
        withdraw(host);
        sb_server_stop(&host->server);
    }
    if (owned && host->unpublished) {
        unlink(host->paths.region);
        unlink(host->paths.lock);
    }
    /* A child cannot trust lists that the parent's service thread may have been changing. */
    if (owned)
        sb_server_deinit(&host->server);
    else
        sb_server_abandon(&host->server);
    sb_close(&host->stop);
    sb_close(&host->fd);
    sb_lock_release(&host->lock);
    free(host);
}

/* A file that is damaged or newer is removed all the same: that is the cure. */
static int tell_readers(const struct sb_paths *paths, const struct sb_lock *lock)
{
    struct sb_region region = {0};
    int fd = open_region(paths, 0);
    int r = fd == -EPERM ? fd : 0;
    if (fd >= 0 && sb_region_map(&region, fd, paths->region, true) == 0 &&
        (r = check_vacant(lock, &region, paths)) == 0)
        sb_region_mark_removed(&region);
    sb_region_unmap(&region);
    sb_close(&fd);
    return r;
}

int snapbus_remove(const char *bus)
{
    struct sb_paths paths;
    struct sb_lock lock;
    int r = sb_paths_init(&paths, bus);
    if (r < 0)
        return r;
    const char *files[] = {paths.region, paths.socket, paths.lock};
    bool exists = false;
    for (size_t i = 0; i < SB_COUNT(files); i++)
        exists |= lstat(files[i], &(struct stat){0}) == 0;
    if (!exists)
        return sb_fail(ENOENT, "there is no bus '%s' in %s", paths.name, paths.directory);
    if ((r = sb_lock_take(&lock, &paths)) < 0)
        return r;
    if ((r = tell_readers(&paths, &lock)) == 0)
        sb_paths_sweep(&paths);
    for (size_t i = 0; r == 0 && i < SB_COUNT(files); i++)
        if (unlink(files[i]) < 0 && errno != ENOENT)
            r = sb_fail_errno("cannot remove %s", files[i]);
    sb_lock_release(&lock);
    return r;
}
