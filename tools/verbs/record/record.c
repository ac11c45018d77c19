/* Recording: the frames of one or several buses, in the order of their times, into a file. */
#include <poll.h>
#include <stdlib.h>

#include "stream/recording.h"
#include "support/history.h"
#include "support/terminal.h"
#include "verbs/record/source.h"
#include "verbs/verbs.h"

#define COMPRESSED_FLUSH_NS SB_SECOND

enum { PART_LEAST = 64 << 10 };

struct recorder {
    struct sb_recording recording;
    struct source sources[BUSES_MAX];
    size_t count;
    struct sb_buffer frames;
    struct sb_buffer items; /* pointers to those of one frame */
    struct sb_buffer names; /* their keys, with the prefix */
    int64_t interval_ns;    /* 0: the writers wake it */
    int64_t time_ns;        /* of the last frame */
    int64_t flush_at_ns;
    uint64_t written;
};

static void list_items(struct recorder *recorder, const struct frame *frame)
{
    const char *prefix = frame->source->prefix;
    size_t count = frame->to - frame->from;
    recorder->items.size = 0;
    recorder->names.size = 0;
    struct snapbus_item **items = must(sb_buffer_extend(&recorder->items, count * sizeof(void *)));
    char *name =
        must(sb_buffer_extend(&recorder->names, *prefix ? count * (SB_STREAM_KEY_MAX + 1) : 0));
    for (size_t i = 0; i < count; i++) {
        items[i] = &history_at(&frame->source->versions, frame->from + i)->item;
        if (!*prefix)
            continue;
        char *end = stpcpy(stpcpy(name, prefix), items[i]->key);
        items[i]->key = name;
        name = end + 1;
    }
}

static int write_frame(struct recorder *recorder, const struct frame *frame)
{
    struct sb_recording *recording = &recorder->recording;
    recorder->time_ns = SB_MAX(recorder->time_ns, frame->time_ns);
    struct sb_origin mark = {0, frame->generation,
                             sb_time_convert(recorder->time_ns, recording->encoder.wall_offset_ns)};
    list_items(recorder, frame);
    int r =
        sb_recording_add(recording, &mark, SB_ARRAY(const struct snapbus_item *, &recorder->items),
                         frame->to - frame->from);
    recorder->written += r == 0;
    return r;
}

static int by_time(const void *left, const void *right)
{
    const struct frame *a = left;
    const struct frame *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns > b->time_ns ? 1 : -1;
    return (a->order > b->order) - (a->order < b->order);
}

static int pull(struct recorder *recorder, bool without_event)
{
    int r = 0;
    recorder->frames.size = 0;
    for (size_t i = 0; r == 0 && i < recorder->count; i++)
        r = source_pull(&recorder->sources[i], without_event, &recorder->frames);
    struct frame *frames = SB_ARRAY(struct frame, &recorder->frames);
    size_t count = SB_LENGTH(struct frame, &recorder->frames);
    if (count > 1 && recorder->count > 1)
        qsort(frames, count, sizeof *frames, by_time);
    for (size_t i = 0; r == 0 && i < count; i++)
        r = write_frame(recorder, &frames[i]);
    if (r < 0)
        return r;

    int64_t now_ns = sb_now_ns();
    if (count && recorder->flush_at_ns == INT64_MAX)
        recorder->flush_at_ns = now_ns + (recorder->recording.compresses ? COMPRESSED_FLUSH_NS : 0);
    if (now_ns + recorder->interval_ns < recorder->flush_at_ns)
        return 0;
    recorder->flush_at_ns = INT64_MAX;
    return sb_recording_flush(&recorder->recording);
}

static void await_wake(const struct recorder *recorder, int64_t deadline_ns)
{
    struct pollfd fds[BUSES_MAX];
    for (size_t i = 0; i < recorder->count; i++) {
        const struct follower *follower = &recorder->sources[i].follower;
        if (!follower->may_sleep)
            return;
        fds[i] = (struct pollfd){snapbus_watch_fd(follower->watch), POLLIN, 0};
    }
    poll_until(fds, recorder->count, SB_MIN(deadline_ns, recorder->flush_at_ns));
}

/* -ETIME at the size limit. */
static int follow(struct recorder *recorder, int64_t deadline_ns)
{
    for (;;) {
        int64_t now_ns = sb_now_ns();
        bool is_last = stop_requested() || now_ns >= deadline_ns;
        int r = pull(recorder, is_last || recorder->interval_ns);
        if (r < 0 || is_last)
            return r;
        if (recorder->interval_ns)
            sleep_until(SB_MIN(deadline_ns, now_ns + recorder->interval_ns));
        else
            await_wake(recorder, deadline_ns);
    }
}

