#include "verbs/log/printer.h"

#include <stdlib.h>

#include "support/terminal.h"
#include "values/decimal.h"
#include "values/identity.h"
#include "values/listing.h"
#include "values/print.h"

/* Prints the local time. Many commits share a second, so the last second's text is kept. */
static void print_time(int64_t wall_ns)
{
    static char text[32];
    static time_t shown;
    if (wall_ns <= 0) {
        printf("%-26s", "-");
        return;
    }
    time_t second = (time_t)(wall_ns / SB_SECOND);
    struct tm local;
    if (second != shown && localtime_r(&second, &local))
        strftime(text, sizeof text, "%F %T", &local);
    shown = second;
    printf("%s.%06d", text, (int)(wall_ns % SB_SECOND / 1000));
}

static void print_writer(const struct snapbus_event *event)
{
    if (event->writer)
        printf(" by %s", identity_text(event->writer));
}

static void print_deletion_as_text(const struct snapbus_event *event)
{
    printf("%s  deleted", escaped(event->key));
    terminal_colour(DIM);
    print_writer(event);
    terminal_colour(PLAIN);
}

static void print_put_as_text(const struct snapbus_event *event)
{
    printf("%s  ", escaped(event->key));
    terminal_colour(DIM);
    printf("v%" PRIu64, event->info.version);
    if (event->flags & SNAPBUS_RETYPED)
        printf(" (new type %s)", escaped(event->type));
    print_writer(event);
    terminal_colour(PLAIN);
    fputs("  ", stdout);
    struct snapbus_item item = item_of_event(event);
    print_plain(stdout, &item, SIZE_MAX);
}

static void print_gap_as_text(const struct snapbus_event *event)
{
    terminal_colour(YELLOW);
    if (event->key)
        printf("gap: version %" PRIu64 " of '%s' is lost", event->info.version,
               escaped(event->key));
    else if (event->gap_start)
        printf("gap: changes in generations %" PRIu64 " to %" PRIu64 " are lost", event->gap_start,
               event->generation);
    else
        fputs("gap: this is another bus", stdout);
    terminal_colour(PLAIN);
}

static void print_as_text(const struct log_printer *printer, const struct snapbus_event *event)
{
    terminal_colour(DIM);
    decimal_print(stdout, event->generation);
    fputs("  ", stdout);
    print_time(sb_time_convert(event->time_ns, printer->wall_offset_ns));
    fputs("  ", stdout);
    terminal_colour(PLAIN);
    if (!event->key && *printer->bus->prefix)
        printf("%s  ", bus_key(printer->bus, "*"));
    if (event->kind == SNAPBUS_EVENT_PUT)
        print_put_as_text(event);
    else if (event->kind == SNAPBUS_EVENT_DELETE)
        print_deletion_as_text(event);
    else if (event->kind == SNAPBUS_EVENT_GAP)
        print_gap_as_text(event);
    else
        fputs("state: the keys of this generation replace all earlier keys", stdout);
    putchar('\n');
}

static void begin_frame(struct log_printer *printer, uint64_t generation)
{
    fputs("{\"generation\":", stdout);
    decimal_print(stdout, generation);
    fputs(",\"slots\":[", stdout);
    printer->is_open = true;
    printer->is_whole = false;
    printer->slot_count = 0;
    printer->gap_count = 0;
}

static void end_frame(struct log_printer *printer)
{
    if (!printer->is_open)
        return;
    putchar(']');
    if (printer->gap_count) {
        text_flush(&printer->gaps);
        fputs(",\"gaps\":[", stdout);
        fwrite(printer->gaps.data, 1, printer->gaps.size, stdout);
        putchar(']');
        text_clear(&printer->gaps);
    }
    if (printer->is_whole)
        fputs(",\"whole\":true", stdout);
    if (*printer->bus->prefix)
        printf(",\"bus\":\"%s\"", printer->bus->name);
    fputs("}\n", stdout);
    printer->is_open = false;
}

static void add_slot(struct log_printer *printer, const struct snapbus_event *event)
{
    struct snapbus_item item = item_of_event(event);
    if (printer->slot_count++)
        putchar(',');
    putchar('{');
    print_slot_fields(stdout, &item, printer->wall_offset_ns);
    if (event->flags & SNAPBUS_RETYPED)
        fputs(",\"retyped\":true", stdout);
    putchar('}');
}

static void add_gap(struct log_printer *printer, const struct snapbus_event *event)
{
    FILE *out = printer->gaps.out;
    if (printer->gap_count++)
        fputc(',', out);
    struct sb_gap gap = {{event->gap_start, event->generation}, event->key};
    if (event->key)
        gap.loss.version = event->info.version;
    else
        gap.key = bus_key(printer->bus, "*");
    print_gap(out, &gap);
}

static void print_as_json(struct log_printer *printer, const struct snapbus_event *event)
{
    if (!printer->is_open)
        begin_frame(printer, event->generation);
    if (event->kind == SNAPBUS_EVENT_GAP)
        add_gap(printer, event);
    else if (event->kind == SNAPBUS_EVENT_STATE)
        printer->is_whole = true;
    else
        add_slot(printer, event);
}

void log_printer_init(struct log_printer *printer, bool is_json)
{
    *printer = (struct log_printer){.is_json = is_json};
    text_begin(&printer->gaps);
}

void log_printer_take(struct log_printer *printer, const struct named_bus *bus,
                      const struct snapbus_event *event)
{
    printer->bus = bus;
    bool is_known = event->kind <= SNAPBUS_EVENT_GAP;
    if (is_known && printer->is_json)
        print_as_json(printer, event);
    else if (is_known)
        print_as_text(printer, event);
    if (event->flags & SNAPBUS_ENDS_COMMIT)
        end_frame(printer);
}

void log_printer_deinit(struct log_printer *printer)
{
    end_frame(printer);
    text_end(&printer->gaps);
    free(printer->gaps.data);
}
