#include "values/clients.h"

#include <stdlib.h>

#include "cli/units.h"
#include "support/terminal.h"
#include "values/identity.h"
#include "values/metrics.h"
#include "values/print.h"
#include "values/status.h"

#define FIELD(name) #name, offsetof(struct sb_client_row, name)

static const struct figure {
    enum sb_client_kind kind; /* of the clients that have it */
    const char *name;
    size_t offset;
    const char *metric;
    const char *help;
} figures[] = {
    {SB_A_PRODUCER, FIELD(queued), "client_queued_bytes", "What waits in a producer's ring."},
    {SB_A_PRODUCER, FIELD(ring_size), "client_ring_bytes", "The size of a producer's ring."},
    {SB_A_FEED, FIELD(behind), "client_behind_commits", "Commits that a feed has yet to pass."},
    {SB_A_FEED, FIELD(lost), "client_lost_commits", "Commits that a feed has lost, or will."},
};

static size_t count_of(const struct clients *clients)
{
    return SB_LENGTH(struct sb_client_row, &clients->rows);
}

static struct sb_client_row *row_at(const struct clients *clients, size_t index)
{
    return &SB_ARRAY(struct sb_client_row, &clients->rows)[index];
}

static uint64_t value_of(const struct sb_client_row *row, const struct figure *figure)
{
    uint64_t value;
    memcpy(&value, (const char *)row + figure->offset, sizeof value);
    return value;
}

static const char *kind_of(const struct sb_client_row *row)
{
    if (row->kind == SB_A_PRODUCER)
        return "producer";
    return row->kind == SB_A_FEED ? "feed" : "watch";
}

static int by_number(const void *left, const void *right)
{
    uint64_t a = ((const struct sb_client_row *)left)->number;
    uint64_t b = ((const struct sb_client_row *)right)->number;
    return (a > b) - (a < b);
}

int clients_ask(struct clients *clients, const char *bus, int64_t timeout_ns)
{
    *clients = (struct clients){bus};
    int r = rows_ask_clients(bus, timeout_ns, &clients->rows);
    if (r < 0)
        clients->rows.size = 0;
    for (size_t i = 0; i < count_of(clients); i++) {
        struct sb_client_row *row = row_at(clients, i);
        row->identity = sb_identity_of(row->identity.user, row->identity.name, SIZE_MAX);
        memset(row->patterns + sizeof row->patterns - 2, 0, 2);
    }
    if (count_of(clients))
        qsort(clients->rows.data, count_of(clients), sizeof(struct sb_client_row), by_number);
    return r;
}

static void print_progress(const struct sb_client_row *row)
{
    if (row->kind == SB_A_PRODUCER)
        printf("%3.0f%% of %-9s", 100.0 * (double)row->queued / (double)SB_MAX(row->ring_size, 1U),
               sb_format_size((double)row->ring_size).text);
    else
        printf("%-17s", "-");
    if (row->kind == SB_A_FEED)
        printf(" %9" PRIu64 " %9" PRIu64 " ", row->behind, row->lost);
    else
        printf(" %9s %9s ", "-", "-");
}

static void print_patterns(const struct sb_client_row *row)
{
    uint32_t left = row->pattern_count;
    for (const char *each = row->patterns; *each && left; each += strlen(each) + 1, left--)
        printf(" %s", escaped(each));
    if (left)
        printf(" and %u more", left);
}

void print_clients_table(const struct clients *clients)
{
    int width = (int)strlen("NAME (USER)");
    for (size_t i = 0; i < count_of(clients); i++)
        width = SB_MAX(width, text_width(identity_text(&row_at(clients, i)->identity)));
    printf("%-8s %8s  %-*s  %-17s %9s %9s  PATTERNS\n", "KIND", "PID", width, "NAME (USER)", "RING",
           "BEHIND", "LOST");
    for (size_t i = 0; i < count_of(clients); i++) {
        const struct sb_client_row *row = row_at(clients, i);
        printf("%-8s %8d  ", kind_of(row), row->pid);
        print_cell(stdout, identity_text(&row->identity), width);
        print_progress(row);
        print_patterns(row);
        putchar('\n');
    }
}

static void print_row_json(FILE *out, const struct sb_client_row *row)
{
    fprintf(out, "{\"id\":%" PRIu64 ",\"kind\":\"%s\",\"pid\":%d,", row->number, kind_of(row),
            row->pid);
    print_identity_fields(out, &row->identity);
    for (size_t i = 0; i < SB_COUNT(figures); i++)
        if (figures[i].kind == row->kind)
            fprintf(out, ",\"%s\":%" PRIu64, figures[i].name, value_of(row, &figures[i]));
    fprintf(out, ",\"pattern_count\":%u,\"patterns\":[", row->pattern_count);
    for (const char *each = row->patterns; *each; each += strlen(each) + 1) {
        if (each != row->patterns)
            fputc(',', out);
        print_string(out, each, strlen(each));
    }
    fputs("]}\n", out);
}

void print_clients_json(FILE *out, const struct clients *clients)
{
    for (size_t i = 0; i < count_of(clients); i++)
        print_row_json(out, row_at(clients, i));
}

static void print_sample(FILE *out, const char *metric, const char *bus,
                         const struct sb_client_row *row, uint64_t value)
{
    fprintf(out, "snapbus_%s{bus=\"%s\",id=\"%" PRIu64 "\",kind=\"%s\",pid=\"%d\",name=\"", metric,
            bus, row->number, kind_of(row), row->pid);
    print_label_text(out, row->identity.name);
    fputs("\",user=\"", out);
    print_label_text(out, user_name(row->identity.user));
    fprintf(out, "\"} %" PRIu64 "\n", value);
}

/* For a `figure` of NULL, each client has the value 1. */
static void print_samples(FILE *out, const struct clients *clients, const struct figure *figure)
{
    for (size_t i = 0; i < count_of(clients); i++) {
        const struct sb_client_row *row = row_at(clients, i);
        if (!figure)
            print_sample(out, "client_info", clients->bus, row, 1);
        else if (figure->kind == row->kind)
            print_sample(out, figure->metric, clients->bus, row, value_of(row, figure));
    }
}

void print_clients_metrics(FILE *out, const struct clients *each_bus, size_t count)
{
    print_metric_heading(out, "client_info", "1 for each connected client.");
    for (size_t bus = 0; bus < count; bus++)
        print_samples(out, &each_bus[bus], NULL);
    for (size_t i = 0; i < SB_COUNT(figures); i++) {
        print_metric_heading(out, figures[i].metric, figures[i].help);
        for (size_t bus = 0; bus < count; bus++)
            print_samples(out, &each_bus[bus], &figures[i]);
    }
}