static int report(const struct recorder *recorder)
{
    const struct sb_recording *recording = &recorder->recording;
    uint64_t skipped = 0;
    uint64_t merged = 0;
    for (size_t i = 0; i < recorder->count; i++) {
        skipped += recorder->sources[i].skipped;
        merged += recorder->sources[i].merged;
    }
    sb_log("recorded %s in %s; skipped %" PRIu64 " versions; %" PRIu64
           " frames may hold several commits",
           count_text(recorder->written, "frame"),
           sb_format_size((double)sb_recording_bytes(recording)).text, skipped, merged);
    if (recording->part.number)
        sb_log("its last part is %s", recording->path);
    for (size_t i = 0; i < recorder->count; i++)
        if (recorder->sources[i].follower.outrun)
            return follower_fail_outrun(&recorder->sources[i].follower);
    return 0;
}

static int open_sources(struct recorder *recorder, const struct command *command)
{
    size_t count = SB_MAX(command->bus_count, 1U);
    int r = 0;
    while (r == 0 && recorder->count < count) {
        struct source *source = &recorder->sources[recorder->count];
        source->command = *command;
        source->command.bus = command->buses[recorder->count++];
        source->recorded = &recorder->recording.keys;
        if (count > 1)
            snprintf(source->prefix, sizeof source->prefix, "%s/", bus_name(&source->command));
        r = follower_open(&source->follower, &source->command, 1, 0,
                          recorder->interval_ns ? 0 : SNAPBUS_POLLABLE);
    }
    return r;
}

static void read_flags(struct recorder *recorder, const struct command *command)
{
    command_check_output(command, command->operands[0]);
    recorder->recording = (struct sb_recording){
        .first_path = command->operands[0],
        .overwrites = flag_text(command, "force"),
        .compresses = flag_text(command, "compress"),
        .size_limit = flag_size(command, "size", UINT64_MAX),
        .part_limit = flag_size(command, "split", UINT64_MAX),
    };
    if (recorder->recording.part_limit < PART_LEAST)
        command_refuse(command, "--split is at least 64K");
    recorder->interval_ns = flag_duration(command, "interval", 0);
    if (recorder->interval_ns < 0 || recorder->interval_ns > 3600 * SB_SECOND)
        command_refuse(command, "--interval is at most an hour");
}

static int run(const struct command *command)
{
    static struct recorder recorder;
    read_flags(&recorder, command);
    recorder.time_ns = sb_now_ns();
    recorder.flush_at_ns = INT64_MAX;
    int64_t deadline_ns = sb_deadline_ns(recorder.time_ns, flag_duration(command, "duration", -1));
    int r = open_sources(&recorder, command);
    if (r == 0)
        r = sb_recording_begin(&recorder.recording, sb_wall_offset_ns(0));
    if (r == 0)
        r = follow(&recorder, deadline_ns);
    if (r == 0 || r == -ETIME)
        r = sb_recording_end(&recorder.recording);
    if (r == 0)
        r = report(&recorder);
    for (size_t i = 0; i < recorder.count; i++)
        source_close(&recorder.sources[i]);
    sb_recording_deinit(&recorder.recording);
    sb_buffer_free(&recorder.frames);
    sb_buffer_free(&recorder.items);
    sb_buffer_free(&recorder.names);
    return r;
}

const struct verb record_verb = {
    .name = "record",
    .operands = "FILE [PATTERN...]",
    .summary = "Write the present state and each change to a file",
    .details =
        "It runs until Ctrl-C or SIGTERM. It takes each version that is still in its key's "
        "history,\nand says how many it skipped: a greater depth cures that. Frames stay whole.\n"
        "With several --bus options, each key is recorded as BUS/KEY.",
    .examples = "  snapbus record flight.rec 'robot/*' --duration 10min\n"
                "  snapbus record all.rec --bus arm --bus base --compress --split 500M",
    .least = 1,
    .most = ANY_NUMBER,
    .takes_many_buses = true,
    .run = run,
    .flags = {{"duration", "TIME", "stop after this long"},
              {"size", "SIZE", "stop before the recording grows past this"},
              {"split", "SIZE", "go on in FILE.001 and so on, in parts of this size"},
              {"compress", NULL, "compress with zstd"},
              {"interval", "TIME", "read the histories on a timer, so that no commit wakes it"},
              {"force", NULL, "overwrite the file"},
              {"passive", NULL, "do not count as a viewer, for whom producers would do work"}},
};
