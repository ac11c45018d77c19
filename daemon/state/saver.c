#include "state/saver.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#include "cli/log.h"
#include "state/restore.h"

static struct sb_header *header_of(const struct saver *saver)
{
    return sb_writer_region(saver->claims->writer)->header;
}

int saver_init(struct saver *saver, const char *path, const struct claims *claims)
{
    *saver = (struct saver){.lock = -1, .claims = claims};
    sched_getaffinity(0, sizeof saver->cpus, &saver->cpus);
    sem_init(&saver->is_copied, 0, 0);
    sem_init(&saver->may_write, 0, 0);
    /* So that a save replaces the file, and not a link to it. */
    if (!realpath(path, saver->path))
        snprintf(saver->path, sizeof saver->path, "%s", path);
    saver->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (saver->event < 0)
        return sb_fail_errno("cannot make an eventfd");
    return 0;
}

/* Held until the process ends. Each save replaces the state file, so the lock is a file of its own.
 */
static int lock_path(struct saver *saver)
{
    char name[PATH_MAX + 8];
    snprintf(name, sizeof name, "%s.lock", saver->path);
    saver->lock = open(name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (saver->lock < 0)
        return sb_fail_errno("cannot write %s", name);
    if (flock(saver->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return sb_fail(EBUSY, "another snapbusd saves to %s: give each bus its own file",
                       saver->path);
    return 0;
}

static int load(struct saver *saver, snapbus_writer *writer, struct sb_buffer *notes)
{
    struct sb_ancestor final = {0};
    ssize_t final_size = pread(saver->lock, &final, sizeof final, 0);
    int r = restore_from_file(saver->path, writer, &final, notes);
    if (r < 0 && r != -ENOENT)
        return r;
    saver->must_save_first = r == 1 || access(saver->path, F_OK) < 0;
    /* From the first commit on, that save is final no longer. */
    if (final_size > 0 && (ftruncate(saver->lock, 0) < 0 || fsync(saver->lock) < 0))
        return sb_fail_errno("cannot write %s.lock", saver->path);
    return 0;
}

int saver_attach(struct saver *saver, snapbus_writer *writer, struct sb_buffer *notes)
{
    saver->started_at_ns = sb_now_ns();
    sb_atomic_store(&sb_writer_region(writer)->header->save_error, 0, relaxed);
    if (!*saver->path)
        return 0;
    int r = state_check_replaceable(saver->path);
    if (r == 0)
        r = lock_path(saver);
    if (r == 0)
        r = load(saver, writer, notes);
    return r;
}

void saver_mark_final(const struct saver *saver)
{
    const struct sb_ancestor *origin = &saver->saved_origin;
    if (!*saver->path)
        return;
    sb_atomic_store(&header_of(saver)->final_epoch, origin->epoch, relaxed);
    if (pwrite(saver->lock, origin, sizeof *origin, 0) < 0 || fsync(saver->lock) < 0)
        sb_log("cannot write %s.lock: %m; a restore will raise the versions", saver->path);
}

bool saver_is_current(const struct saver *saver)
{
    return saver->has_saved && state_version_covers(saver->saved, state_version_now(saver->claims));
}

int64_t saver_due_ns(const struct saver *saver, int64_t interval_ns)
{
    uint64_t saved = sb_atomic_load(&header_of(saver)->saved_generation, relaxed);
    if (state_version_now(saver->claims).generation - saved > VERSION_GAP / 2)
        interval_ns = SB_SECOND;
    return sb_deadline_ns(saver->started_at_ns, interval_ns);
}

static void note_result(struct saver *saver, int result)
{
    saver->outcome.result = result;
    snprintf(saver->outcome.cause, sizeof saver->outcome.cause, "%s", snapbus_error());
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        continue;
}

static void end_save(struct saver *saver)
{
    saver->outcome.origin = saver->state.origin;
    state_deinit(&saver->state);
#ifdef __GLIBC__
    malloc_trim(0); /* other allocators give the copy back by themselves */
#endif
    eventfd_write(saver->event, 1);
}

static void *save(void *context)
{
    struct saver *saver = context;
    sched_setaffinity(0, sizeof saver->cpus, &saver->cpus);
    note_result(saver, state_take(&saver->state, sb_writer_host(saver->claims->writer)->fd));
    eventfd_write(saver->event, 1);
    sem_post(&saver->is_copied);
    await(&saver->may_write);
    if (saver->outcome.result == 0)
        note_result(saver, state_save(&saver->state, saver->path));
    end_save(saver);
    return NULL;
}

void saver_start(struct saver *saver)
{
    saver->started_with = state_version_now(saver->claims);
    saver->started_at_ns = sb_now_ns();
    saver->running = true;
    int r = state_begin(&saver->state, saver->claims);
    int error = r == 0 ? pthread_create(&saver->thread, NULL, save, saver) : 0;
    if (error)
        r = sb_fail(error, "cannot start a thread");
    saver->has_thread = r == 0;
    saver->is_copying = r == 0;
    if (r == 0)
        return;
    note_result(saver, r);
    end_save(saver);
}

bool saver_take_event(struct saver *saver)
{
    if (!saver->is_copying)
        return true;
    await(&saver->is_copied);
    eventfd_read(saver->event, &(eventfd_t){0});
    saver->is_copying = false;
    struct state_version now = state_version_now(saver->claims);
    if (saver->outcome.result == 0 && now.claim_changes != saver->started_with.claim_changes) {
        saver->started_with = now;
        note_result(saver, state_update(&saver->state, saver->claims));
    }
    sem_post(&saver->may_write);
    return false;
}

void saver_beat(const struct saver *saver)
{
    sb_count(&header_of(saver)->save_heartbeat, 1);
}

int saver_finish(struct saver *saver, struct state_version *answered)
{
    struct sb_header *header = header_of(saver);
    struct pollfd event = {saver->event, POLLIN, 0};
    while (poll(&event, 1, SAVE_HEARTBEAT_NS / SB_MILLISECOND) <= 0 || !saver_take_event(saver))
        saver_beat(saver);
    if (saver->has_thread)
        pthread_join(saver->thread, NULL);
    saver->running = false;
    eventfd_read(saver->event, &(eventfd_t){0});

    int r = saver->outcome.result;
    if (sb_atomic_load(&header->save_error, relaxed) != (uint64_t)-r)
        sb_log("%s", r < 0 ? saver->outcome.cause : "the state file is being saved again");
    sb_atomic_store(&header->save_error, (uint64_t)-r, relaxed);
    *answered = saver->started_with;
    if (r < 0)
        return sb_fail(-r, "the state was not saved: %s", saver->outcome.cause);

    answered->generation = saver->outcome.origin.generation;
    saver->has_saved = true;
    saver->saved = *answered;
    saver->saved_origin = saver->outcome.origin;
    int64_t now_ns = sb_now_ns() - sb_writer_clock_offset_ns(saver->claims->writer);
    sb_atomic_store(&header->saved_generation, answered->generation, relaxed);
    sb_atomic_store(&header->saved_time_ns, (uint64_t)now_ns, relaxed);
    return 0;
}

int saver_save_now(struct saver *saver)
{
    struct state_version answered;
    if (saver->running)
        saver_finish(saver, &answered);
    if (!*saver->path || saver_is_current(saver))
        return 0;
    saver_start(saver);
    return saver_finish(saver, &answered);
}

int saver_save_first(struct saver *saver)
{
    if (!saver->must_save_first)
        return 0;
    int r = saver_save_now(saver);
    bool is_full = r == -ENOSPC || r == -EDQUOT;
    if (is_full && access(saver->path, F_OK) == 0)
        return 0;
    return r;
}

void saver_forget_bus(struct saver *saver)
{
    saver->has_saved = false;
    saver->must_save_first = false;
    saver->started_at_ns = 0;
}
