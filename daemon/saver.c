#include "saver.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#include "cli/log.h"

int saver_init(struct saver *saver, const char *path)
{
    *saver = (struct saver){.event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    sched_getaffinity(0, sizeof saver->cpus, &saver->cpus);
    /* So that a save replaces the file, and not a link to it. */
    if (!realpath(path, saver->path))
        snprintf(saver->path, sizeof saver->path, "%s", path);
    if (saver->event < 0)
        return sb_fail_errno("cannot make an eventfd");
    return 0;
}

/* Held until the process ends. Each save replaces the state file, so the lock is a file of its own.
 * Where that cannot be made a save cannot either, and it is the save that reports why. */
static int lock_path(const char *path)
{
    char name[PATH_MAX + 8];
    snprintf(name, sizeof name, "%s.lock", path);
    int fd = open(name, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return sb_fail(EBUSY, "another snapbusd saves to %s: give each bus its own file", path);
    return 0;
}

int saver_attach(struct saver *saver, snapbus_writer *writer)
{
    saver->host = writer->host;
    saver->started_at_ns = sb_now_ns();
    sb_atomic_store(&writer->store.region.header->save_error, 0, relaxed);
    int r = 0;
    if (*saver->path) {
        r = lock_path(saver->path);
        if (r == 0)
            r = state_load(saver->path, writer);
    }
    saver->saved = r > 0;
    return r == -ENOENT ? 0 : SB_MIN(r, 0);
}

bool saver_is_current(const struct saver *saver)
{
    const struct sb_store *store = saver->host->store;
    return saver->saved &&
           sb_atomic_load(&store->region.header->saved_generation, relaxed) == store->generation;
}

static void *save(void *context)
{
    struct saver *saver = context;
    struct state state;
    sched_setaffinity(0, sizeof saver->cpus, &saver->cpus);
    int r = state_take(&state, saver->host->fd);
    if (r == 0)
        r = state_save(&state, saver->path);
    saver->outcome.result = r;
    saver->outcome.generation = state.generation;
    snprintf(saver->outcome.cause, sizeof saver->outcome.cause, "%s", snapbus_error());
    state_deinit(&state);
    malloc_trim(0);
    eventfd_write(saver->event, 1);
    return NULL;
}

void saver_start(struct saver *saver)
{
    saver->started_at_generation = saver->host->store->generation;
    saver->started_at_ns = sb_now_ns();
    saver->running = true;
    int error = pthread_create(&saver->thread, NULL, save, saver);
    if (!error)
        return;
    saver->thread = pthread_self();
    saver->outcome.result = -error;
    snprintf(saver->outcome.cause, sizeof saver->outcome.cause, "cannot start a thread");
    eventfd_write(saver->event, 1);
}

int saver_finish(struct saver *saver, uint64_t *generation)
{
    const struct sb_store *store = saver->host->store;
    struct sb_header *header = store->region.header;
    if (!pthread_equal(saver->thread, pthread_self()))
        pthread_join(saver->thread, NULL);
    saver->running = false;
    eventfd_read(saver->event, &(eventfd_t){0});

    int r = saver->outcome.result;
    if (sb_atomic_load(&header->save_error, relaxed) != (uint64_t)-r)
        sb_log("%s", r < 0 ? saver->outcome.cause : "the state file is being saved again");
    sb_atomic_store(&header->save_error, (uint64_t)-r, relaxed);
    *generation = r < 0 ? saver->started_at_generation : saver->outcome.generation;
    if (r < 0)
        return sb_fail(-r, "the state was not saved: %s", saver->outcome.cause);
    saver->saved = true;
    sb_atomic_store(&header->saved_generation, *generation, relaxed);
    sb_atomic_store(&header->saved_time_ns,
                    (uint64_t)(sb_now_ns() - store->clock.namespace_offset_ns), relaxed);
    return 0;
}

int saver_save_now(struct saver *saver)
{
    uint64_t generation;
    if (saver->running)
        saver_finish(saver, &generation);
    if (!*saver->path || saver_is_current(saver))
        return 0;
    saver_start(saver);
    return saver_finish(saver, &generation);
}
