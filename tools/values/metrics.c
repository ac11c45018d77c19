#include "values/metrics.h"

#include <math.h>
#include <stdlib.h>

#include "support/terminal.h"
#include "support/text.h"
#include "values/fields.h"
#include "values/number.h"

enum { BORROW_TRIES = 8 };

struct series {
    FILE *out; /* NULL to count them only */
    const char *bus;
    const struct snapbus_item *item;
    uint64_t count;
};

/* The format has no escape for most control characters. */
bool print_label_text(FILE *out, const char *text)
{
    const char *shown = escaped(text);
    for (const char *at = shown; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc_unlocked('\\', out);
        fputc_unlocked(*at, out);
    }
    return strcmp(shown, text) == 0;
}

/* No key ends in '*', which marks an escape. Without `bus`, the key starts with its bus's name. */
static void print_labels(FILE *out, const char *metric, const char *bus, const char *key)
{
    int bus_size = (int)(bus ? strlen(bus) : strcspn(key, "/"));
    fprintf(out, "snapbus_%s{bus=\"%.*s\",key=\"", metric, bus_size, bus ? bus : key);
    fputs(print_label_text(out, key) ? "\"" : "*\"", out);
}

static void print_number(FILE *out, const struct snapbus_layout *layout, const char *value)
{
    struct snapbus_layout unnamed = {layout->kind, layout->size};
    if (layout->kind == SNAPBUS_KIND_BOOL)
        fputc(*value ? '1' : '0', out);
    else if (isinf(number_value(layout, value)))
        fputs(number_value(layout, value) < 0 ? "-Inf" : "+Inf", out);
    else
        number_print(out, &unnamed, value, false);
}

static int take_field(void *context, const struct field *field)
{
    struct series *series = context;
    if (!is_number(field->layout) && field->layout->kind != SNAPBUS_KIND_BOOL)
        return 0;
    series->count++;
    if (!series->out)
        return 0;
    print_labels(series->out, "value", series->bus, series->item->key);
    if (*field->name)
        fprintf(series->out, ",field=\"%s\"", field->name);
    fputs("} ", series->out);
    print_number(series->out, field->layout, (const char *)series->item->value + field->offset);
    fputc('\n', series->out);
    return 0;
}

static void print_heading(FILE *out, const char *metric, const char *help)
{
    fprintf(out, "# HELP snapbus_%s %s\n# TYPE snapbus_%s gauge\n", metric, help, metric);
}

static void print_ages(FILE *out, const char *bus, const struct snapbus_item *items, size_t count,
                       int64_t now_ns)
{
    print_heading(out, "value_age_seconds", "The time since the value was committed.");
    for (size_t i = 0; i < count; i++) {
        const struct snapbus_item *item = &items[i];
        if (!item->info.time_ns)
            continue;
        int64_t age_ns = sb_time_subtract(now_ns, item->info.time_ns);
        print_labels(out, "value_age_seconds", bus, item->key);
        fprintf(out, "} %.6f\n", (double)SB_MAX(age_ns, 0) / 1e9);
    }
    print_heading(out, "value_stale", "1 if the value is older than its maximum age.");
    for (size_t i = 0; i < count; i++) {
        const struct snapbus_item *item = &items[i];
        if (!item->max_age_ns)
            continue;
        print_labels(out, "value_stale", bus, item->key);
        fprintf(out, "} %d\n", (item->info.flags & SNAPBUS_STALE) != 0);
    }
}

uint64_t metrics_count_series(const char *type)
{
    const snapbus_type *parsed = type_find(type);
    struct series series = {0};
    if (parsed)
        fields_visit(parsed, take_field, &series);
    return series.count;
}

static bool print_series(FILE *out, const char *bus, const struct snapbus_item *item)
{
    const snapbus_type *type = type_of_item(item);
    if (type)
        fields_visit(type, take_field, &(struct series){out, bus, item});
    return type != NULL;
}

/* Touches only the numbers, which lie in the fixed part. It gives the item that version's info. */
static bool print_borrowed(FILE *out, const char *bus, snapbus_key *key, struct snapbus_item *item)
{
    const snapbus_type *type = type_find(item->type);
    struct text text;
    text_begin(&text);
    bool is_whole = false;
    for (int i = 0; i < BORROW_TRIES && !is_whole; i++) {
        if (snapbus_borrow(key, 0, &item->value, &item->info) <= 0 ||
            item->info.size < snapbus_type_layout(type)->fixed_size)
            break;
        text_clear(&text);
        fields_visit(type, take_field, &(struct series){text.out, bus, item});
        is_whole = snapbus_borrow_check(key) == 0;
    }
    text_end(&text);
    if (is_whole)
        fwrite(text.data, 1, text.size, out);
    free(text.data);
    return is_whole;
}

static bool print_in_place(FILE *out, const char *bus, const struct buses *buses,
                           struct snapbus_item *item)
{
    const char *name = item->key;
    snapbus_reader *reader = buses->all[buses_find(buses, &name)].reader;
    snapbus_key *key;
    if (snapbus_key_open(reader, name, item->type, &key) < 0)
        return false;
    bool is_printed = print_borrowed(out, bus, key, item);
    snapbus_key_close(key);
    return is_printed;
}

void print_value_metrics(FILE *out, const char *names, const struct buses *buses,
                         const struct listing *listing, uint64_t series_max)
{
    const char *bus = buses && buses_have_prefixes(buses) ? NULL : names;
    struct sb_buffer shown = {0};
    uint64_t omitted = 0;
    print_heading(out, "value", "A numeric value, or a numeric field of one.");
    for (size_t i = 0; i < listing_count(listing); i++) {
        struct snapbus_item item = *listing_item(listing, i);
        uint64_t count = metrics_count_series(item.type);
        uint64_t needed = count + (item.info.time_ns != 0) + (item.max_age_ns != 0);
        omitted += count && needed > series_max;
        if (!count || needed > series_max)
            continue;
        bool is_printed = item.value || !buses ? print_series(out, bus, &item)
                                               : print_in_place(out, bus, buses, &item);
        if (!is_printed)
            continue;
        series_max -= needed;
        *(struct snapbus_item *)must(sb_buffer_extend(&shown, sizeof item)) = item;
    }
    print_ages(out, bus, SB_ARRAY(struct snapbus_item, &shown),
               SB_LENGTH(struct snapbus_item, &shown), listing->now_ns);
    print_heading(out, "omitted_keys", "Numeric keys that were over the limit of series.");
    fprintf(out, "snapbus_omitted_keys{bus=\"%s\"} %" PRIu64 "\n", names, omitted);
    sb_buffer_free(&shown);
}
