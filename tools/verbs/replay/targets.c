#include "verbs/replay/targets.h"

#include "support/bus.h"

static int add(struct targets *targets, const char *name, size_t size)
{
    if (targets->count == BUSES_MAX)
        return sb_fail(E2BIG, "the recording has over %d buses", BUSES_MAX);
    struct target *target = &targets->all[targets->count++];
    struct command own = *targets->command;
    own.bus = memcpy(target->name, name, size);
    target->stager = (struct stager){.copies_capacity = true, .copies_ttl = targets->copies_ttl};
    int r = bus_connect(&own, &target->stager.writer);
    const char *clock = flag_text(&own, "clock");
    if (r < 0 || !clock)
        return r;
    return snapbus_declare(target->stager.writer, clock, "i64", NULL, &target->clock);
}

static bool is_chosen(const struct sb_filter *chosen, const char *name)
{
    char prefix[SNAPBUS_NAME_MAX + 2];
    uint32_t size = (uint32_t)(stpcpy(stpcpy(prefix, name), "/") - prefix);
    return sb_filter_overlaps(chosen, (struct sb_pattern){prefix, size, true});
}

int targets_open(struct targets *targets, const struct command *command,
                 const struct sb_playback *playback, const struct sb_filter *chosen)
{
    *targets = (struct targets){command, .copies_ttl = playback->is_state_file};
    if (!flag_text(command, "to-buses"))
        return add(targets, bus_name(command), strlen(bus_name(command)));
    if (playback->is_state_file)
        return sb_fail(EINVAL,
                       "a state file does not name its bus, so --to-buses needs a recording");
    /* Earlier formats do not name their buses, which are then found as their keys come. */
    targets->has_prefixes = playback->bus_count != 1;
    const char *name = (const char *)playback->buses.data;
    for (size_t i = 0; i < playback->bus_count; i++, name += strlen(name) + 1) {
        int r = !targets->has_prefixes || is_chosen(chosen, name) ? add(targets, name, strlen(name))
                                                                  : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

void targets_close(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++) {
        struct target *target = &targets->all[i];
        snapbus_slot_close(target->clock);
        stager_forget(&target->stager);
        snapbus_writer_close(target->stager.writer);
    }
}

int targets_find(struct targets *targets, const char **key, struct target **target)
{
    *target = targets->all;
    if (!targets->has_prefixes)
        return 0;
    const char *name = *key;
    size_t size = strcspn(name, "/");
    if (!name[size] || !size || size > SNAPBUS_NAME_MAX)
        return sb_fail(EINVAL, "the key '%s' does not start with the name of a bus", name);
    *key += size + 1;
    for (; *target < targets->all + targets->count; ++*target)
        if (strncmp((*target)->name, name, size) == 0 && !(*target)->name[size])
            return 0;
    return add(targets, name, size);
}
