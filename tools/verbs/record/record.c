/* The verb `record`: its options, and its passes over the feeds. */
#include "support/feeds.h"
#include "support/stop.h"
#include "support/terminal.h"
#include "verbs/record/past.h"
#include "verbs/verbs.h"

/* A busy bus is read in batches, so that it wakes the recorder no more often than this. */
#define REST_NS SB_MILLISECOND
#define PLAIN_FLUSH_NS (20 * SB_MILLISECOND)
#define COMPRESSED_FLUSH_NS (SB_SECOND / 2)

enum { PART_LEAST = 64 << 10 };

struct record {
    struct buses buses;
    struct feeds feeds;
    struct recorder recorder;
    struct past pasts[BUSES_MAX];
    uint64_t bus_ids[BUSES_MAX]; /* of those that it has said that it records */
    int64_t interval_ns;         /* 0: the writers wake it */
    int64_t flush_at_ns;
    uint64_t flushed_frames;
};

static void announce_buses(struct record *record)
{
    for (size_t i = 0; i < record->buses.count; i++) {
        const struct named_bus *bus = &record->buses.all[i];
        if (!bus->is_there || bus->status.bus_id == record->bus_ids[i])
            continue;
        sb_log("recording bus '%s'%s", bus->name, record->bus_ids[i] ? ", which is a new one" : "");
        record->bus_ids[i] = bus->status.bus_id;
    }
}

static int record_past(struct record *record, size_t index, int64_t time_ns)
{
    return past_record(&record->pasts[index], &record->recorder, &record->buses.all[index],
                       time_ns);
}

/* A bus that has no commit in its log has had its keys all along. */
static int record_quiet_pasts(struct record *record, int64_t time_ns)
{
    for (size_t i = 0; i < record->buses.count; i++) {
        int r = record->feeds.all[i].waiting ? 0 : record_past(record, i, time_ns);
        if (r < 0)
            return r;
    }
    return 0;
}

/* What has to be written before a commit of this time. */
static int record_before(struct record *record, int64_t time_ns)
{
    int r = recorder_date_new_bus(&record->recorder, time_ns);
    if (r < 0)
        return r;
    return record_quiet_pasts(record, time_ns);
}

static int take_event(struct record *record, const struct snapbus_event *event)
{
    const struct named_bus *bus = feeds_bus(&record->feeds);
    if (SB_LIKELY(!record->pasts[record->feeds.current].snapshot && !record->recorder.new_bus))
        return recorder_take(&record->recorder, bus, event);
    /* Those frames need the memory of the event's name. */
    char key[SB_STREAM_KEY_MAX + 1];
    struct snapbus_event kept = *event;
    if (event->key)
        kept.key = memcpy(key, event->key, strlen(event->key) + 1);
    int r = record_before(record, event->time_ns);
    if (r < 0)
        return r;
    return recorder_take(&record->recorder, bus, &kept);
}

static int take_pass(struct record *record)
{
    int r = feeds_begin_pass(&record->feeds);
    if (r < 0)
        return r;
    recorder_read_clocks(&record->recorder);
    for (;;) {
        const struct snapbus_event *event;
        r = feeds_next(&record->feeds, &event);
        if (r < 0)
            return r;
        if (r == 0)
            return record_before(record, sb_now_ns());
        r = take_event(record, event);
        if (r < 0)
            return r;
    }
}

/* Also without new frames, to hear of a failure of the disk. */
static int flush_if_due(struct record *record, int64_t now_ns)
{
    struct sb_recording *recording = &record->recorder.recording;
    if (now_ns + record->interval_ns < record->flush_at_ns)
        return 0;
    if (record->recorder.frames != record->flushed_frames)
        record->flush_at_ns =
            now_ns + (recording->options.compresses ? COMPRESSED_FLUSH_NS : PLAIN_FLUSH_NS);
    record->flushed_frames = record->recorder.frames;
    return sb_recording_flush(recording);
}

static void rest(const struct record *record, int64_t pass_ns, int64_t deadline_ns)
{
    int64_t rest_ns = record->interval_ns ? record->interval_ns : REST_NS;
    sleep_until(SB_MIN(deadline_ns, pass_ns + rest_ns));
    if (record->recorder.frames != record->flushed_frames)
        deadline_ns = SB_MIN(deadline_ns, record->flush_at_ns);
    if (!record->interval_ns)
        feeds_sleep(&record->feeds, -1, deadline_ns);
}

/* -ETIME at the size limit. */
static int follow(struct record *record, int64_t deadline_ns)
{
    for (;;) {
        int64_t now_ns = sb_now_ns();
        bool is_last = stop_requested() || now_ns >= deadline_ns;
        int r = take_pass(record);
        announce_buses(record);
        if (r < 0 || is_last)
            return r;
        r = flush_if_due(record, now_ns);
        if (r < 0)
            return r;
        rest(record, now_ns, deadline_ns);
    }
}

