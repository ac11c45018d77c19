#include "state/restore.h"

#include <limits.h>
#include <sys/random.h>

#include "cli/log.h"
#include "reader/snapshot.h"
#include "state/lineage.h"
#include "stream/contents.h"

int restore_from_memory(const struct state *state, snapbus_writer *writer)
{
    for (size_t i = 0; i < snapbus_snapshot_count(state->snapshot); i++) {
        const struct snapbus_item *item = snapbus_snapshot_item(state->snapshot, i);
        int64_t time_ns = sb_time_convert(item->info.time_ns, -state->snapshot->time_offset_ns);
        int r = sb_writer_restore_key(writer, item, time_ns);
        if (r < 0)
            return r;
    }
    sb_writer_restore_end(writer, state->origin.generation, state->retired_version);
    lineage_import(sb_writer_region(writer), &state->notes);
    return 0;
}

/* What a file says of itself. Format 1 says nothing. */
struct provenance {
    struct sb_ancestor origin;
    bool same_boot;
    bool other_boot;
    int64_t bus_time_ns; /* of its mark */
    bool counts_suspends;
};

static struct provenance provenance_of(const struct sb_contents *contents)
{
    struct provenance provenance = {0};
    struct boot_id boot = boot_id();
    struct sb_records records = sb_records_in(&contents->notes);
    struct sb_record record;
    while (sb_records_next(&records, &record) > 0) {
        if (record.op == SB_OP_ANCESTOR)
            provenance.origin = record.ancestor;
        if (record.op == SB_OP_BOOT && *record.key && *boot.text) {
            provenance.same_boot = strcmp(record.key, boot.text) == 0;
            provenance.other_boot = !provenance.same_boot;
            provenance.bus_time_ns = record.time_ns;
            provenance.counts_suspends = record.id & SB_COUNTS_SUSPENDS;
        }
    }
    return provenance;
}

/* When the file was saved, in bus time. */
struct saving_time {
    int64_t at_ns;
    bool known; /* otherwise it was then or earlier */
};

static struct saving_time saving_time_of(const struct sb_contents *contents,
                                         const struct provenance *provenance,
                                         snapbus_writer *writer)
{
    int64_t now_ns = sb_writer_now(writer);
    int64_t lacking_ns = provenance->counts_suspends ? 0 : sb_writer_suspended_ns(writer);
    int64_t saved_ns = sb_time_add(provenance->bus_time_ns, lacking_ns);
    if (provenance->same_boot)
        return (struct saving_time){SB_MIN(saved_ns, now_ns), true};
    int64_t wall_offset_ns = sb_wall_offset_ns(0) + sb_writer_clock_offset_ns(writer);
    int64_t by_wall_ns = sb_time_subtract(contents->mark.wall_ns, wall_offset_ns);
    /* If the wall clock is behind, it puts the save after this boot, or even in the future. */
    int64_t latest_ns = provenance->other_boot ? 0 : now_ns;
    return (struct saving_time){SB_MIN(by_wall_ns, latest_ns), by_wall_ns <= latest_ns};
}

/* A value whose age is not known must not read as fresh. */
static int64_t time_of(const struct snapbus_item *item, const struct sb_origin *mark,
                       struct saving_time saving)
{
    if (!item->info.time_ns)
        return 0;
    int64_t age_ns = sb_time_subtract(mark->wall_ns, item->info.time_ns);
    age_ns = SB_MAX(age_ns, saving.known ? 0 : item->max_age_ns);
    int64_t time_ns = sb_time_subtract(saving.at_ns, age_ns);
    return time_ns ? time_ns : -1;
}

/* A version above any that the lost bus can have had. Its random part also sets it apart from
 * other buses that were restored from the same file. */
static int choose_new_version(const struct sb_contents *contents, uint64_t *version)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return sb_fail_errno("cannot get random numbers");
    uint64_t highest = contents->mark.version;
    for (const struct sb_kept *each = sb_keys_next(&contents->keys, NULL); each;
         each = sb_keys_next(&contents->keys, each))
        highest = SB_MAX(highest, each->item.info.version);
    *version = highest + VERSION_GAP + random % VERSION_GAP;
    return 0;
}

static bool is_later(const struct sb_ancestor *one, const struct sb_ancestor *other)
{
    return one->bus_id == other->bus_id && one->epoch == other->epoch &&
           one->generation > other->generation;
}

