#include "support/overview.h"

int overview_add(struct overview *overview, size_t index, const char *const *patterns, size_t count,
                 uint32_t flags)
{
    struct snapbus_snapshot_options options = {sizeof options, flags};
    return snapbus_snapshot_open(overview->buses->all[index].reader, patterns, count, &options,
                                 &overview->snapshots[index]);
}

int overview_open(struct overview *overview, const struct buses *buses, uint32_t flags)
{
    *overview = (struct overview){buses};
    for (size_t i = 0; i < buses->count; i++) {
        const struct command *command = &buses->all[i].command;
        int r = overview_add(overview, i, command->operands, command->count, flags);
        if (r < 0)
            return r;
    }
    return 0;
}

void overview_close(struct overview *overview)
{
    for (size_t i = 0; i < BUSES_MAX; i++)
        snapbus_snapshot_close(overview->snapshots[i]);
    bus_items_forget(&overview->copies);
    sb_buffer_free(&overview->changes);
    *overview = (struct overview){overview->buses};
}

static int refresh_bus(struct overview *overview, size_t index)
{
    snapbus_snapshot *snapshot = overview->snapshots[index];
    int count = snapbus_snapshot_refresh(snapshot);
    for (int i = 0; i < count; i++) {
        const struct snapbus_item *item = snapbus_snapshot_change(snapshot, (size_t)i);
        item = bus_item(&overview->buses->all[index], item, &overview->copies);
        *(const void **)must(sb_buffer_extend(&overview->changes, sizeof(void *))) = item;
    }
    return SB_MIN(count, 0);
}

int overview_refresh(struct overview *overview)
{
    overview->changes.size = 0;
    bus_items_forget(&overview->copies);
    int failure = 0;
    bool has_any = false;
    for (size_t i = 0; i < overview->buses->count; i++) {
        if (!overview->snapshots[i])
            continue;
        int r = refresh_bus(overview, i);
        has_any |= r == 0;
        if (r < 0 && (!failure || failure == -ENOENT))
            failure = r;
    }
    if (failure && (failure != -ENOENT || !has_any))
        return failure;
    return (int)overview_change_count(overview);
}

uint64_t overview_generation(const struct overview *overview)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < overview->buses->count; i++)
        if (overview->snapshots[i])
            sum += snapbus_snapshot_generation(overview->snapshots[i]);
    return sum;
}
