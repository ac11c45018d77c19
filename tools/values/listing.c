#include "values/listing.h"

#include <stdlib.h>

#include "base/clock.h"
#include "support/terminal.h"
#include "values/decimal.h"
#include "values/identity.h"
#include "values/print.h"

enum { DEFAULT_DEPTH = 4, TYPE_WIDTH = 20, VALUE_WIDTH_LEAST = 20, VALUE_WIDTH_PIPED = 4096 };

void listing_add(struct listing *listing, const struct snapbus_item *item)
{
    *(const void **)must(sb_buffer_extend(&listing->items, sizeof(void *))) = item;
}

static int by_key(const void *left, const void *right)
{
    return strcmp((*(const struct snapbus_item *const *)left)->key,
                  (*(const struct snapbus_item *const *)right)->key);
}

void listing_sort(struct listing *listing)
{
    if (listing->items.size)
        qsort(listing->items.data, listing_count(listing), sizeof(void *), by_key);
}

void listing_deinit(struct listing *listing)
{
    sb_buffer_free(&listing->items);
}

struct snapbus_item item_of_event(const struct snapbus_event *event)
{
    struct snapbus_item item = {event->key, event->type, event->value, event->info,
                                .writer = event->writer};
    if (event->kind != SNAPBUS_EVENT_PUT)
        return item;
    item.depth = event->options->depth;
    item.capacity = (uint32_t)event->options->capacity;
    item.declared_capacity = item.capacity;
    item.max_age_ns = event->options->max_age_ns;
    item.ttl_ns = event->options->ttl_ns;
    return item;
}

void print_gap(FILE *out, const struct sb_gap *gap)
{
    fputc('{', out);
    print_gap_fields(out, gap);
    fputc('}', out);
}

void print_gap_fields(FILE *out, const struct sb_gap *gap)
{
    fprintf(out, "\"from\":%" PRIu64 ",\"to\":%" PRIu64, gap->loss.from, gap->loss.to);
    if (gap->loss.version) {
        fputs(",\"key\":", out);
        print_string(out, gap->key, strlen(gap->key));
        fprintf(out, ",\"version\":%" PRIu64, gap->loss.version);
    } else if (strchr(gap->key, '/')) {
        fputs(",\"bus\":", out);
        print_string(out, gap->key, strcspn(gap->key, "/"));
    }
}

static void print_value(FILE *out, const struct snapbus_item *item)
{
    const snapbus_type *type = type_of_item(item);
    fputs_unlocked(",\"type\":", out);
    bool is_exact = false;
    if (type) {
        fprintf(out, "\"%s\"", snapbus_type_text(type));
    } else {
        print_string(out, item->type, strlen(item->type));
        fputs(",\"error\":", out);
        print_string(out, snapbus_error(), strlen(snapbus_error()));
    }
    if (type) {
        fputs(",\"value\":", out);
        is_exact = print_json(out, type, item->value, item->info.size);
    }
    if (!is_exact) {
        fputs(",\"raw\":", out);
        print_base64(out, item->value, item->info.size);
    }
}

static void print_count(FILE *out, const char *label, uint64_t count)
{
    fputs_unlocked(label, out);
    decimal_print(out, count);
}

void print_slot(FILE *out, const struct snapbus_item *item, int64_t wall_offset_ns)
{
    fputc('{', out);
    print_slot_fields(out, item, wall_offset_ns);
    fputc('}', out);
}

void print_slot_fields(FILE *out, const struct snapbus_item *item, int64_t wall_offset_ns)
{
    const struct snapbus_info *info = &item->info;
    fputs("\"key\":", out);
    print_string(out, item->key, strlen(item->key));
    if (info->flags & SNAPBUS_DELETED) {
        fputs(",\"deleted\":true", out);
    } else {
        print_value(out, item);
        if (item->depth != DEFAULT_DEPTH)
            fprintf(out, ",\"depth\":%u", item->depth);
        if (item->max_age_ns)
            fprintf(out, ",\"max_age_ns\":%" PRId64 ",\"stale\":%s", item->max_age_ns,
                    info->flags & SNAPBUS_STALE ? "true" : "false");
        if (item->ttl_ns)
            fprintf(out, ",\"ttl_ns\":%" PRId64, item->ttl_ns);
        if (item->skipped)
            print_count(out, ",\"skipped\":", item->skipped);
    }
    print_count(out, ",\"version\":", info->version);
    print_count(out, ",\"generation\":", info->generation);
    fprintf(out, ",\"time_ns\":%" PRId64, sb_time_convert(info->time_ns, wall_offset_ns));
    print_count(out, ",\"size\":", info->size);
    if (!item->writer)
        return;
    fputs_unlocked(",\"writer\":{", out);
    print_identity_fields(out, item->writer);
    putc_unlocked('}', out);
}

