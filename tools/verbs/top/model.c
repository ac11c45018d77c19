#include "verbs/top/model.h"

#include <stdlib.h>

#include "control/client.h"
#include "reader/reader.h"

enum { SHOWN_VALUE_MAX = 16 << 20 };

int model_open(struct model *model, const struct command *command)
{
    *model = (struct model){.outdated = true};
    buses_init(&model->buses, command, 0);
    for (size_t i = 0; i < BUSES_MAX; i++)
        model->askings[i].socket = -1;
    int r = buses_open(&model->buses, false);
    if (r < 0)
        return r;
    return overview_open(&model->overview, &model->buses, SNAPBUS_NO_VALUES);
}

void model_close(struct model *model)
{
    for (size_t i = 0; i < BUSES_MAX; i++)
        sb_hang_up(&model->askings[i].socket);
    sb_table_clear(&model->rows, free);
    sb_buffer_free(&model->shown);
    sb_buffer_free(&model->value);
    overview_close(&model->overview);
    buses_deinit(&model->buses);
}

static void take(struct model *model, const struct snapbus_item *item, bool counts)
{
    size_t size = strlen(item->key);
    struct row *row = (struct row *)sb_table_find(&model->rows, item->key, size);
    model->outdated |= !row || (item->info.flags & SNAPBUS_DELETED);
    if (item->info.flags & SNAPBUS_DELETED) {
        if (row)
            sb_table_remove(&model->rows, &row->named);
        free(row);
        return;
    }
    if (!row) {
        row = must(calloc(1, sizeof *row + size + 1));
        memcpy(row->key, item->key, size);
        must(sb_table_insert(&model->rows, &row->named, row->key, size) < 0 ? NULL : row);
    }
    row->info = item->info;
    row->knows_writer = item->writer;
    if (item->writer)
        row->writer = *item->writer;
    row->max_age_ns = item->max_age_ns;
    row->depth = item->depth;
    row->updates += counts ? item->skipped + 1 : 0;
}

static void work_out_rates(struct model *model)
{
    double seconds = (double)(model->now_ns - model->rated_at_ns) / SB_SECOND;
    for (struct sb_named *each = sb_table_next(&model->rows, NULL); each;
         each = sb_table_next(&model->rows, each)) {
        struct row *row = (struct row *)each;
        row->rate = (double)row->updates / seconds;
        row->updates = 0;
    }
    model->commit_rate = (double)(model->status.generation - model->rated_generation) / seconds;
    model->outdated |= model->order != BY_KEY;
}

void model_update(struct model *model)
{
    uint64_t bus_id = model->status.bus_id;
    model->attached = buses_look(&model->buses) == 0;
    model->status = buses_total(&model->buses);
    model->now_ns = sb_now_ns();
    bool fresh = !model->rated_at_ns || model->status.bus_id != bus_id;
    overview_refresh(&model->overview);
    for (size_t i = 0; i < overview_change_count(&model->overview); i++)
        take(model, overview_change(&model->overview, i), !fresh);
    if (!fresh && model->now_ns - model->rated_at_ns < SB_SECOND)
        return;
    if (!fresh)
        work_out_rates(model);
    model->rated_at_ns = model->now_ns;
    model->rated_generation = model->status.generation;
}

static double weight(const struct row *row, enum order order)
{
    switch (order) {
    case BY_RATE:
        return row->rate;
    case BY_BANDWIDTH:
        return row->rate * row->info.size;
    case BY_AGE:
        return -(double)row->info.time_ns;
    case BY_SIZE:
        return row->info.size;
    default:
        return 0;
    }
}

static int compare(const void *left, const void *right, void *context)
{
    const struct model *model = context;
    const struct row *a = *(struct row *const *)(model->reversed ? right : left);
    const struct row *b = *(struct row *const *)(model->reversed ? left : right);
    double heavier = weight(b, model->order) - weight(a, model->order);
    if (heavier < 0)
        return -1;
    if (heavier > 0)
        return 1;
    return strcmp(a->key, b->key);
}

void model_arrange(struct model *model)
{
    if (!model->outdated)
        return;
    model->outdated = false;
    model->shown.size = 0;
    for (struct sb_named *each = sb_table_next(&model->rows, NULL); each;
         each = sb_table_next(&model->rows, each))
        if (!*model->filter || strcasestr(each->key, model->filter))
            *(void **)must(sb_buffer_extend(&model->shown, sizeof(void *))) = each;
    if (model->shown.size)
        qsort_r(model->shown.data, model_count(model), sizeof(void *), compare, model);
}

int model_viewers(struct model *model, struct row *row)
{
    const char *key = row->key;
    size_t index = buses_find(&model->buses, &key);
    struct asking *asking = &model->askings[index];
    const snapbus_reader *reader = model->buses.all[index].reader;
    const struct sb_region *region = &reader->region;
    if (!model->buses.all[index].is_there || !sb_region_writer(region))
        return -1;
    uint64_t serial = region->bus_id + sb_atomic_load(&region->header->watch_serial, relaxed);
    if (row->viewers_serial == serial)
        return row->viewers;
    /* A writer that does not answer is asked again a second later, and not for each row. */
    if (asking->socket < 0 && asking->failed_at_ns != model->rated_at_ns)
        asking->socket = sb_connect(&reader->paths, region);
    row->viewers = asking->socket < 0 ? -1
                                      : sb_ask_viewers(asking->socket, region, key, ++model->serial,
                                                       SB_TICK_NS / 2);
    if (row->viewers >= 0) {
        row->viewers_serial = serial;
        return row->viewers;
    }
    sb_hang_up(&asking->socket);
    asking->failed_at_ns = model->rated_at_ns;
    row->viewers_serial = 0;
    return -1;
}

bool model_value(struct model *model, const struct row *row, struct snapbus_item *item)
{
    static char type[SNAPBUS_TYPE_MAX + 1];
    snapbus_key *key;
    uint64_t first = 0;
    *item = (struct snapbus_item){.key = row->key, .type = type};
    const char *name = row->key;
    size_t index = buses_find(&model->buses, &name);
    int r = snapbus_key_open(model->buses.all[index].reader, name, NULL, &key);
    if (r == 0)
        r = snapbus_key_type(key, type, SNAPBUS_TYPE_MAX + 1, &first);
    if (r < 0)
        *type = '\0';
    for (uint32_t size = row->info.size, tries = 0; r == 0 || r == -EMSGSIZE;
         size = item->info.size) {
        model->value.size = 0;
        bool worth_trying = size <= SHOWN_VALUE_MAX && ++tries <= 3;
        item->value = worth_trying ? sb_buffer_extend(&model->value, size) : NULL;
        if (!item->value) {
            r = -EMSGSIZE;
            break;
        }
        r = snapbus_read(key, model->value.data, model->value.capacity, &item->info);
        if (r == 0)
            break;
    }
    bool known = r == 0 && item->info.first_version == first;
    snapbus_key_close(key);
    return known;
}
