#include "support/handles.h"

#include <fcntl.h>

#include "base/buffer.h"
#include "base/paths.h"
#include "writer/writer.h"

enum kind { WRITER, SLOT, READER, KEY, SNAPSHOT, FEED, WATCH };

struct kept {
    enum kind kind;
    void *handle;
    void *parent;
};

static _Thread_local struct sb_buffer kept;

static void *keep(enum kind kind, void *handle, void *parent)
{
    OK(sb_buffer_append(&kept, &(struct kept){kind, handle, parent}, sizeof(struct kept)));
    return handle;
}

static void close_kept(struct kept *one)
{
    switch (one->kind) {
    case WRITER:
        snapbus_writer_close(one->handle);
        break;
    case SLOT:
        snapbus_slot_close(one->handle);
        break;
    case READER:
        snapbus_reader_close(one->handle);
        break;
    case KEY:
        snapbus_key_close(one->handle);
        break;
    case SNAPSHOT:
        snapbus_snapshot_close(one->handle);
        break;
    case FEED:
        snapbus_feed_close(one->handle);
        break;
    case WATCH:
        snapbus_watch_close(one->handle);
    }
    one->handle = one->parent = NULL;
}

void release(void *handle)
{
    struct kept *all = SB_ARRAY(struct kept, &kept);
    for (size_t i = SB_LENGTH(struct kept, &kept); handle && i--;) {
        bool found = all[i].handle == handle;
        if (found || all[i].parent == handle)
            close_kept(&all[i]);
        if (found)
            break;
    }
    while (kept.size && !all[SB_LENGTH(struct kept, &kept) - 1].handle)
        kept.size -= sizeof *all;
}

void release_all(void)
{
    for (size_t i = SB_LENGTH(struct kept, &kept); i--;)
        close_kept(&SB_ARRAY(struct kept, &kept)[i]);
    sb_buffer_free(&kept);
}

snapbus_writer *own_bus(const struct snapbus_writer_options *options)
{
    snapbus_writer *writer;
    OK(snapbus_writer_open(NULL, options, &writer));
    return keep(WRITER, writer, NULL);
}

snapbus_writer *connect_producer(const struct snapbus_connect_options *options)
{
    snapbus_writer *writer;
    OK(snapbus_writer_connect(NULL, options, &writer));
    return keep(WRITER, writer, NULL);
}

snapbus_reader *open_reader(const struct snapbus_reader_options *options)
{
    snapbus_reader *reader;
    OK(snapbus_reader_open(NULL, options, &reader));
    return keep(READER, reader, NULL);
}

snapbus_slot *declare(snapbus_writer *writer, const char *key, const char *type,
                      const struct snapbus_slot_options *options)
{
    snapbus_slot *slot;
    OK(snapbus_declare(writer, key, type, options, &slot));
    return keep(SLOT, slot, writer);
}

snapbus_key *open_key(snapbus_reader *reader, const char *name)
{
    snapbus_key *key;
    OK(snapbus_key_open(reader, name, NULL, &key));
    return keep(KEY, key, reader);
}

snapbus_snapshot *open_snapshot(snapbus_reader *reader, const char *const *patterns)
{
    snapbus_snapshot *snapshot;
    size_t count = 0;
    while (patterns[count])
        count++;
    OK(snapbus_snapshot_open(reader, patterns, count, NULL, &snapshot));
    return keep(SNAPSHOT, snapshot, reader);
}

snapbus_watch *open_watch(snapbus_reader *reader, const char *pattern,
                          const struct snapbus_watch_options *options)
{
    snapbus_watch *watch;
    struct snapbus_status status = {sizeof status};
    OK(snapbus_watch_open(reader, &pattern, 1, options, &watch));
    AWAIT(snapbus_watch_wait(watch, 0) < 0 || snapbus_watch_connected(watch) ||
          snapbus_reader_status(reader, &status) < 0 || !(status.flags & SNAPBUS_ALIVE));
    snapbus_watch_wait(watch, 0);
    return keep(WATCH, watch, reader);
}

static bool has_writer(const snapbus_reader *reader)
{
    struct snapbus_status status = {sizeof status};
    return snapbus_reader_status(reader, &status) == 0 && (status.flags & SNAPBUS_ALIVE);
}

/* A feed that the writer was slow to accept is opened again, since a wait would take an event. */
snapbus_feed *open_feed(snapbus_reader *reader, const char *pattern,
                        const struct snapbus_feed_options *options)
{
    for (int64_t give_up_ns = sb_now_ns() + PATIENCE_NS;;) {
        snapbus_feed *feed;
        OK(snapbus_feed_open(reader, &pattern, 1, options, &feed));
        if (snapbus_feed_connected(feed) || !has_writer(reader))
            return keep(FEED, feed, reader);
        snapbus_feed_close(feed);
        CHECK(sb_now_ns() < give_up_ns);
    }
}

int stage_payload(snapbus_slot *slot, size_t size, uint64_t seed)
{
    void *value;
    int r = snapbus_reserve(slot, size, &value);
    if (r == 0)
        payload_fill(value, size, seed);
    return r;
}

int stage(snapbus_writer *writer, const char *key, size_t size, uint64_t seed)
{
    snapbus_slot *slot;
    int r = snapbus_declare(writer, key, NULL, NULL, &slot);
    if (r == 0)
        r = stage_payload(slot, size, seed);
    snapbus_slot_close(slot);
    return r;
}

void put(snapbus_writer *writer, const char *key, uint64_t seed)
{
    OK(stage(writer, key, 64, seed));
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, 0, NULL));
}

void erase(snapbus_writer *writer, const char *pattern)
{
    OK(snapbus_delete(writer, pattern));
    OK(snapbus_commit(writer));
    OK(snapbus_flush(writer, 0, NULL));
}

uint64_t read_seed(snapbus_key *key, struct snapbus_info *info)
{
    char small[4096];
    int r = snapbus_read(key, small, sizeof small, info);
    if (r != -EMSGSIZE) {
        if (r == -ENOENT)
            return ABSENT;
        return (OK(r), payload_check(small, info->size));
    }
    char *large = malloc(info->size);
    OK(snapbus_read(key, large, info->size, info));
    uint64_t seed = payload_check(large, info->size);
    free(large);
    return seed;
}

uint64_t get(snapbus_reader *reader, const char *name)
{
    snapbus_key *key = open_key(reader, name);
    uint64_t seed = read_seed(key, &(struct snapbus_info){0});
    release(key);
    return seed;
}

struct snapbus_status status_of(const snapbus_reader *reader)
{
    struct snapbus_status status = {sizeof status};
    OK(snapbus_reader_status(reader, &status));
    return status;
}

const char *bus_file(const char *suffix)
{
    struct sb_paths paths;
    OK(sb_paths_init(&paths, NULL));
    return text("%s%s", paths.region, suffix);
}

void poke(const char *path, size_t offset, const void *bytes, size_t size)
{
    int fd = OK(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    EQ(pwrite(fd, bytes, size, (off_t)offset), size);
    close(fd);
}

void abandon(snapbus_writer *writer)
{
    writer->producer->session.options.timeout_ns = 1;
    release(writer);
}

int claim(snapbus_writer *writer, const char *pattern, const struct snapbus_claim_options *options)
{
    snapbus_claim_with(writer, pattern, options);
    return snapbus_commit(writer);
}
