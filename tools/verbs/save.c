#include <stdlib.h>
#include <sys/stat.h>

#include "stream/playback.h"
#include "stream/state_file.h"
#include "support/bus.h"
#include "support/stager.h"
#include "support/terminal.h"
#include "verbs/verbs.h"

/* A save replaces an earlier one, and nothing else that it was not told to. */
static int check_replaceable(const char *path, bool force)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return 0;
    if (!S_ISREG(file.st_mode))
        return sb_fail(EINVAL, "%s is no ordinary file, and a save must replace it", path);
    if (force || !file.st_size)
        return 0;
    struct sb_playback playback;
    sb_playback_open(&playback, path);
    bool is_state_file = playback.is_state_file;
    sb_playback_close(&playback);
    if (!is_state_file)
        return sb_fail(EEXIST, "%s exists, and is no state file: give --force to overwrite it",
                       path);
    return 0;
}

static void report(const struct view *view, uint64_t generation)
{
    size_t count = snapbus_snapshot_count(view->snapshot);
    size_t ephemeral = 0;
    for (size_t i = 0; i < count; i++)
        ephemeral += snapbus_snapshot_item(view->snapshot, i)->claim_flags != 0;
    sb_log("saved %s at generation %" PRIu64, count_text(count - ephemeral, "key"), generation);
    stager_report_ephemeral(ephemeral);
}

static int save(const struct command *command, const struct view *view, const char *path)
{
    struct sb_state_content file = {view->snapshot, view->status.wall_offset_ns,
                                    .omits_ephemeral = true};
    file.mark = (struct sb_origin){0, snapbus_snapshot_bus_generation(view->snapshot),
                                   sb_time_convert(sb_now_ns(), file.wall_offset_ns)};
    int r = 0;
    /* So a restore knows which keys the file speaks for. */
    for (size_t i = 1; r == 0 && i < command->count; i++)
        r = sb_record_add_text(&file.notes, SB_OP_DELETE, 0, command->operands[i]);
    if (r == 0)
        r = sb_state_file_write(&file, path);
    if (r == 0)
        report(view, file.mark.generation);
    sb_buffer_free(&file.notes);
    return r;
}

static int save_bus(const struct command *command, const char *path)
{
    int r = check_replaceable(path, flag_text(command, "force"));
    if (r < 0)
        return r;
    struct view view;
    r = view_open(&view, command, command->operands + 1, command->count - 1, 0);
    if (r == 0)
        r = save(command, &view, path);
    view_close(&view);
    return r;
}

static int run(const struct command *command)
{
    command_check_output(command, command->operands[0]);
    command_check_patterns(command, 1);
    char *target = realpath(command->operands[0], NULL);
    int r = save_bus(command, target ? target : command->operands[0]);
    free(target);
    return r;
}

const struct verb save_verb = {
    .name = "save",
    .operands = "FILE [PATTERN...]",
    .summary = "Write the keys at one generation to a state file",
    .details = "It works on any bus, also when the writer has ended. It replaces an earlier state\n"
               "file once the new one is whole and on disk.",
    .examples = "  snapbus save backup.state\n"
                "  snapbus save params.state 'param/*'",
    .least = 1,
    .most = ANY_NUMBER,
    .run = run,
    .flags = {{"force", NULL, "also overwrite a file that is no state file"}},
};