void print_frame(FILE *out, const struct listing *listing, uint64_t generation)
{
    fprintf(out, "{\"generation\":%" PRIu64 ",\"slots\":[", generation);
    for (size_t i = 0; i < listing_count(listing) && !ferror(out); i++) {
        if (i)
            fputc(',', out);
        print_slot(out, listing_item(listing, i), listing->wall_offset_ns);
    }
    fputs("]}\n", out);
}

int value_width(int taken)
{
    int width = terminal_width();
    return width ? SB_MAX(width - taken, VALUE_WIDTH_LEAST) : VALUE_WIDTH_PIPED;
}

void print_brief(const struct snapbus_item *item, bool hex, int width)
{
    if (hex)
        print_hex(scratch(), item->value, SB_MIN(item->info.size, (size_t)width));
    else
        print_plain(scratch(), item, (size_t)width);
    print_cut(stdout, scratch_text(), width);
}

struct widths {
    int key;
    int type;
    int size;
    int version;
    int age;
    int writer; /* 0 without that column */
    int value;
};

static const char *age_of(const struct listing *listing, const struct snapbus_item *item)
{
    static char text[40];
    snprintf(text, sizeof text, "%s%s", item->info.flags & SNAPBUS_STALE ? "stale " : "",
             age_text(item->info.time_ns, listing->now_ns));
    return text;
}

static void widen(int *width, int needed)
{
    *width = SB_MAX(*width, needed);
}

static struct widths measure(const struct listing *listing)
{
    struct widths widths = {3, 4, 4, 7, 3, listing->has_writers ? 6 : 0, INT32_MAX};
    for (size_t i = 0; i < listing_count(listing); i++) {
        const struct snapbus_item *item = listing_item(listing, i);
        widen(&widths.key, text_width(escaped(item->key)));
        widen(&widths.type,
              (int)strnlen(item->type, listing->full ? SNAPBUS_TYPE_MAX : TYPE_WIDTH));
        widen(&widths.size, snprintf(NULL, 0, "%u", item->info.size));
        widen(&widths.version, snprintf(NULL, 0, "%" PRIu64, item->info.version));
        widen(&widths.age, (int)strlen(age_of(listing, item)));
        if (widths.writer)
            widen(&widths.writer, text_width(identity_text(item->writer)));
    }
    int taken = widths.key + widths.type + widths.size + widths.version + widths.age + 10;
    if (!listing->full)
        widths.value = value_width(widths.writer ? taken + widths.writer + 2 : taken);
    return widths;
}

void print_table(const struct listing *listing)
{
    struct widths widths = measure(listing);
    terminal_colour(BOLD);
    printf("%-*s  %-*s  %*s  %*s  %*s  ", widths.key, "KEY", widths.type, "TYPE", widths.size,
           "SIZE", widths.version, "VERSION", widths.age, "AGE");
    if (widths.writer)
        print_cell(stdout, "WRITER", widths.writer);
    fputs("VALUE", stdout);
    terminal_colour(PLAIN);
    putchar('\n');
    for (size_t i = 0; i < listing_count(listing) && !ferror(stdout); i++) {
        const struct snapbus_item *item = listing_item(listing, i);
        print_cell(stdout, escaped(item->key), widths.key);
        terminal_colour(DIM);
        print_cell(stdout, escaped(item->type), widths.type);
        terminal_colour(PLAIN);
        printf("%*u  %*" PRIu64 "  ", widths.size, item->info.size, widths.version,
               item->info.version);
        terminal_colour(item->info.flags & SNAPBUS_STALE ? YELLOW : PLAIN);
        printf("%*s  ", widths.age, age_of(listing, item));
        terminal_colour(PLAIN);
        if (widths.writer)
            print_cell(stdout, identity_text(item->writer), widths.writer);
        print_brief(item, listing->hex, widths.value);
        putchar('\n');
    }
}
