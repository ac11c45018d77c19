#include "stream/contents.h"
#include "support/bus.h"
#include "support/stager.h"
#include "support/terminal.h"
#include "verbs/verbs.h"

/* The file speaks for the keys of its patterns, or else for all. The texts are the file's. */
static void list_patterns(const struct sb_contents *contents, struct sb_buffer *patterns)
{
    struct sb_records records = sb_records_in(&contents->notes);
    struct sb_record record;
    while (sb_records_next(&records, &record) > 0)
        if (record.op == SB_OP_DELETE)
            *(const char **)must(sb_buffer_extend(patterns, sizeof(char *))) = record.key;
    if (!patterns->size)
        *(const char **)must(sb_buffer_extend(patterns, sizeof(char *))) = "*";
}

/* Returns how many keys it has taken out. */
static size_t drop_ephemeral(struct sb_contents *contents)
{
    struct sb_buffer found = {0};
    for (const struct sb_kept *each = sb_keys_next(&contents->keys, NULL); each;
         each = sb_keys_next(&contents->keys, each))
        if (each->item.claim_flags & SNAPBUS_EPHEMERAL)
            *(const char **)must(sb_buffer_extend(&found, sizeof(char *))) = each->item.key;
    size_t count = SB_LENGTH(const char *, &found);
    for (size_t i = 0; i < count; i++) {
        struct snapbus_item deletion = {SB_ARRAY(const char *, &found)[i],
                                        .info.flags = SNAPBUS_DELETED};
        sb_keys_apply(&contents->keys, &deletion);
    }
    sb_buffer_free(&found);
    return count;
}

static int delete_covered(const struct sb_buffer *patterns, snapbus_writer *writer)
{
    for (size_t i = 0; i < SB_LENGTH(const char *, patterns); i++) {
        int r = snapbus_delete(writer, SB_ARRAY(const char *, patterns)[i]);
        if (r < 0)
            return r;
    }
    return 0;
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

static int commit_keys(const struct sb_contents *contents, const struct view *view,
                       struct stager *stager)
{
    int64_t now_ns = sb_now_ns();
    int64_t wall_ns = now_ns + sb_wall_offset_ns(0);
    if (wall_ns < contents->mark.wall_ns)
        sb_log("the wall clock is behind the file: values that have a maximum age are stale");
    for (const struct sb_kept *each = sb_keys_next(&contents->keys, NULL); each;
         each = sb_keys_next(&contents->keys, each)) {
        int64_t age_ns = age_of(&each->item, contents->mark.wall_ns, wall_ns);
        int64_t time_ns = time_on_bus(view, each->item.key, now_ns - age_ns);
        int r = stager_add(stager, each->item.key, &each->item, time_ns);
        if (r < 0)
            return r;
    }
    int r = snapbus_commit(stager->writer);
    if (r < 0)
        return r;
    return snapbus_flush(stager->writer, 0, NULL);
}

static void report(const struct sb_contents *contents, const struct view *view, bool has_deleted)
{
    size_t others = 0;
    for (size_t i = 0; i < snapbus_snapshot_count(view->snapshot); i++)
        others += !sb_keys_find(&contents->keys, snapbus_snapshot_item(view->snapshot, i)->key);
    sb_log("restored %s, as of %s", count_text(contents->keys.count, "key"),
           date_text(contents->mark.wall_ns).text);
    if (others && has_deleted)
        sb_log("deleted %s that the file lacks", count_text(others, "key"));
    else if (others)
        sb_log("left %s that the file lacks; --delete removes such keys",
               count_text(others, "key"));
}

struct restore {
    struct sb_contents contents;
    struct sb_buffer patterns;
    struct view view; /* of those patterns, before the restore */
    struct stager stager;
};

static int restore_file(struct restore *restore, const struct command *command)
{
    const char *path = command->operands[0];
    bool deletes = flag_text(command, "delete");
    int r = sb_contents_read(&restore->contents, path);
    if (restore->contents.kind == SB_RECORDING)
        return sb_fail(EINVAL, "%s is a recording, not a state file: 'snapbus replay' plays it",
                       path);
    if (r < 0)
        return r;
    if (restore->contents.lacks_seal)
        sb_log("warning: %s " SB_LACKS_SEAL, path);
    size_t ephemeral = drop_ephemeral(&restore->contents);
    r = bus_connect(command, &restore->stager.writer);
    if (r < 0)
        return r;
    list_patterns(&restore->contents, &restore->patterns);
    r = view_open(&restore->view, command, SB_ARRAY(const char *, &restore->patterns),
                  SB_LENGTH(const char *, &restore->patterns), SNAPBUS_NO_VALUES);
    if (r < 0)
        return r;
    r = deletes ? delete_covered(&restore->patterns, restore->stager.writer) : 0;
    if (r < 0)
        return r;
    r = commit_keys(&restore->contents, &restore->view, &restore->stager);
    if (r < 0)
        return r;
    report(&restore->contents, &restore->view, deletes);
    stager_report_ephemeral(ephemeral);
    return bus_sync(command, restore->stager.writer);
}

static int run(const struct command *command)
{
    struct restore restore = {.stager = {.copies_capacity = true, .copies_ttl = true}};
    int r = restore_file(&restore, command);
    view_close(&restore.view);
    stager_forget(&restore.stager);
    snapbus_writer_close(restore.stager.writer);
    sb_buffer_free(&restore.patterns);
    sb_contents_deinit(&restore.contents);
    return r;
}

const struct verb restore_verb = {
    .name = "restore",
    .operands = "FILE",
    .summary = "Put the keys of a state file back, in one commit",
    .details = "The values get new versions, and keep their times. Other keys stay as they are.",
    .examples = "  snapbus restore params.state\n"
                "  snapbus restore params.state --delete",
    .least = 1,
    .most = 1,
    .run = run,
    .flags = {{"delete", NULL,
               "delete the other keys under the file's patterns, or else of the bus"},
              SYNC_FLAG},
};
