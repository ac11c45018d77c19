#include "stream/contents.h"
#include "support/bus.h"
#include "support/stager.h"
#include "support/terminal.h"
#include "verbs/verbs.h"

/* Deletes the keys that the file speaks for: those of its patterns, or else all. */
static int delete_covered(const struct sb_contents *contents, snapbus_writer *writer)
{
    struct sb_records records = sb_records_in(&contents->notes);
    struct sb_record record;
    bool has_patterns = false;
    int r = 0;
    while (r == 0 && sb_records_next(&records, &record) > 0) {
        if (record.op != SB_OP_DELETE)
            continue;
        has_patterns = true;
        r = snapbus_delete(writer, record.key);
    }
    return has_patterns ? r : snapbus_delete(writer, "*");
}

/* A value whose age is not known must not read as fresh. */
static int64_t age_of(const struct snapbus_item *item, int64_t saved_ns, int64_t wall_ns)
{
    if (!item->info.time_ns)
        return 0;
    int64_t age_ns = sb_time_subtract(SB_MAX(saved_ns, wall_ns), item->info.time_ns);
    return SB_MAX(age_ns, wall_ns < saved_ns ? item->max_age_ns : 0);
}

/* The way through the wall clock moves a time a little. That must not cost a key its history. */
static int64_t time_on_bus(const struct view *view, const char *key, int64_t time_ns)
{
    const struct snapbus_item *present = snapbus_snapshot_find(view->snapshot, key);
    if (!present)
        return time_ns;
    int64_t later_ns = sb_time_subtract(present->info.time_ns, time_ns);
    return later_ns > 0 && later_ns < SB_MILLISECOND ? present->info.time_ns : time_ns;
}

static int restore(const struct sb_contents *contents, const struct view *view,
                   struct stager *stager)
{
    int64_t now_ns = sb_now_ns();
    int64_t wall_ns = now_ns + sb_wall_offset_ns(0);
    if (wall_ns < contents->mark.wall_ns)
        sb_log("the wall clock is behind the file: values that have a maximum age are stale");
    int r = delete_covered(contents, stager->writer);
    for (const struct sb_kept *each = sb_keys_next(&contents->keys, NULL); r == 0 && each;
         each = sb_keys_next(&contents->keys, each)) {
        int64_t age_ns = age_of(&each->item, contents->mark.wall_ns, wall_ns);
        int64_t time_ns = time_on_bus(view, each->item.key, now_ns - age_ns);
        r = stager_add(stager, each->item.key, &each->item, time_ns);
    }
    if (r == 0)
        r = snapbus_commit(stager->writer);
    if (r == 0)
        r = snapbus_flush(stager->writer, 0, NULL);
    if (r == 0)
        sb_log("restored %s, as of %s", count_text(contents->keys.count, "key"),
               date_text(contents->mark.wall_ns).text);
    return r;
}

static int run(const struct command *command)
{
    const char *path = command->operands[0];
    struct sb_contents contents;
    struct view view = {0};
    struct stager stager = {.copies_capacity = true, .copies_ttl = true};
    int r = sb_contents_read(&contents, path);
    if (contents.kind == SB_RECORDING)
        r = sb_fail(EINVAL, "%s is a recording, not a state file: 'snapbus replay' plays it", path);
    if (r == 0)
        r = bus_connect(command, &stager.writer);
    if (r == 0)
        r = view_open(&view, command, NULL, 0, SNAPBUS_NO_VALUES);
    if (r == 0)
        r = restore(&contents, &view, &stager);
    view_close(&view);
    stager_forget(&stager);
    snapbus_writer_close(stager.writer);
    sb_contents_deinit(&contents);
    return r;
}

const struct verb restore_verb = {
    .name = "restore",
    .operands = "FILE",
    .summary = "Make keys exactly those of a state file, in one commit",
    .details =
        "It DELETES the other keys under the patterns that the file was saved with; without\n"
        "patterns, that is the whole bus. The values get new versions, and keep their times.",
    .examples = "  snapbus restore params.state",
    .least = 1,
    .most = 1,
    .run = run,
};
