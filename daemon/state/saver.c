#include "state/saver.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#include "cli/log.h"
#include "state/restore.h"

#define COMPACT_AGAIN_NS (60 * SB_SECOND)

static struct sb_header *header_of(const struct saver *saver)
{
    return sb_writer_region(saver->claims->writer)->header;
}

int saver_init(struct saver *saver, const char *path, const struct claims *claims)
{
    *saver = (struct saver){.lock = -1, .claims = claims};
    /* So that a save replaces the file, and not a link to it. */
    if (!realpath(path, saver->path))
        snprintf(saver->path, sizeof saver->path, "%s", path);
    saver->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (saver->event < 0)
        return sb_fail_errno("cannot make an eventfd");
    for (size_t i = 0; i < SB_COUNT(saver->both); i++)
        saving_init(&saver->both[i], saver->path, claims, &saver->deletions, saver->event);
    saver->present = &saver->both[0];
    saver->next = &saver->both[1];
    return 0;
}

/* Held until the process ends. A compaction replaces the state file, so the lock is a file of its
 * own.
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
    if (r < 0)
        return r;
    r = lock_path(saver);
    if (r < 0)
        return r;
    return load(saver, writer, notes);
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

void saver_beat(const struct saver *saver)
{
    sb_count(&header_of(saver)->save_heartbeat, 1);
}

static bool has_file(const struct saving *saving)
{
    return saving->step != NO_FILE && saving->step != CLOSING;
}

/* Keeps the deletions that either file may need, and no others. */
static void tend_deletions(struct saver *saver)
{
    uint64_t needless_to = UINT64_MAX;
    uint64_t copied_to = 0;
    for (size_t i = 0; i < SB_COUNT(saver->both); i++) {
        const struct saving *saving = &saver->both[i];
        if (!has_file(saving))
            continue;
        needless_to = SB_MIN(needless_to, saving->deleted_to);
        copied_to = SB_MAX(copied_to, saving->step == COPYING ? UINT64_MAX : saving->deleted_to);
    }
    deletions_forget(&saver->deletions, needless_to);
    saver->deletions.copied_to = copied_to;
    saver->deletions.is_incomplete &= needless_to != UINT64_MAX;
    sb_writer_observe(saver->claims->writer,
                      (struct sb_observer){deletions_note, &saver->deletions});
}

static bool must_begin_file(const struct saver *saver)
{
    if (saver->next->step != NO_FILE)
        return false;
    if (saver->present->step == NO_FILE)
        return true;
    return saving_has_outgrown(saver->present) && sb_now_ns() >= saver->compact_at_ns;
}

void saver_start(struct saver *saver, bool is_awaited)
{
    if (saver->is_paused || saving_is_busy(saver->present))
        return;
    if (must_begin_file(saver)) {
        saving_start(saver->next);
        saver->started_at_ns = sb_now_ns();
    }
    if (saver->present->step == RESTING && (is_awaited || !has_file(saver->next))) {
        saving_start(saver->present);
        saver->started_at_ns = sb_now_ns();
    }
    tend_deletions(saver);
}

static struct save_outcome note_outcome(struct saver *saver, const struct saving *saving,
                                        int result)
{
    struct sb_header *header = header_of(saver);
    if (sb_atomic_load(&header->save_error, relaxed) != (uint64_t)-result)
        sb_log("%s", result < 0 ? snapbus_error() : "the state file is being saved again");
    sb_atomic_store(&header->save_error, (uint64_t)-result, relaxed);
    if (result < 0)
        return (struct save_outcome){
            saving->version, sb_fail(-result, "the state was not saved: %s", snapbus_error())};
    saver->has_saved = true;
    saver->saved = saving->version;
    saver->saved_origin = saving->state.origin;
    int64_t now_ns = sb_now_ns() - sb_writer_clock_offset_ns(saver->claims->writer);
    sb_atomic_store(&header->saved_generation, saving->version.generation, relaxed);
    sb_atomic_store(&header->saved_time_ns, (uint64_t)now_ns, relaxed);
    return (struct save_outcome){saving->version};
}

