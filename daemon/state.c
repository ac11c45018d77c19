#include "state.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>

#include "cli/log.h"
#include "owner/restore.h"
#include "reader/reader.h"
#include "stream/contents.h"
#include "stream/encoder.h"

enum { FRAME_BYTES = 256 << 10 };

int state_take(struct state *state, int fd)
{
    *state = (struct state){0};
    int r = sb_reader_open_fd(fd, &state->reader);
    if (r < 0)
        return r;
    r = snapbus_snapshot_open(state->reader, NULL, 0, NULL, &state->snapshot);
    if (r < 0)
        return r;
    r = snapbus_snapshot_refresh(state->snapshot);
    if (r < 0)
        return r;
    const struct sb_header *header = state->reader->region.header;
    state->generation = snapbus_snapshot_generation(state->snapshot);
    state->retired_version = sb_atomic_load(&header->retired_version, relaxed);
    state->wall_offset_ns = sb_reader_wall_offset_ns(state->reader);
    return 0;
}

void state_deinit(struct state *state)
{
    snapbus_snapshot_close(state->snapshot);
    snapbus_reader_close(state->reader);
}

static int write_frames(const struct state *state, FILE *file, const char *path)
{
    struct sb_archive archive;
    struct sb_encoder encoder = {.wall_offset_ns = state->wall_offset_ns, .once = true};
    struct sb_origin mark = {state->retired_version, state->generation,
                             sb_clock_ns(CLOCK_REALTIME)};
    size_t count = snapbus_snapshot_count(state->snapshot);
    size_t next = 0;
    int r = sb_archive_begin(&archive, file, path, SB_STATE_FILE);
    for (bool first = true; r == 0 && (first || next < count); first = false) {
        r = sb_encoder_begin(&encoder, first ? &mark : NULL);
        while (r == 0 && next < count && encoder.frame.size < FRAME_BYTES)
            r = sb_encoder_add(&encoder, snapbus_snapshot_item(state->snapshot, next++));
        if (r == 0)
            r = sb_archive_write(&archive, sb_encoder_end(&encoder));
    }
    sb_encoder_deinit(&encoder);
    if (r < 0)
        return r;
    return sb_archive_end(&archive);
}

static int sync_directory(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int r = fd < 0 || fsync(fd) < 0 ? sb_fail_errno("cannot sync the directory of %s", path) : 0;
    sb_close(&fd);
    return r;
}

int state_save(const struct state *state, const char *path)
{
    char temporary[PATH_MAX + 8];
    snprintf(temporary, sizeof temporary, "%s.tmp", path);
    unlink(temporary);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *file = fd < 0 || fchmod(fd, 0600) < 0 ? NULL : fdopen(fd, "w");
    int r = file ? write_frames(state, file, path) : sb_fail_errno("cannot write %s", path);
    if (r == 0 && (fsync(fd) < 0 || rename(temporary, path) < 0))
        r = sb_fail_errno("cannot write %s", path);
    if (file)
        fclose(file);
    else
        sb_close(&fd);
    if (r < 0)
        unlink(temporary);
    if (r < 0)
        return r;
    return sync_directory(path);
}

int state_restore(const struct state *state, snapbus_writer *writer)
{
    struct sb_store *store = &writer->store;
    for (size_t i = 0; i < snapbus_snapshot_count(state->snapshot); i++) {
        const struct snapbus_item *item = snapbus_snapshot_item(state->snapshot, i);
        int64_t time_ns = sb_time_convert(item->info.time_ns, -store->clock.namespace_offset_ns);
        int r = sb_store_restore_key(store, item, time_ns);
        if (r < 0)
            return r;
    }
    sb_store_restore_end(store, state->generation, state->retired_version);
    return 0;
}

static int restore_contents(const struct sb_contents *contents, snapbus_writer *writer,
                            const char *path)
{
    struct sb_header *header = writer->store.region.header;
    int64_t wall_offset_ns = sb_wall_offset_ns(0) + writer->store.clock.namespace_offset_ns;
    for (const struct sb_content *each = sb_contents_next(contents, NULL); each;
         each = sb_contents_next(contents, each)) {
        int64_t time_ns = sb_time_convert(each->item.info.time_ns, -wall_offset_ns);
        int r = sb_store_restore_key(&writer->store, &each->item, time_ns);
        if (r < 0)
            return sb_fail(-r, "cannot restore %s: %s", path, snapbus_error());
    }
    sb_store_restore_end(&writer->store, contents->mark.generation, contents->mark.version);
    sb_atomic_store(&header->wall_offset_ns, (uint64_t)wall_offset_ns, relaxed);
    sb_atomic_store(&header->saved_generation, contents->mark.generation, relaxed);
    sb_atomic_store(&header->saved_time_ns,
                    (uint64_t)sb_time_convert(contents->mark.wall_ns, -wall_offset_ns), relaxed);
    sb_log("restored %zu keys at generation %" PRIu64 " from %s", contents->table.count,
           contents->mark.generation, path);
    return 1;
}

/* The region outranks the file, but a file that was not saved from it may be the only copy of
 * something. */
static int set_aside(const struct sb_contents *contents, const struct sb_header *header,
                     const char *path)
{
    if (sb_atomic_load(&header->saved_time_ns, relaxed) &&
        sb_atomic_load(&header->saved_generation, relaxed) <= contents->mark.generation &&
        contents->mark.generation <= sb_atomic_load(&header->generation, relaxed))
        return 0;
    char old[PATH_MAX + 16];
    snprintf(old, sizeof old, "%s.old", path);
    for (unsigned number = 2; access(old, F_OK) == 0; number++)
        snprintf(old, sizeof old, "%s.old%u", path, number);
    if (link(path, old) < 0 && rename(path, old) < 0)
        return sb_fail_errno("cannot keep %s as %s", path, old);
    sb_log("the bus exists, and %s was not saved from it: keeping that as %s, whose values "
           "'snapbus replay' brings back",
           path, old);
    return 0;
}

int state_load(const char *path, snapbus_writer *writer)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return sb_fail_errno("cannot open %s", path);
    struct sb_contents contents;
    int r = sb_contents_read(&contents, file, path);
    fclose(file);
    if (r == -EBADMSG || r == -ENODATA)
        sb_error_format(0, "%s; restore a backup, or move it away", snapbus_error());
    if (r == 0 && contents.kind != SB_STATE_FILE)
        r = sb_fail(EBADMSG, "%s is a recording, not a state file", path);
    if (r == 0)
        r = writer->host->unpublished ? restore_contents(&contents, writer, path)
                                      : set_aside(&contents, writer->store.region.header, path);
    sb_contents_deinit(&contents);
    return r;
}
