#include "values/metrics.h"

#include <math.h>

#include "support/terminal.h"
#include "values/fields.h"
#include "values/number.h"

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

static void print_ages(FILE *out, const char *bus, const struct listing *shown)
{
    print_heading(out, "value_age_seconds", "The time since the value was committed.");
    for (size_t i = 0; i < listing_count(shown); i++) {
        const struct snapbus_item *item = listing_item(shown, i);
        if (!item->info.time_ns)
            continue;
        int64_t age_ns = sb_time_subtract(shown->now_ns, item->info.time_ns);
        print_labels(out, "value_age_seconds", bus, item->key);
        fprintf(out, "} %.6f\n", (double)SB_MAX(age_ns, 0) / 1e9);
    }
    print_heading(out, "value_stale", "1 if the value is older than its maximum age.");
    for (size_t i = 0; i < listing_count(shown); i++) {
        const struct snapbus_item *item = listing_item(shown, i);
        if (!item->max_age_ns)
            continue;
        print_labels(out, "value_stale", bus, item->key);
        fprintf(out, "} %d\n", (item->info.flags & SNAPBUS_STALE) != 0);
    }
}

void print_value_metrics(FILE *out, const char *names, bool has_prefixes,
                         const struct listing *listing, uint64_t series_max)
{
    const char *bus = has_prefixes ? NULL : names;
    struct listing shown = {.now_ns = listing->now_ns};
    uint64_t omitted = 0;
    print_heading(out, "value", "A numeric value, or a numeric field of one.");
    for (size_t i = 0; i < listing_count(listing); i++) {
        const struct snapbus_item *item = listing_item(listing, i);
        const snapbus_type *type = type_of_item(item);
        struct series series = {NULL, bus, item};
        if (type)
            fields_visit(type, take_field, &series);
        uint64_t needed = series.count + (item->info.time_ns != 0) + (item->max_age_ns != 0);
        omitted += series.count && needed > series_max;
        if (!series.count || needed > series_max)
            continue;
        series_max -= needed;
        series.out = out;
        fields_visit(type, take_field, &series);
        listing_add(&shown, item);
    }
    print_ages(out, bus, &shown);
    print_heading(out, "omitted_keys", "Numeric keys that were over the limit of series.");
    fprintf(out, "snapbus_omitted_keys{bus=\"%s\"} %" PRIu64 "\n", names, omitted);
    listing_deinit(&shown);
}
