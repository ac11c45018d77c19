#include "support/buses.h"

#include <stdlib.h>

const char *bus_pattern(const struct named_bus *bus, const char *pattern)
{
    size_t size = strlen(bus->prefix);
    if (strncmp(pattern, bus->prefix, size) == 0)
        return pattern + size;
    size_t length = strlen(pattern);
    bool is_prefix = length && pattern[length - 1] == '*';
    if (is_prefix && strncmp(pattern, bus->prefix, length - 1) == 0)
        return "*";
    return NULL;
}

void buses_check_pattern(const struct buses *buses, const struct command *command,
                         const char *pattern)
{
    for (size_t i = 0; i < buses->count; i++) {
        const char *own = bus_pattern(&buses->all[i], pattern);
        if (!own)
            continue;
        command_check(command, sb_pattern_parse(own, &(struct sb_pattern){0}));
        return;
    }
    command_refuse(command,
                   "'%.100s' is on none of the buses: with several, write it as '%s%.100s'",
                   pattern, buses->all[0].prefix, pattern);
}

static void choose_patterns(struct named_bus *bus, const struct command *command, size_t first)
{
    for (size_t i = first; i < command->count; i++) {
        const char *own = bus_pattern(bus, command->operands[i]);
        if (own)
            *(const char **)must(sb_buffer_extend(&bus->patterns, sizeof own)) = own;
    }
    bus->command.operands = SB_ARRAY(const char *, &bus->patterns);
    bus->command.count = SB_LENGTH(const char *, &bus->patterns);
}

void buses_init(struct buses *buses, const struct command *command, size_t first)
{
    size_t given = SB_MAX(command->bus_count, 1U);
    *buses = (struct buses){.count = given};
    for (size_t i = 0; i < given; i++) {
        struct named_bus *bus = &buses->all[i];
        bus->command = *command;
        bus->command.bus = command->buses[i];
        stpcpy(bus->name, bus_name(&bus->command));
        if (given > 1)
            stpcpy(stpcpy(bus->prefix, bus_name(&bus->command)), "/");
        choose_patterns(bus, command, first);
    }
    for (size_t i = first; i < command->count; i++)
        buses_check_pattern(buses, command, command->operands[i]);
    for (size_t i = 0; i < command->exclusion_count; i++)
        buses_check_pattern(buses, command, command->exclusions[i]);

    char *names_end = buses->names;
    buses->count = 0;
    for (size_t i = 0; i < given; i++) {
        if (first < command->count && !buses->all[i].command.count)
            continue;
        names_end = stpcpy(stpcpy(names_end, buses->count ? "," : ""), buses->all[i].name);
        buses->all[buses->count++] = buses->all[i];
    }
}

void buses_deinit(struct buses *buses)
{
    for (size_t i = 0; i < buses->count; i++) {
        snapbus_reader_close(buses->all[i].reader);
        sb_buffer_free(&buses->all[i].patterns);
    }
    buses->count = 0;
}

static int look(struct named_bus *bus)
{
    bus->status.struct_size = sizeof bus->status;
    int r = snapbus_reader_status(bus->reader, &bus->status);
    bus->is_there = r == 0;
    return r;
}

int buses_open(struct buses *buses, bool waits)
{
    for (size_t i = 0; i < buses->count; i++) {
        struct named_bus *bus = &buses->all[i];
        int r = bus_open(&bus->command, waits ? SNAPBUS_LAZY : 0, &bus->reader);
        if (r < 0)
            return r;
        r = bus_advise(&bus->command, look(bus));
        if (r < 0 && !waits)
            return r;
        if (r < 0)
            sb_log("waiting, since %s", snapbus_error());
    }
    return 0;
}

int buses_look(struct buses *buses)
{
    int result = -ENOENT;
    for (size_t i = 0; i < buses->count; i++) {
        int r = look(&buses->all[i]);
        if (r < 0 && r != -ENOENT)
            return r;
        if (r == 0)
            result = 0;
    }
    return result;
}

static void add_status(struct snapbus_status *total, const struct snapbus_status *status)
{
    total->flags &= status->flags | ~(uint32_t)SNAPBUS_ALIVE;
    total->flags |= status->flags & SNAPBUS_CRASHED;
    total->bus_id += status->bus_id;
    total->generation += status->generation;
    total->size += status->size;
    total->used += status->used;
    total->max_slots += status->max_slots;
    total->slots += status->slots;
    total->wall_offset_ns = status->wall_offset_ns;
}

struct snapbus_status buses_total(const struct buses *buses)
{
    if (buses->count == 1)
        return buses->all[0].status;
    struct snapbus_status total = {sizeof total, SNAPBUS_ALIVE};
    for (size_t i = 0; i < buses->count; i++) {
        if (buses->all[i].is_there)
            add_status(&total, &buses->all[i].status);
        else
            total.flags &= ~(uint32_t)SNAPBUS_ALIVE;
    }
    return total;
}

const char *bus_key(const struct named_bus *bus, const char *key)
{
    static char name[SB_STREAM_KEY_MAX + 1];
    if (!*bus->prefix)
        return key;
    stpcpy(stpcpy(name, bus->prefix), key);
    return name;
}

size_t buses_find(const struct buses *buses, const char **key)
{
    size_t index = 0;
    while (index + 1 < buses->count &&
           strncmp(*key, buses->all[index].prefix, strlen(buses->all[index].prefix)) != 0)
        index++;
    *key += strlen(buses->all[index].prefix);
    return index;
}

const struct snapbus_item *bus_item(const struct named_bus *bus, const struct snapbus_item *item,
                                    struct sb_buffer *copies)
{
    if (!*bus->prefix)
        return item;
    const char *key = bus_key(bus, item->key);
    struct snapbus_item *copy = must(malloc(sizeof *copy + strlen(key) + 1));
    *copy = *item;
    copy->key = memcpy(copy + 1, key, strlen(key) + 1);
    *(void **)must(sb_buffer_extend(copies, sizeof(void *))) = copy;
    return copy;
}

void bus_items_forget(struct sb_buffer *copies)
{
    for (size_t i = 0; i < SB_LENGTH(void *, copies); i++)
        free(SB_ARRAY(void *, copies)[i]);
    sb_buffer_free(copies);
}
