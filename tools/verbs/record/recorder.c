#include "verbs/record/recorder.h"

#include "values/listing.h"

void recorder_read_clocks(struct recorder *recorder)
{
    recorder->boot_offset_ns = sb_wall_offset_on_ns(CLOCK_BOOTTIME, recorder->boot_offset_ns);
    recorder->wall_offset_ns = sb_wall_offset_ns(recorder->wall_offset_ns);
}

static int64_t shift_of(const struct recorder *recorder)
{
    return recorder->boot_offset_ns - recorder->first_offset_ns;
}

static int64_t recorded_time(const struct recorder *recorder, int64_t time_ns)
{
    return sb_time_convert(time_ns, recorder->wall_offset_ns - shift_of(recorder));
}

void recorder_reach(struct recorder *recorder, int64_t time_ns)
{
    int64_t reached_ns = recorded_time(recorder, time_ns);
    recorder->time_ns = SB_MAX(recorder->time_ns, reached_ns);
}

int recorder_begin(struct recorder *recorder, const struct sb_recording_options *options,
                   const struct buses *buses)
{
    const struct command *command = &buses->all[0].command;
    recorder_read_clocks(recorder);
    recorder->first_offset_ns = recorder->boot_offset_ns;
    if (command->exclusion_count)
        command_check(command, sb_filter_init(&recorder->excluded, command->exclusions,
                                              command->exclusion_count));
    int r = sb_recording_begin(&recorder->recording, options);
    for (size_t i = 0; r == 0 && i < SB_MAX(command->bus_count, 1U); i++)
        r = sb_recording_name_bus(&recorder->recording,
                                  command->bus_count ? command->buses[i] : buses->all[0].name);
    return r;
}

void recorder_deinit(struct recorder *recorder)
{
    sb_recording_deinit(&recorder->recording);
    sb_filter_deinit(&recorder->excluded);
    commit_deinit(&recorder->commit);
    sb_buffer_free(&recorder->gaps);
}

static bool is_excluded(const struct recorder *recorder, const char *key)
{
    return recorder->excluded.count &&
           sb_filter_covers(&recorder->excluded, sb_pattern_of_key(key, strlen(key)));
}

static int add_gap(struct recorder *recorder, const struct named_bus *bus,
                   const struct snapbus_event *event)
{
    struct sb_loss loss = {event->gap_start, event->generation};
    if (event->key)
        loss.version = event->info.version;
    recorder->follows_lap |= !event->key && event->gap_start;
    losses_note(&recorder->losses, bus, event);
    const char *key = event->key ? event->key : bus_key(bus, "*");
    return sb_record_add_with_text(&recorder->gaps, SB_OP_GAP, 0, &loss, sizeof loss, key);
}

/* The versions of a key's history follow each other, so those that the file lacks can be counted.
 */
static uint64_t count_skipped(const struct recorder *recorder, const struct snapbus_event *event)
{
    const struct snapbus_info *info = &event->info;
    const struct sb_kept *kept = sb_keys_find(&recorder->recording.keys, event->key);
    if (kept && kept->item.info.first_version == info->first_version)
        return info->version - SB_MIN(info->version, kept->item.info.version + 1);
    if (kept || recorder->follows_lap || strcmp(event->key, recorder->losses.key) == 0)
        return info->version - info->first_version;
    return 0;
}

static void add_change(struct recorder *recorder, const struct snapbus_event *event)
{
    struct snapbus_item item = item_of_event(event);
    item.info.time_ns = recorded_time(recorder, item.info.time_ns);
    item.ttl_ns = 0;
    if (recorder->losses.gaps && event->kind == SNAPBUS_EVENT_PUT)
        item.skipped = count_skipped(recorder, event);
    if (recorder->losses.gaps && event->kind == SNAPBUS_EVENT_DELETE)
        losses_note_deletion(&recorder->losses, event);
    recorder->newest_ns = SB_MAX(recorder->newest_ns, item.info.time_ns);
    recorder->bytes += item.info.size;
    bool is_last = (event->flags & SNAPBUS_ENDS_COMMIT) && !recorder->is_whole;
    commit_add(&recorder->commit, &item, is_last);
}

