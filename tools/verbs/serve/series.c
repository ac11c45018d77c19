#include "verbs/serve/series.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "support/types.h"
#include "values/input.h"
#include "values/number.h"
#include "verbs/serve/document.h"

/* A number is `value` plus `rest`, which keeps the last digits of a large integer. */
struct sample {
    double time_us;
    double value;
    double rest;
    double form;
};

void series_read_place(struct series *series, const char *text)
{
    char *end;
    series->place.bus_id = strtoull(text, &end, 16);
    series->place.generation = strtoull(end, &end, 16);
    series->place.version = strtoull(end, &end, 16);
    series->place.is_broken = strtoull(end, &end, 16);
    series->place.is_missing = strtoull(end, &end, 16);
}

void series_print_place(FILE *out, const struct series *series)
{
    const struct series_place *place = &series->place;
    fprintf(out, "\"%" PRIx64 " %" PRIx64 " %" PRIx64 " %d %d\"", place->bus_id, place->generation,
            place->version, place->is_broken, place->is_missing);
}

void series_enter_bus(struct series *series, uint64_t bus_id)
{
    struct series_place *place = &series->place;
    if (place->bus_id == bus_id)
        return;
    place->bus_id = bus_id;
    place->generation = 0;
    place->is_broken = place->version != 0;
}

static bool is_same_form(const struct form *a, const struct form *b)
{
    return a->kind && strcmp(a->kind, b->kind) == 0 && a->first_version == b->first_version &&
           a->max_age_ns == b->max_age_ns && a->is_untimed == b->is_untimed;
}

static void print_form(FILE *out, const struct series *series, const struct snapbus_layout *layout)
{
    const struct form *form = &series->form;
    fprintf(out,
            "{\"series\":%zu,\"kind\":\"%s\",\"maxAge\":%" PRId64 ",\"untimed\":%s,\"names\":{",
            series->index, form->kind, (form->max_age_ns + 999) / 1000,
            form->is_untimed ? "true" : "false");
    for (uint32_t i = 0; layout && i < layout->enumerator_count; i++)
        fprintf(out, "%s\"%" PRId64 "\":\"%s\"", i ? "," : "", layout->enumerators[i].value,
                layout->enumerators[i].name);
    fputs("}}", out);
}

/* A change without a time gets that of its arrival here. */
static void add(struct series *series, struct sampler *sampler, struct form form,
                const struct snapbus_layout *layout, int64_t time_ns, struct sample sample)
{
    if (!is_same_form(&series->form, &form)) {
        series->form = form;
        series->form_number = sampler->forms++;
        if (series->form_number)
            fputc(',', sampler->reply->json.out);
        print_form(sampler->reply->json.out, series, layout);
    }
    sample.time_us = (double)wall_us(time_ns ? time_ns : sb_now_ns(), sampler->wall_offset_ns);
    sample.form = (double)series->form_number;
    fwrite_unlocked(&sample, sizeof sample, 1, sampler->reply->bytes.out);
    sampler->samples++;
}

static void add_mark(struct series *series, struct sampler *sampler, const char *kind,
                     int64_t time_ns)
{
    add(series, sampler, (struct form){kind}, NULL, time_ns, (struct sample){.value = NAN});
}

static void set_integer(struct sample *sample, uint64_t magnitude, bool is_negative)
{
    /* With these bits clear, a double holds any 64-bit integer. */
    uint64_t rest = magnitude >> 53 ? magnitude & 0x7ff : 0;
    sample->value = (double)(magnitude - rest);
    sample->rest = (double)rest;
    if (is_negative)
        *sample = (struct sample){.value = -sample->value, .rest = -sample->rest};
}

/* These return the form's kind. */
static const char *sample_number(const struct snapbus_part *part, struct sample *sample)
{
    const struct snapbus_layout *layout = part->layout;
    if (layout->kind == SNAPBUS_KIND_BOOL) {
        sample->value = *(const char *)part->data != 0;
        return "bool";
    }
    if (!is_number(layout))
        return "other";
    sample->value = number_value(layout, part->data);
    if (layout->kind == SNAPBUS_KIND_FLOAT)
        return layout->size == sizeof(float) ? "f32" : "f64";
    uint64_t bits;
    if (layout->size == sizeof bits) {
        memcpy(&bits, part->data, sizeof bits);
        set_integer(sample, sample->value < 0 ? -bits : bits, sample->value < 0);
    }
    return "integer";
}

static const char *sample_node(struct node node, struct sample *sample)
{
    char text[64];
    size_t size = (size_t)(node.end - node.start);
    if (*node.start == 't' || *node.start == 'f') {
        sample->value = *node.start == 't';
        return "bool";
    }
    if (!strchr("-0123456789", *node.start) || size >= sizeof text)
        return "other";
    sb_copy_text(text, node.start, size);
    bool is_negative = *text == '-';
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(text + is_negative, &end, 10);
    if (*end || errno) {
        sample->value = strtod(text, NULL);
        return "f64";
    }
    set_integer(sample, magnitude, is_negative);
    return "integer";
}

static const char *sample_document(const struct snapbus_item *item, const char *path,
                                   struct sample *sample)
{
    struct json json = {0};
    const char *kind = "other";
    if (json_parse_text(&json, item->value, item->info.size) == 0) {
        const char *text = (const char *)json.text.data;
        struct node node;
        if (node_find((struct node){text, text + json.text.size}, path, &node))
            kind = sample_node(node, sample);
    }
    json_deinit(&json);
    return kind;
}

static void add_value(struct series *series, struct sampler *sampler,
                      const struct snapbus_item *item)
{
    struct form form = {"other", item->info.first_version, item->max_age_ns, !item->info.time_ns};
    struct sample sample = {.value = NAN};
    struct snapbus_part part = {0};
    bool is_valid = item_open(item, &part) == 0;
    if (is_valid && part.layout->kind == SNAPBUS_KIND_JSON)
        form.kind = sample_document(item, series->field, &sample);
    else if (is_valid && (!*series->field || snapbus_part_find(&part, series->field, &part) == 0))
        form.kind = sample_number(&part, &sample);
    add(series, sampler, form, part.layout, item->info.time_ns, sample);
}

static void move(struct series *series, uint64_t generation, uint64_t version)
{
    series->place = (struct series_place){series->place.bus_id, generation, version};
}

void series_put(struct series *series, struct sampler *sampler, const struct snapbus_item *item,
                bool is_retyped)
{
    const struct series_place *place = &series->place;
    const struct snapbus_info *info = &item->info;
    if (info->generation <= place->generation)
        return;
    bool is_recreated = info->first_version == info->version && !is_retyped;
    bool follows = info->version == place->version + 1 && !is_recreated && !place->is_broken;
    if (place->version ? !follows : info->first_version != info->version)
        add_mark(series, sampler, "lost", info->time_ns);
    add_value(series, sampler, item);
    move(series, info->generation, info->version);
}

void series_delete(struct series *series, struct sampler *sampler,
                   const struct snapbus_event *event)
{
    const struct series_place *place = &series->place;
    if (event->generation <= place->generation)
        return;
    if (place->is_broken || event->info.version != place->version)
        add_mark(series, sampler, "lost", event->time_ns);
    add_mark(series, sampler, "deleted", event->time_ns);
    move(series, event->generation, 0);
}

void series_catch_up(struct series *series, struct sampler *sampler)
{
    series->is_current = true;
    if (!series->place.is_missing || !series->place.version)
        return;
    add_mark(series, sampler, "lost", 0);
    add_mark(series, sampler, "deleted", 0);
    move(series, series->place.generation, 0);
}