static int report(const struct record *record)
{
    const struct recorder *recorder = &record->recorder;
    const struct sb_recording *recording = &recorder->recording;
    sb_log("recorded %s in %s", count_text(recorder->frames, "frame"),
           sb_format_size((double)sb_recording_bytes(recording)).text);
    if (recording->part.number)
        sb_log("its last part is %s", recording->spool.parts.path);
    if (!recorder->losses.gaps)
        return feeds_check_not_outrun(&record->feeds);
    losses_explain(&recorder->losses, recording->spool.was_full);
    return sb_fail(ENODATA, "the recording has %s", count_text(recorder->losses.gaps, "gap"));
}

static void read_split(const struct command *command, struct sb_recording_options *options)
{
    const char *text = flag_text(command, "split");
    options->kept_parts = flag_count(command, "keep", 0);
    if (flag_text(command, "keep") && (!text || !options->kept_parts))
        command_refuse(command, "--keep needs --split, and a number of parts from 1 up");
    if (!text)
        return;
    bool is_size = sb_parse_size(text, &options->part_limit) == 0;
    if (is_size && text[strlen(text) - 1] == 'm')
        command_refuse(command, "--split %s is unclear: write M for a size, or min for a time",
                       text);
    if (is_size && options->part_limit < PART_LEAST)
        command_refuse(command, "--split is at least 64K, or a time with its unit");
    if (!is_size &&
        (sb_parse_duration(text, &options->part_span_ns) < 0 || options->part_span_ns <= 0))
        command_refuse(command,
                       "--split is a size such as 500M or a time such as 10min, not '%.40s'", text);
}

static struct sb_recording_options read_options(const struct command *command)
{
    command_check_output(command, command->operands[0]);
    struct sb_recording_options options = {command->operands[0], flag_text(command, "force"),
                                           flag_text(command, "compress")};
    if (flag_text(command, "size"))
        options.size_limit = SB_MAX(flag_size(command, "size", 0), 1U);
    read_split(command, &options);
    return options;
}

static int open_feeds(struct record *record, const struct command *command)
{
    bool has_past = flag_text(command, "past");
    struct snapbus_feed_options options = {sizeof options};
    options.from = has_past ? SNAPBUS_FROM_OLDEST : SNAPBUS_FROM_STATE;
    if (!record->interval_ns)
        options.flags |= SNAPBUS_POLLABLE;
    if (flag_text(command, "passive"))
        options.flags |= SNAPBUS_PASSIVE;
    int r = feeds_open(&record->feeds, &record->buses, options);
    for (size_t i = 0; r == 0 && has_past && i < record->buses.count; i++)
        r = past_take(&record->pasts[i], &record->buses.all[i], record->feeds.all[i].feed);
    return r;
}

static int record_all(struct record *record, const struct command *command)
{
    struct sb_recording_options options = read_options(command);
    int64_t start_ns = sb_now_ns();
    int64_t deadline_ns = sb_deadline_ns(start_ns, flag_duration(command, "duration", -1));
    int r = buses_open(&record->buses, !flag_text(command, "past"));
    if (r < 0)
        return r;
    r = open_feeds(record, command);
    if (r < 0)
        return r;
    r = recorder_begin(&record->recorder, &options, &record->buses);
    if (r < 0)
        return r;
    if (!flag_text(command, "past"))
        recorder_reach(&record->recorder, start_ns);
    r = follow(record, deadline_ns);
    if (r < 0 && r != -ETIME)
        return r;
    r = sb_recording_end(&record->recorder.recording);
    if (r < 0)
        return r;
    return report(record);
}

static int run(const struct command *command)
{
    static struct record record;
    record.interval_ns = flag_duration(command, "interval", 0);
    if (record.interval_ns < 0 || record.interval_ns > 3600 * SB_SECOND)
        command_refuse(command, "--interval is at most an hour");
    buses_init(&record.buses, command, 1);
    stop_on_signals();
    int r = record_all(&record, command);
    for (size_t i = 0; i < BUSES_MAX; i++)
        past_forget(&record.pasts[i]);
    recorder_deinit(&record.recorder);
    feeds_close(&record.feeds);
    buses_deinit(&record.buses);
    return r;
}

const struct verb record_verb = {
    .name = "record",
    .operands = "FILE [PATTERN...]",
    .summary = "Write the present state and each commit to a file",
    .details =
        "It runs until Ctrl-C or SIGTERM. If it loses anything, the file has a gap there, and\n"
        "it says which setting would have avoided that and exits with 1.",
    .examples = "  snapbus record flight.rec 'robot/*' --duration 10min\n"
                "  snapbus record crash.rec --past --duration 0\n"
                "  snapbus record all.rec --bus arm --bus base --compress --split 10min --keep 6",
    .least = 1,
    .most = ANY_NUMBER,
    .takes_many_buses = true,
    .run = run,
    .flags = {{"past", NULL, "start from the oldest commit in the log, also after a crash"},
              {"exclude", "PATTERN", "leave out these keys; it may be given several times"},
              {"duration", "TIME", "stop after this long"},
              {"size", "SIZE", "stop before the recording grows past this"},
              {"split", "SIZE|TIME",
               "go on in FILE.001 and so on, in parts of this size or length"},
              {"keep", "N", "delete all but the last N parts"},
              {"compress", NULL, "compress with zstd"},
              {"interval", "TIME", "read the log on a timer, so that no commit wakes it"},
              {"force", NULL, "overwrite the file"},
              {"passive", NULL, "do not count as a viewer, for whom producers would do work"}},
};