static bool is_recorded(const struct sb_kept *kept, const struct snapbus_item *item)
{
    return kept->item.info.version == item->info.version &&
           kept->item.info.generation == item->info.generation &&
           kept->item.info.size == item->info.size &&
           memcmp(kept->item.value, item->value, item->info.size) == 0 &&
           strcmp(kept->item.type, item->type) == 0;
}

/* Turns a whole state into what it changes: first the deletions, and then the puts. */
static void keep_differences(struct recorder *recorder, const struct named_bus *bus)
{
    const struct sb_table *keys = &recorder->recording.keys;
    struct commit *state = &recorder->commit;
    const struct snapbus_item *items = commit_items(state);
    struct commit changes = {0};
    for (size_t i = 0; i < commit_count(state); i++) {
        struct sb_kept *kept = sb_keys_find(keys, items[i].key);
        if (kept)
            kept->is_marked = true;
    }
    for (struct sb_kept *each = sb_keys_next(keys, NULL); each; each = sb_keys_next(keys, each)) {
        struct snapbus_item deletion = {each->item.key, .info.flags = SNAPBUS_DELETED};
        if (!each->is_marked && bus_pattern(bus, each->item.key))
            commit_add(&changes, &deletion, false);
        each->is_marked = false;
    }
    for (size_t i = 0; i < commit_count(state); i++) {
        const struct sb_kept *kept = sb_keys_find(keys, items[i].key);
        if (!kept || !is_recorded(kept, &items[i]))
            commit_add(&changes, &items[i], false);
    }
    commit_deinit(state);
    *state = changes;
}

/* A state was the bus's from its newest value on, and a commit without a time has just been made.
 */
static void date_frame(struct recorder *recorder, const struct snapbus_event *event)
{
    bool is_state = event->flags & SNAPBUS_OF_STATE;
    if (event->time_ns)
        recorder_reach(recorder, event->time_ns);
    else if (is_state && recorder->newest_ns)
        recorder->time_ns = SB_MAX(recorder->time_ns, recorder->newest_ns);
    else if (!is_state || !recorder->time_ns)
        recorder_reach(recorder, sb_now_ns());
}

static int write_frame(struct recorder *recorder, const struct snapbus_event *last)
{
    struct commit *commit = &recorder->commit;
    if (!commit_count(commit) && !recorder->gaps.size)
        return 0;
    date_frame(recorder, last);
    struct sb_recorded_frame frame = {{0, last->generation, recorder->time_ns},
                                      shift_of(recorder),
                                      recorder->gaps,
                                      commit_items(commit),
                                      commit_count(commit)};
    if (!(last->flags & SNAPBUS_OF_STATE))
        losses_count_commit(&recorder->losses, frame.count, recorder->bytes);
    int r = sb_recording_add(&recorder->recording, &frame);
    recorder->frames += r == 0;
    return r;
}

static int end_frame(struct recorder *recorder, const struct named_bus *bus,
                     const struct snapbus_event *last)
{
    if (recorder->is_whole && recorder->recording.keys.count)
        keep_differences(recorder, bus);
    int r = write_frame(recorder, last);
    commit_clear(&recorder->commit);
    recorder->gaps.size = 0;
    recorder->is_whole = false;
    recorder->follows_lap = false;
    recorder->newest_ns = 0;
    recorder->bytes = 0;
    return r;
}

int recorder_date_new_bus(struct recorder *recorder, int64_t time_ns)
{
    const struct named_bus *bus = recorder->new_bus;
    if (!bus)
        return 0;
    recorder->new_bus = NULL;
    return end_frame(recorder, bus,
                     &(struct snapbus_event){.flags = SNAPBUS_OF_STATE, .time_ns = time_ns});
}

int recorder_take(struct recorder *recorder, const struct named_bus *bus,
                  const struct snapbus_event *event)
{
    bool is_wanted = !event->key || !is_excluded(recorder, event->key);
    bool is_change = event->key && event->kind != SNAPBUS_EVENT_GAP;
    if (is_wanted && is_change)
        add_change(recorder, event);
    if (is_wanted && event->kind == SNAPBUS_EVENT_GAP && add_gap(recorder, bus, event) < 0)
        return -ENOMEM;
    recorder->is_whole |= event->kind == SNAPBUS_EVENT_STATE;
    if (!(event->flags & SNAPBUS_ENDS_COMMIT))
        return 0;
    if (event->generation)
        return end_frame(recorder, bus, event);
    recorder->new_bus = bus;
    return 0;
}