static int restore_contents(const struct sb_contents *contents, snapbus_writer *writer,
                            const struct sb_ancestor *final, const char *path)
{
    struct provenance provenance = provenance_of(contents);
    struct saving_time saving = saving_time_of(contents, &provenance, writer);
    bool is_final = final->bus_id && memcmp(final, &provenance.origin, sizeof *final) == 0;
    if (contents->lacks_seal && is_later(final, &provenance.origin))
        return sb_fail(EBADMSG,
                       "%s is damaged: it has lost its last saves; restore a backup, or remove "
                       "%s.lock to start from what is left",
                       path, path);
    uint64_t new_version = 0;
    int r = is_final || contents->format == 1 ? 0 : choose_new_version(contents, &new_version);
    for (const struct sb_kept *each = sb_keys_next(&contents->keys, NULL); r == 0 && each;
         each = sb_keys_next(&contents->keys, each)) {
        struct snapbus_item item = each->item;
        item.info.version = SB_MAX(item.info.version, new_version);
        r = sb_writer_restore_key(writer, &item, time_of(&item, &contents->mark, saving));
    }
    if (r < 0)
        return sb_fail(-r, "cannot restore %s: %s", path, snapbus_error());
    sb_writer_restore_end(writer, contents->mark.generation,
                          SB_MAX(contents->mark.version, new_version));
    lineage_import(sb_writer_region(writer), &contents->notes);

    struct sb_header *header = sb_writer_region(writer)->header;
    if (new_version)
        sb_copy_counter(&header->renumbered_ancestors, &header->ancestor_count);
    sb_atomic_store(&header->saved_generation, contents->mark.generation, relaxed);
    sb_atomic_store(&header->saved_time_ns, (uint64_t)saving.at_ns, relaxed);
    sb_log("restored %zu keys at generation %" PRIu64 " from %s", contents->keys.count,
           contents->mark.generation, path);
    if (contents->lacks_seal)
        sb_log("%s " SB_LACKS_SEAL, path);
    if (new_version)
        sb_log("later commits may be lost, so versions go on from %" PRIu64, new_version);
    if (!saving.known)
        sb_log("the wall clock is behind the file: values that have a maximum age are stale");
    return 0;
}

/* Nothing is committed meanwhile, so the borrowed value holds. */
static bool bus_has(snapbus_reader *reader, const struct snapbus_item *item)
{
    snapbus_key *key;
    if (snapbus_key_open(reader, item->key, item->type, &key) < 0)
        return false;
    const void *value;
    struct snapbus_info info;
    bool has = snapbus_borrow(key, 0, &value, &info) == 1 && info.version == item->info.version &&
               info.size == item->info.size && memcmp(value, item->value, info.size) == 0;
    snapbus_key_close(key);
    return has;
}

static bool bus_has_all(const snapbus_writer *writer, const struct sb_contents *contents)
{
    snapbus_reader *reader;
    if (sb_reader_open_fd(sb_writer_host(writer)->fd, &reader) < 0)
        return false;
    const struct sb_kept *each = sb_keys_next(&contents->keys, NULL);
    while (each && bus_has(reader, &each->item))
        each = sb_keys_next(&contents->keys, each);
    snapbus_reader_close(reader);
    return !each;
}

/* Whether the bus has gone through the state that the file holds. */
static bool descends_from(snapbus_writer *writer, const struct sb_contents *contents)
{
    struct sb_ancestor origin = provenance_of(contents).origin;
    if (contents->format > 1) {
        uint64_t inherited;
        enum sb_inheritance inheritance =
            lineage_find(sb_writer_region(writer), origin.bus_id, origin.epoch, &inherited);
        return sb_inherits_some(inheritance) && inherited >= origin.generation;
    }
    /* Format 1 names no bus. It is safe to replace if it holds nothing that this one lacks. */
    return bus_has_all(writer, contents);
}

/* Whether somebody has put an earlier copy in the file's place. */
static bool is_earlier_copy(snapbus_writer *writer, const struct sb_contents *contents)
{
    const struct sb_region *region = sb_writer_region(writer);
    struct sb_ancestor origin = provenance_of(contents).origin;
    return origin.bus_id == region->bus_id &&
           origin.generation < sb_atomic_load(&region->header->saved_generation, relaxed);
}

/* The region outranks the file, but the file may be the only copy of something. */
static int set_aside(const char *path)
{
    char old[PATH_MAX + 16];
    snprintf(old, sizeof old, "%s.old", path);
    for (unsigned number = 2; access(old, F_OK) == 0; number++)
        snprintf(old, sizeof old, "%s.old%u", path, number);
    if (rename(path, old) < 0)
        return sb_fail_errno("cannot keep %s as %s", path, old);
    sb_log("the bus exists, and %s is not its last save: keeping that as %s, whose values "
           "'snapbus restore' brings back",
           path, old);
    return 0;
}

static int read_state_file(const char *path, struct sb_contents *contents)
{
    int r = sb_contents_read(contents, path);
    if (r == -EBADMSG || r == -ENODATA)
        return sb_fail(-r, "%s; restore a backup, or move it away", snapbus_error());
    if (r == 0 && contents->kind != SB_STATE_FILE)
        return sb_fail(EBADMSG, "%s is a recording, not a state file", path);
    return r;
}

int restore_from_file(const char *path, snapbus_writer *writer, const struct sb_ancestor *final,
                      struct sb_buffer *notes)
{
    struct sb_contents contents = {0};
    int r = read_state_file(path, &contents);
    if (r == 0 && sb_writer_host(writer)->unpublished) {
        r = restore_contents(&contents, writer, final, path);
        if (r == 0)
            r = sb_buffer_append(notes, contents.notes.data, contents.notes.size);
        if (r == 0)
            r = 1;
    } else if (r == 0 &&
               (!descends_from(writer, &contents) || is_earlier_copy(writer, &contents))) {
        r = set_aside(path);
    } else if (r == 0) {
        r = provenance_of(&contents).origin.bus_id != sb_writer_region(writer)->bus_id;
    }
    sb_contents_deinit(&contents);
    return r;
}
