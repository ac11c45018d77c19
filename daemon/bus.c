#include "bus.h"

#include "claims/handover.h"
#include "cli/log.h"
#include "state/lineage.h"
#include "state/restore.h"

int bus_init(struct bus *bus, struct config *config)
{
    *bus = (struct bus){.config = config};
    return saver_init(&bus->saver, config->state, &bus->claims);
}

static int open_writer(struct bus *bus, struct sb_measures measures)
{
    const struct config *config = bus->config;
    uint64_t group = config->group == UNSET ? config->writers_group : config->group;
    uint64_t mode = config->mode || group == UNSET ? config->mode : 0640;
    struct snapbus_writer_options options = {
        .struct_size = sizeof options,
        .flags = group == UNSET ? 0 : SNAPBUS_SET_GROUP,
        .size = measures.size,
        .max_slots = measures.max_slots,
        .log_size = measures.log_size,
        .mode = (uint32_t)mode,
        .group = (uint32_t)group,
        .max_clients = (uint32_t)config->max_clients,
        .max_clients_per_user = (uint32_t)config->max_clients_per_user,
    };
    return sb_writer_open_unserved(*config->bus ? config->bus : NULL, &options, &bus->writer);
}

/* Takes over from the last writer of the region, and from the daemon that wrote `notes`. */
static int inherit(struct bus *bus, const struct sb_buffer *notes)
{
    struct sb_region *region = sb_writer_region(bus->writer);
    if (!sb_writer_host(bus->writer)->unpublished)
        lineage_add(region, lineage_present(region));
    claims_init(&bus->claims, bus->writer);
    return handover_import(&bus->claims, notes);
}

/* A daemon that stops counts its producers down to zero. */
static void log_crash(const struct bus *bus)
{
    uint64_t count = sb_atomic_load(&sb_writer_region(bus->writer)->header->producers, relaxed);
    if (count)
        sb_log("the last daemon died with producers connected (%" PRIu64
               "): those that still run send their "
               "queued commits again, and the queued commits of the others are lost",
               count);
}

int bus_open(struct bus *bus)
{
    const struct config *config = bus->config;
    int r = open_writer(
        bus, (struct sb_measures){config->size, (uint32_t)config->max_slots, config->log_size});
    if (r < 0)
        return r;
    log_crash(bus);
    struct sb_buffer notes = {0};
    r = saver_attach(&bus->saver, bus->writer, &notes);
    if (r == 0)
        r = inherit(bus, &notes);
    sb_buffer_free(&notes);
    return r;
}

/* Lets go of the bus, and takes up whatever has its name now. */
static int reopen_writer(struct bus *bus)
{
    struct sb_measures measures = sb_region_measures(sb_writer_region(bus->writer));
    saver_forget_bus(&bus->saver);
    claims_deinit(&bus->claims);
    snapbus_writer_close(bus->writer);
    return open_writer(bus, measures);
}

static int check_bus_id(const struct bus *bus, uint64_t bus_id)
{
    if (sb_writer_region(bus->writer)->bus_id != bus_id)
        return sb_fail(EEXIST, "another writer has made a new bus of that name");
    return 0;
}

static bool is_in_place(const char *path, uint64_t inode)
{
    struct stat file;
    return lstat(path, &file) == 0 ? file.st_ino == inode : errno != ENOENT;
}

bool bus_files_are_in_place(const struct bus *bus)
{
    const struct sb_host *host = sb_writer_host(bus->writer);
    return is_in_place(host->paths.region, sb_writer_region(bus->writer)->inode) &&
           is_in_place(host->paths.lock, host->lock.inode) &&
           is_in_place(host->paths.socket, host->server.socket_inode);
}

/* If the region is still there this is a takeover, and otherwise a new bus with the same values. */
static int publish_state(struct bus *bus, struct state *state)
{
    const struct sb_host *host = sb_writer_host(bus->writer);
    struct sb_region *region = sb_writer_region(bus->writer);
    uint64_t bus_id = region->bus_id;
    int r = state_copy_keys(state, host->fd);
    if (r < 0)
        return r;
    r = state_take_notes(state, &bus->claims);
    if (r < 0)
        return r;
    if (!is_in_place(host->paths.region, region->inode))
        sb_region_mark_removed(region);
    r = reopen_writer(bus);
    if (r < 0)
        return r;
    if (sb_writer_host(bus->writer)->unpublished)
        r = restore_from_memory(state, bus->writer);
    else
        r = check_bus_id(bus, bus_id);
    if (r < 0)
        return r;
    return inherit(bus, &state->notes);
}

int bus_publish_again(struct bus *bus)
{
    sb_log("the files of bus '%s' were removed (by systemd's RemoveIPC?): publishing it again",
           sb_writer_host(bus->writer)->paths.name);
    struct state state = {0};
    int r = publish_state(bus, &state);
    state_deinit(&state);
    return r;
}