/* Returns whether a save has ended. */
static bool tend_present(struct saver *saver, struct save_outcome *outcome)
{
    int result;
    if (!saving_go_on(saver->present, &result))
        return false;
    /* That is the file whose place the present one has just taken. */
    if (saver->next->installs)
        saving_close(saver->next);
    bool has_outcome = result != -ESTALE;
    if (has_outcome) {
        *outcome = note_outcome(saver, saver->present, result);
    } else {
        sb_log("%s: it is written anew", snapbus_error());
        saver->has_saved = false;
        saver->started_at_ns = 0;
    }
    if (result < 0)
        saving_close(saver->present);
    return has_outcome;
}

/* Returns whether a save has failed. */
static bool tend_next(struct saver *saver, struct save_outcome *outcome)
{
    int result;
    if (!saving_go_on(saver->next, &result) || result == 0)
        return false;
    bool is_compaction = has_file(saver->present);
    if (is_compaction) {
        sb_log("the state file was not compacted: %s", snapbus_error());
        saver->compact_at_ns = sb_now_ns() + COMPACT_AGAIN_NS;
        saver->started_at_ns = 0;
    } else {
        *outcome = note_outcome(saver, saver->next, result);
    }
    saving_close(saver->next);
    return !is_compaction;
}

static void exchange_files(struct saver *saver)
{
    struct saving *made = saver->next;
    if (made->step != RESTING || made->installs || saving_is_busy(saver->present))
        return;
    saver->next = saver->present;
    saver->present = made;
    made->installs = true;
    if (state_version_covers(made->version, saver->saved))
        saving_install(made);
    else
        saving_start(made);
}

bool saver_take_event(struct saver *saver, struct save_outcome *outcome)
{
    eventfd_read(saver->event, &(eventfd_t){0});
    bool has_outcome = tend_present(saver, outcome);
    if (!has_outcome)
        has_outcome = tend_next(saver, outcome);
    else if (saving_is_busy(saver->next))
        tend_next(saver, &(struct save_outcome){0});
    exchange_files(saver);
    tend_deletions(saver);
    return has_outcome;
}

/* Returns the failure of the last save that has ended, or 0. */
static int await_rest(struct saver *saver)
{
    struct save_outcome outcome = {0};
    char cause[SB_MESSAGE_MAX] = "";
    while (saver_is_busy(saver)) {
        struct pollfd event = {saver->event, POLLIN, 0};
        poll(&event, 1, SAVE_HEARTBEAT_NS / SB_MILLISECOND);
        saver_beat(saver);
        if (saver_take_event(saver, &outcome) && outcome.result < 0)
            snprintf(cause, sizeof cause, "%s", snapbus_error());
    }
    return outcome.result < 0 ? sb_fail(-outcome.result, "%s", cause) : 0;
}

int saver_save_now(struct saver *saver)
{
    await_rest(saver);
    int r = 0;
    while (r == 0 && *saver->path && !saver_is_current(saver)) {
        saver_start(saver, false);
        r = await_rest(saver);
    }
    return r;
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

void saver_leave_region(struct saver *saver)
{
    saving_close(saver->present);
    tend_deletions(saver);
}

void saver_forget_bus(struct saver *saver)
{
    saver_leave_region(saver);
    await_rest(saver);
    saver->has_saved = false;
    saver->saved = (struct state_version){0};
    saver->must_save_first = false;
    saver->started_at_ns = 0;
}

void saver_mark_final(struct saver *saver)
{
    const struct sb_ancestor *origin = &saver->saved_origin;
    if (!*saver->path)
        return;
    sb_atomic_store(&header_of(saver)->final_epoch, origin->epoch, relaxed);
    saver->present->syncs_seal = true;
    saving_close(saver->present);
    await_rest(saver);
    if (pwrite(saver->lock, origin, sizeof *origin, 0) < 0 || fsync(saver->lock) < 0)
        sb_log("cannot write %s.lock: %m; a restore will raise the versions", saver->path);
}
