#include "support/bus.h"

#include <dirent.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/paths.h"

const char *bus_name(const struct command *command)
{
    static struct sb_paths paths;
    command_check(command, sb_paths_init(&paths, command->bus));
    return paths.name;
}

int bus_advise(const struct command *command, int result)
{
    if (result != -ENOENT && !(result == -ENOTCONN && strstr(snapbus_error(), "no daemon")))
        return result;
    const char *name = bus_name(command);
    bool usual = strcmp(name, "default") == 0;
    return sb_fail(-result, "%s: start one with 'snapbusd%s%s &'", snapbus_error(),
                   usual ? "" : " --bus ", usual ? "" : name);
}

const char *bus_client_name(const struct command *command)
{
    static char name[SNAPBUS_WRITER_NAME_MAX + 1];
    snprintf(name, sizeof name, "snapbus %s", command->verb->name);
    return name;
}

int bus_connect(const struct command *command, snapbus_writer **writer)
{
    struct snapbus_connect_options options = {sizeof options, .name = bus_client_name(command)};
    return bus_advise(command, snapbus_writer_connect(bus_name(command), &options, writer));
}

int bus_sync(const struct command *command, snapbus_writer *writer)
{
    int r = flag_text(command, "sync") ? snapbus_flush(writer, SNAPBUS_DURABLE, NULL) : 0;
    if (r < 0)
        return sb_fail(-r, "the change is visible, but not saved: %s", snapbus_error());
    return 0;
}

int bus_open(const struct command *command, uint32_t flags, snapbus_reader **reader)
{
    struct snapbus_reader_options options = {sizeof options, SNAPBUS_FOLLOW | flags,
                                             .name = bus_client_name(command)};
    return bus_advise(command, snapbus_reader_open(bus_name(command), &options, reader));
}

int bus_open_whoever_owns(const char *name, uid_t *owner, snapbus_reader **reader)
{
    static struct sb_paths paths;
    struct stat file = {0};
    if (sb_paths_init(&paths, name) == 0)
        lstat(paths.region, &file);
    *owner = file.st_uid;
    struct snapbus_reader_options options = {sizeof options, SNAPBUS_CHECK_OWNER | SNAPBUS_FOLLOW,
                                             file.st_uid};
    return snapbus_reader_open(name, &options, reader);
}

bool bus_is_of_stranger(const char *name)
{
    snapbus_reader *reader;
    int r = snapbus_reader_open(name, NULL, &reader);
    snapbus_reader_close(reader);
    return r == -EPERM;
}

int view_open(struct view *view, const struct command *command, const char *const *patterns,
              size_t count, uint32_t snapshot_flags)
{
    struct snapbus_snapshot_options options = {sizeof options, snapshot_flags};
    *view = (struct view){.status.struct_size = sizeof view->status};
    int r = bus_open(command, 0, &view->reader);
    if (r < 0)
        return r;
    r = snapbus_snapshot_open(view->reader, patterns, count, &options, &view->snapshot);
    if (r < 0)
        return r;
    r = snapbus_snapshot_refresh(view->snapshot);
    if (r < 0)
        return r;
    view->bus_id = snapbus_snapshot_bus_id(view->snapshot);
    return snapbus_reader_status(view->reader, &view->status);
}

void view_close(struct view *view)
{
    snapbus_snapshot_close(view->snapshot);
    snapbus_reader_close(view->reader);
}

int view_open_key(struct view *view, const struct command *command,
                  const struct snapbus_item **item)
{
    const char *key = command->operands[0];
    command_check(command, sb_key_check(key));
    int r = view_open(view, command, &key, 1, 0);
    if (r < 0)
        return r;
    *item = snapbus_snapshot_find(view->snapshot, key);
    if (!*item)
        return sb_fail(ENOKEY, "bus '%s' has no key '%s'", bus_name(command), key);
    return 0;
}

const char *bus_type_of(snapbus_reader *reader, const char *key)
{
    static char type[SNAPBUS_TYPE_MAX + 1];
    snapbus_key *handle;
    int r = snapbus_key_open(reader, key, NULL, &handle);
    if (r == 0)
        r = snapbus_key_type(handle, type, SNAPBUS_TYPE_MAX + 1, NULL);
    snapbus_key_close(handle);
    if (r < 0)
        return NULL;
    return type;
}

const char *bus_writer_text(const struct snapbus_status *status)
{
    static char text[64];
    const char *state = "stopped";
    if (status->flags & SNAPBUS_ALIVE)
        state = "alive";
    else if (status->flags & SNAPBUS_CRASHED)
        state = "dead";
    snprintf(text, sizeof text, "%s (%spid %" PRIu64 ")", state,
             status->flags & SNAPBUS_DAEMON ? "snapbusd, " : "", status->writer_pid);
    return text;
}

static int is_ours(const struct dirent *file)
{
    return strncmp(file->d_name, SB_FILE_PREFIX, strlen(SB_FILE_PREFIX)) == 0;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct dirent *const *)left)->d_name,
                  (*(struct dirent *const *)right)->d_name);
}

int bus_each(void (*visit)(const char *name, void *context), void *context)
{
    struct dirent **files;
    int count = scandir(sb_bus_directory(), &files, is_ours, NULL);
    if (count < 0)
        return sb_fail_errno("cannot list %s", sb_bus_directory());
    for (int i = 0; i < count; i++) {
        char *suffix = strrchr(files[i]->d_name + strlen(SB_FILE_PREFIX), '.');
        if (suffix && (strcmp(suffix, ".sock") == 0 || strcmp(suffix, ".lock") == 0))
            *suffix = '\0';
        *strchrnul(files[i]->d_name, '~') = '\0';
    }
    if (count)
        qsort(files, (size_t)count, sizeof(struct dirent *), by_name);
    for (int i = 0; i < count; i++) {
        if (i + 1 == count || by_name(&files[i], &files[i + 1]) != 0)
            visit(files[i]->d_name + strlen(SB_FILE_PREFIX), context);
        free(files[i]);
    }
    free(files);
    return 0;
}
