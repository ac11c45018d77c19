#include "stream/saved_state.h"

#include "stream/items.h"
#include "stream/saves.h"

/* The wall clock can be set between two saves. So the keys have bus times until the end, and then
 * get their dates by the last save's clock. */
struct reading {
    struct sb_saved_state *state;
    struct sb_items items;
    struct sb_buffer holders; /* these three are records, which a save replaces */
    struct sb_buffer boot;
    struct sb_buffer origin;
    int64_t wall_offset_ns;
    bool is_appended;
};

static int copy_record(struct sb_buffer *to, const struct sb_record *record)
{
    return sb_record_add_bytes(to, record->op, record->id, record->body, record->size);
}

static int replace_record(struct sb_buffer *to, const struct sb_record *record)
{
    to->size = 0;
    return copy_record(to, record);
}

/* The last ancestor is the saved bus itself. */
static int take_ancestor(struct reading *reading, const struct sb_record *record)
{
    struct sb_buffer *origin = &reading->origin;
    if (!reading->is_appended &&
        sb_buffer_append(&reading->state->notes, origin->data, origin->size) < 0)
        return -ENOMEM;
    return replace_record(origin, record);
}

static int take_item(struct reading *reading, const struct sb_record *record)
{
    struct snapbus_item item = {0};
    int r = sb_items_take(&reading->items, record, &item);
    if (r <= 0)
        return r;
    if (item.info.time_ns) {
        int64_t time_ns = sb_time_subtract(item.info.time_ns, reading->wall_offset_ns);
        item.info.time_ns = time_ns ? time_ns : -1;
    }
    return sb_keys_apply(&reading->state->keys, &item);
}

static int take_record(struct reading *reading, const struct sb_record *record)
{
    struct sb_saved_state *state = reading->state;
    switch (record->op) {
    case SB_OP_MARK:
        state->mark = record->origin;
        if (record->id)
            reading->holders.size = 0;
        return 0;
    case SB_OP_BOOT:
        reading->wall_offset_ns = sb_time_subtract(state->mark.wall_ns, record->time_ns);
        return replace_record(&reading->boot, record);
    case SB_OP_ANCESTOR:
        return take_ancestor(reading, record);
    case SB_OP_HOLDER:
        return copy_record(&reading->holders, record);
    case SB_OP_DELETE:
        return reading->is_appended ? take_item(reading, record)
                                    : copy_record(&state->notes, record);
    default:
        return take_item(reading, record);
    }
}

static int take_records(struct reading *reading, struct sb_records records)
{
    for (;;) {
        struct sb_record record;
        int r = sb_records_next(&records, &record);
        if (r <= 0)
            return r;
        r = take_record(reading, &record);
        if (r < 0)
            return r;
    }
}

static int read_frames(struct reading *reading, struct sb_archive *archive)
{
    for (;;) {
        struct sb_records records;
        int r = sb_archive_read(archive, &records);
        if (r <= 0)
            return r;
        r = take_records(reading, records);
        if (r < 0)
            return r;
    }
}

static int read_saves(struct reading *reading, struct sb_archive *archive)
{
    reading->is_appended = true;
    for (;;) {
        struct sb_records records;
        int r = sb_saves_read(archive, &records);
        reading->state->lacks_seal = r == -ENODATA;
        if (r <= 0)
            return r == -ENODATA ? 0 : r;
        sb_items_deinit(&reading->items);
        r = take_records(reading, records);
        if (r < 0)
            return r;
    }
}

/* A bad pattern is passed over, as it is by the daemon. */
static int list_ephemeral_patterns(const struct sb_buffer *holders, struct sb_buffer *text)
{
    struct sb_records records = sb_records_in(holders);
    struct sb_record record;
    int r = 0;
    while (r == 0 && sb_records_next(&records, &record) > 0)
        if ((record.holder.flags & SNAPBUS_EPHEMERAL) &&
            sb_pattern_parse(record.key, &(struct sb_pattern){0}) == 0)
            r = sb_buffer_append(text, record.key, strlen(record.key) + 1);
    return r;
}

static int finish_keys(const struct reading *reading)
{
    struct sb_buffer text = {0};
    struct sb_filter ephemeral = {0};
    int r = list_ephemeral_patterns(&reading->holders, &text);
    if (r == 0 && text.size)
        r = sb_filter_init_text(&ephemeral, (const char *)text.data, text.size);
    const struct sb_table *keys = &reading->state->keys;
    for (struct sb_kept *each = sb_keys_next(keys, NULL); r == 0 && each;
         each = sb_keys_next(keys, each)) {
        struct snapbus_item *item = &each->item;
        item->info.time_ns = sb_time_convert(item->info.time_ns, reading->wall_offset_ns);
        if (text.size &&
            sb_filter_covers(&ephemeral, sb_pattern_of_key(item->key, strlen(item->key))))
            item->claim_flags = SNAPBUS_EPHEMERAL;
    }
    sb_filter_deinit(&ephemeral);
    sb_buffer_free(&text);
    return r;
}

static int read_all(struct reading *reading, struct sb_archive *archive)
{
    int r = read_frames(reading, archive);
    if (r < 0)
        return r;
    if (archive->format >= 3)
        r = read_saves(reading, archive);
    if (r < 0)
        return r;
    const struct sb_buffer *last[] = {&reading->boot, &reading->holders, &reading->origin};
    for (size_t i = 0; i < SB_COUNT(last); i++)
        if (sb_buffer_append(&reading->state->notes, last[i]->data, last[i]->size) < 0)
            return -ENOMEM;
    return finish_keys(reading);
}

int sb_saved_state_read(struct sb_saved_state *state, struct sb_archive *archive)
{
    *state = (struct sb_saved_state){0};
    struct reading reading = {state};
    int r = read_all(&reading, archive);
    sb_items_deinit(&reading.items);
    sb_buffer_free(&reading.holders);
    sb_buffer_free(&reading.boot);
    sb_buffer_free(&reading.origin);
    return r;
}

void sb_saved_state_deinit(struct sb_saved_state *state)
{
    sb_keys_clear(&state->keys);
    sb_buffer_free(&state->notes);
}
